"""What each row of a sheet says."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from asktell_server.sheets.columns import Column, Columns
from asktell_server.sheets.files import read_table
from asktell_server.sheets.numbers import Numbers, Shown, Stored
from asktell_server.sheets.text import folded, spellings, tidied, unguarded
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, naming, show, suggest
from asktell_server.spec.fields import Scalar
from asktell_server.spec.parameters import CategoricalParameter, OrdinalParameter, label
from asktell_server.spec.replies import State
from asktell_server.spec.requests import ImportOptions

NOT_MEASURED = ("", "na", "n/a", "#n/a", "null", "none")
FLAGS = dict.fromkeys(["true", "yes", "1", "x"], True) | dict.fromkeys(["false", "no", "0"], False)


@dataclass
class Row:
    """Parameters stay text, since the plan may say what they mean."""

    number: int
    own: dict[str, Any] = field(default_factory=dict)  # the trial's fields, such as its state
    params: dict[str, str] = field(default_factory=dict)
    values: dict[str, Shown] = field(default_factory=dict)
    sd: dict[str, Shown] = field(default_factory=dict)
    fidelity: Shown | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


class Sheet:
    def __init__(self, definition: Definition, content: bytes, options: ImportOptions) -> None:
        layout, self._parameters = Columns(definition), definition.parameter_by_name
        self._table = table = read_table(content, options, layout.fit)
        with naming(f"the header in row {table.header_row}"):
            self._columns = layout.of(table.header)
        self.extra_columns = [column.name for column in self._columns if column.kind == "extra"]
        numeric = [index for index, column in enumerate(self._columns) if self._holds_numbers(column)]
        cells = (row[index] for _, row in table.rows for index in numeric if index < len(row))
        self._numbers = Numbers(cells, options.decimal, table.usual_mark)
        self._words = {
            name: _Words(parameter, self._numbers)
            for name, parameter in self._parameters.items()
            if isinstance(parameter, CategoricalParameter | OrdinalParameter) and not parameter.numeric
        }

    def _holds_numbers(self, column: Column) -> bool:
        if column.kind == "params":
            return self._parameters[column.name].numeric
        return column.kind in ("outcome", "sd", "fidelity")

    def __iter__(self) -> Iterator[Row]:
        for number, cells in self._table.rows:
            row = Row(number)
            if beyond := [cell for cell in cells[len(self._columns) :] if cell.strip()]:
                raise Invalid(
                    f"row {number}: {show(beyond[0])} stands beyond the last column; name its column, "
                    "or quote the cell that holds a separator"
                )
            for index, (column, cell) in enumerate(zip(self._columns, cells, strict=False)):
                try:
                    if cell.strip():
                        self._note(row, index, column, cell)
                except Invalid as error:
                    raise Invalid(f"row {number}, column {show(column.name)}: {error}") from None
            yield row

    def _note(self, row: Row, index: int, column: Column, cell: str) -> None:
        kind, name = column
        if kind == "params":
            if name in self._words or cell.strip().casefold() not in NOT_MEASURED:
                row.params[name] = cell
        elif kind == "own" and name in ("note", "worker"):
            row.own[name] = unguarded(cell)
        elif kind == "unnamed" and index:  # a first column without a name counts the rows
            row.metadata[f"column {index + 1}"] = cell.strip()
        elif kind in ("record", "unnamed") or cell.strip().casefold() in NOT_MEASURED:
            return
        elif kind == "own":
            self._note_own(row, name, cell)
        elif kind == "fidelity":
            row.fidelity = self._numbers.read(cell)
        elif kind != "extra":
            (row.sd if kind == "sd" else row.values)[name] = self._numbers.read(cell)
        else:
            try:
                row.values[name] = self._numbers.read(cell)
            except Invalid:
                row.metadata[name] = unguarded(cell.strip())

    def _note_own(self, row: Row, name: str, cell: str) -> None:
        word = folded(cell)
        if name == "trial":
            with suppress(Invalid):
                if (number := self._numbers.read(cell).value).is_integer() and number >= 1:
                    row.own[name] = int(number)
                    return
            raise Invalid(f"{show(cell)} is no trial's id; correct it, or delete the row")
        if name == "metadata":
            with suppress(ValueError, TypeError, RecursionError):
                row.metadata |= {**json.loads(cell)}
                return
            row.metadata[name] = unguarded(cell.strip())
        elif (words := {"state": get_args(State), "excluded": FLAGS}.get(name)) and word not in words:
            raise Invalid(f"{show(cell)} is unknown; {suggest(word, words)}")
        else:
            row.own[name] = FLAGS[word] if name == "excluded" else word

    def value(self, name: str, cell: str, earlier: list[Scalar]) -> Scalar:
        """What a parameter's cell says. If it shows one of the earlier values, that very one."""
        try:
            if name in self._words:
                return self._words[name].read(cell, earlier)
            shown = self._numbers.read(cell)
        except Invalid as error:
            raise Invalid(f"column {show(name)}: {error}") from None
        return next(
            (value for value in earlier if not isinstance(value, str) and shown.rounds(value)), shown.value
        )

    def stands_for(self, name: str, cell: str, value: Scalar) -> bool:
        """Whether the cell holds that value, as a spreadsheet may have saved it again."""
        if name in self._words or isinstance(value, str):
            return label(self.value(name, cell, [])) == label(value)
        return self._numbers.read(cell).stands_for(value)


class _Words:
    """Finds a category by its spelling, or else as the only one with that look or that number."""

    def __init__(self, parameter: CategoricalParameter | OrdinalParameter, numbers: Numbers) -> None:
        self._parameter, self._numbers, self._seen = parameter, numbers, dict[str, Scalar]()
        spelt = spellings(list(parameter.known.values()))
        self._exact = {tidied(text): value for (_, value), text in spelt.items()}
        uses = Counter(map(self._look, parameter.known.values()))
        self._loose = {
            look: value for value in parameter.known.values() if uses[look := self._look(value)] == 1
        }

    def _look(self, value: Scalar) -> str | float:
        """A spreadsheet turns 007 into 7, and true into TRUE."""
        with suppress(Invalid):
            return self._numbers.read(value if isinstance(value, str) else Stored(label(value))).value
        return folded(label(value))

    def read(self, cell: str, earlier: list[Scalar]) -> Scalar:
        text = tidied(unguarded(cell.lstrip(" ")))
        for value in earlier:
            if text not in self._exact and self._look(value) == self._look(
                cell if isinstance(cell, Stored) else text
            ):
                return value
        if text not in self._seen:
            self._seen[text] = self._found(cell, text)
        value = self._seen[text]
        if (
            earlier
            and self._look(earlier[0]) == self._look(text) != folded(text)
            and label(earlier[0]) != label(value)
        ):
            raise Invalid(
                f"{show(text)} could be {show(earlier[0])} as a spreadsheet saves it; blank it, or tell it"
            )
        return value

    def _found(self, cell: str, text: str) -> Scalar:
        if text in self._exact:
            return self._exact[text]
        if not self._parameter.values:  # a context that takes any
            return int(text) if re.fullmatch("0|[1-9][0-9]{0,14}", text) else text
        look = self._look(cell if isinstance(cell, Stored) else text)
        return self._loose[look] if look in self._loose else self._parameter.accept(text)
