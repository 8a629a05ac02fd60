"""Finds the category that a cell names."""

import re
from collections import Counter
from contextlib import suppress

from asktell_server.sheets.numbers import Numbers, Stored
from asktell_server.sheets.text import folded, spellings, tidied, unguarded
from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import Scalar
from asktell_server.spec.parameters import CategoricalParameter, OrdinalParameter, label


class Words:
    """By its spelling, or else as the only one with its look: 007 is saved as 7, and true as TRUE."""

    def __init__(self, parameter: CategoricalParameter | OrdinalParameter, numbers: Numbers) -> None:
        self._parameter, self._numbers, known = parameter, numbers, list(parameter.known.values())
        self.spelt = {tidied(text): parameter.known[key] for key, text in spellings(known).items()}
        uses = Counter(map(self._look, known))
        self._by_look = {look: value for value in known if uses[look := self._look(value)] == 1}

    def _look(self, value: Scalar) -> str | float:
        with suppress(Invalid):
            return self._numbers.read(value if isinstance(value, str) else Stored(label(value))).value
        return folded(label(value))

    def read(self, cell: str, earlier: list[Scalar]) -> Scalar:
        """`earlier` holds what its trial has had, the present value first."""
        text = cell if isinstance(cell, Stored) else tidied(unguarded(cell.lstrip(" ")))
        if text in self.spelt and (not earlier or self.spelt[text] in earlier):
            return self.spelt[text]
        look = self._look(text)
        alike = [value for value in earlier if self._look(value) == look]
        if text in self.spelt:
            if alike and isinstance(look, float):
                raise Invalid(
                    f"{show(text)} could be {show(alike[0])} as a spreadsheet saves it; tell this row"
                )
            return self.spelt[text]
        if alike or look in self._by_look:
            return alike[0] if alike else self._by_look[look]
        takes_any = not self._parameter.values
        return (
            int(text)
            if takes_any and re.fullmatch("0|[1-9][0-9]{0,14}", text)
            else self._parameter.accept(str(text))
        )
