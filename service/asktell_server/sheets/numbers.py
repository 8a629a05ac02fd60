"""Numbers as people write them. What could be read in two ways is refused."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from asktell_server.spec.errors import Invalid, show

SIGNS = str.maketrans("\u2212\u2013", "--")
PLAIN = re.compile(
    r"[-+]?(?=[.,]?\d)\d*(?:(?P<mark>[.,])(?P<decimals>\d*))?(?:[eE](?P<power>[-+]?\d{1,3}))?", re.ASCII
)
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,234
GROUPED = re.compile(
    r"""[-+]?[1-9]\d{0,2} (?P<gap>[.,\ '\u2019\u00a0\u202f\u2009]) \d{3} (?:(?P=gap)\d{3})*
    (?:(?!(?P=gap))[.,]\d+)?""",
    re.ASCII | re.VERBOSE,
)


class Stored(str):
    """A number that a workbook holds as one, and not as text."""

    __slots__ = ()


class Shown(NamedTuple):
    value: float
    unit: float  # of its last digit
    sure: bool  # it shows six digits, or three with an exponent as a spreadsheet does

    def rounds(self, number: float) -> bool:
        """Whether the number equals it, to the digits shown."""
        return abs(number - self.value) <= self.unit * 0.500000001 + math.ulp(number)

    def stands_for(self, number: float) -> bool:
        """Whether it is the number as a spreadsheet saves it, with fewer digits or without its last zeros."""
        return self.rounds(number) and (self.sure or math.isclose(number, self.value, rel_tol=1e-9))


class Numbers:
    def __init__(self, cells: Iterable[str], given: str | None, usual: str) -> None:
        """Whether 1,234 has decimals follows from the mark given, or the other cells, or the usual mark."""
        marks, self._gaps = set[str](), set[str]()
        for cell in cells:
            if isinstance(cell, Stored) or EITHER.fullmatch(text := cell.strip().translate(SIGNS)):
                continue
            if plain := PLAIN.fullmatch(text):
                marks.add(plain["mark"])
            elif grouped := GROUPED.fullmatch(text):
                self._gaps.add(grouped["gap"])
                marks |= set(text) - {grouped["gap"]}
        self._gaps = (set(".,") - {given} if given else self._gaps) - marks
        marks = {given} if given else marks & set(".,") or {usual} - self._gaps
        self._marks = marks if len(marks) == 1 else set()

    def read(self, cell: str) -> Shown:
        text = cell.strip().translate(SIGNS)
        if not isinstance(cell, Stored) and EITHER.fullmatch(text) and text[-4] not in self._marks:
            if text[-4] not in self._gaps:
                raise Invalid(
                    f"{show(text)} could be {text[:-4]}{text[-3:]} or a number with three decimals; "
                    'write all numbers with one decimal mark, and name it as decimal="." or decimal=","'
                )
            text = text[:-4] + text[-3:]
        elif not PLAIN.fullmatch(text) and (grouped := GROUPED.fullmatch(text)):
            text = text.replace(grouped["gap"], "")
        plain = PLAIN.fullmatch(text)
        if not plain or math.isinf(value := float(text.replace(",", "."))):
            raise Invalid(f"{show(cell.strip())} {_trouble(text)}")
        unit = float(f"1e{int(plain['power'] or 0) - len(plain['decimals'] or '')}")
        return Shown(value, unit, unit <= abs(value) * (1e-2 if plain["power"] else 1e-5))


def _trouble(text: str) -> str:
    if text.endswith("%") and PLAIN.fullmatch(text[:-1].strip()):
        return "is a percentage, which could be either of two numbers; write or format it as a plain number"
    if text.startswith("="):
        return "is a formula without its value; open the sheet in a spreadsheet and save it"
    return 'is not a finite number; write one alone, leave it blank, or put "failed" in the column state'
