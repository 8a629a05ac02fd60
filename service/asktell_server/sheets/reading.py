"""What each row of a sheet says."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from asktell_server.sheets.columns import Column, Columns
from asktell_server.sheets.files import read_table
from asktell_server.sheets.numbers import Numbers, Shown
from asktell_server.sheets.text import folded, unguarded
from asktell_server.sheets.words import Words
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, naming, show, suggest
from asktell_server.spec.fields import Scalar
from asktell_server.spec.parameters import CategoricalParameter, OrdinalParameter, label
from asktell_server.spec.replies import State
from asktell_server.spec.requests import ImportOptions

NOT_MEASURED = ("", "na", "n/a", "#n/a", "null", "none")
IDENTIFIER = re.compile(r"0\d+|\d{16,}|\d+[eE]\d+")  # a lot, a barcode or a well, which a number would alter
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
        self._numbers = Numbers(cells, options.decimal, usual="," if table.separator == ";" else ".")
        self._words = {
            name: Words(parameter, self._numbers)
            for name, parameter in self._parameters.items()
            if isinstance(parameter, CategoricalParameter | OrdinalParameter) and not parameter.numeric
        }

    def _holds_numbers(self, column: Column) -> bool:
        if column.kind == "params":
            return self._parameters[column.name].numeric
        return column.kind in ("outcome", "sd", "fidelity", "extra")

    def __iter__(self) -> Iterator[Row]:
        for number, cells in self._table.rows:
            row, last = Row(number), cells[len(self._columns) - 2 : len(self._columns)]
            if len(cells) > len(self._table.header) and re.fullmatch(
                r"-?\d+,\d+", self._table.separator.join(last)
            ):
                raise Invalid(f"row {number} is over long, and {','.join(last)} may be one number; quote it")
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
            optional = self._parameters[name].when or self._parameters[name].context
            listed = name in self._words and cell.strip() in self._words[name].spelt
            if listed or not optional or cell.strip().casefold() not in NOT_MEASURED:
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
            with suppress(Invalid):
                if not IDENTIFIER.fullmatch(cell.strip()):
                    row.values[name] = self._numbers.read(cell)
                    return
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
