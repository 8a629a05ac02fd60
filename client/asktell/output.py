"""Finds results in what a program prints: `0.41`, `loss: 0.41`, `epochs=9 loss=0.41`, or a JSON object."""

import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

from asktell.errors import ProgramFailed
from asktell.study import Study
from asktell.text import composed

DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^\[1\] ")  # colours, and R's index
LABEL = re.compile(r"\w+ =")  # MATLAB prints the value on a later line
BARE = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
NUMBER = re.compile(
    r"""["'\[]? (?:[\w.]+\()?  # a quote, or tensor(
    (?!\d{1,3}\s\d{3}\b)  # not 1 234
    ((?>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)? | nan\b | inf\b)))
    (?![,.:'-]\d | \s*[/x*\u00d7\u00b7]\s*(?:\d|$))  # nor 0,41 or 1:30 or 9/10 or 4 x 10^-3
    (?!\s*(?:\^|\*\*)\s*-?\d)  # nor 10^-3
    (?![a-z_]+[-+]?\d)  # nor 2m30s or 1_000 or Fortran's 1.5D-03
    (?!\s*(?:d|days?|h|hrs?|hours?|m|mins?|minutes?)\b[\s,]*(?:and\s)?\d)  # nor 2 min 30 s
    (?!\s*s\s+\d+\s*ms\b(?!/))  # nor 2 s 30 ms""",
    re.IGNORECASE | re.VERBOSE,
)
# Those that a program may choose by the size of its number. A plural is the same unit.
SCALED_UNIT = re.compile(
    r"\s*([num\u00b5\u03bc]?s|[num]?sec|(?:milli|micro)?second"
    r"|m|min|minute|h|hr|hour|day|[kKMGT]i?B?|B)s?\b(?!\s*[:=])"
)
ROUNDING = 0.01  # within which a bare number repeats a named one


class Result(NamedTuple):
    values: dict[str, Any]
    fidelity: float | None = None  # if the line names it, which makes the line a report


class Reader:
    """The last line that holds a result counts. If that is unclear, no earlier one stands in for it."""

    def __init__(self, study: Study, units: dict[str, str]) -> None:
        """`units` is shared by the readers of all trials, and keeps the unit of each outcome."""
        self._units, self._printed = units, ""
        self._objective: str = study.objectives[0]["name"]
        self._several = len(study.objectives) > 1
        # The other declared outcomes may each stand on a line of their own.
        self._others: dict[str, str | None] = {
            each["name"]: None for each in (*study.objectives, *study.limits)
        }
        del self._others[self._objective]
        self._fidelity: str = study.fidelity["name"] if study.fidelity else ""
        self._label, self._named = "", list[float]()  # the latest value that came with the name, if any
        self._last: dict[str, Any] | None = None
        self._trouble = "it printed no result"

    def read(self, line: str) -> Result | None:
        if not (line := DECORATION.sub("", line).strip()):
            return None
        line, self._label = self._label + line, line if LABEL.fullmatch(line) else ""
        self._others |= {name: text for name in self._others for text in _after(name, line)}
        try:
            result = None if self._label else self._result(line)
        except ValueError as error:
            self._last, self._trouble = None, f"its last result is unclear, as {error}, in {line[:200]!r}"
            return None
        self._last = result.values if result else self._last
        return result

    def last(self) -> dict[str, Any]:
        if self._last is None:
            raise ProgramFailed(f"{self._trouble}; print a last line such as {self._objective}=0.5")
        try:
            others = {
                name: _number(text) for name, text in self._others.items() if text and text[:4] != "null"
            }
        except ValueError as error:
            raise ProgramFailed(f"an outcome is unclear, as {error}; print it as name=0.5") from None
        for name, text in (self._others | {self._objective: self._printed}).items():
            self._check_unit(name, text or "")
        return self._last | others

    def _check_unit(self, name: str, text: str) -> None:
        """Or else 1.2 s would beat 950 ms."""
        if (number := NUMBER.match(text)) and 0 < abs(float(number[1])) < math.inf:
            unit = scaled[1] if (scaled := SCALED_UNIT.match(text, number.end())) else "no unit"
            if (first := self._units.setdefault(name, unit)) != unit:
                raise ProgramFailed(f"its {name} has {unit}, and an earlier one {first}; keep to one unit")

    def _result(self, line: str) -> Result | None:
        if BARE.fullmatch(line) and not self._several:
            value = _number(line)
            if not all(math.isclose(value, named, rel_tol=ROUNDING) for named in self._named):
                raise ValueError(f"a bare number follows another {self._objective}")
            return Result({self._objective: value})
        fields = _json_object(line)
        texts = [fields[self._objective]] if self._objective in fields else _after(self._objective, line)
        if not texts:
            return None
        if self._objective not in fields:
            fields = {self._objective: texts[0]}
            if self._fidelity and (progress := _after(self._fidelity, line)):
                fields[self._fidelity] = progress[0].partition("/")[0]
        self._named, self._printed = [math.nan], str(texts[0])
        if len(texts) > 1:
            raise ValueError(f"it names {self._objective} twice")
        fidelity = _number(fields.pop(self._fidelity)) if self._fidelity in fields else None
        self._named = [_number(fields[self._objective])]
        return Result(fields | {self._objective: self._named[0]}, fidelity)


def _json_object(line: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return dict(json.loads(line, parse_int=float)) if line.startswith("{") else {}
    return {}


def _after(name: str, line: str) -> list[str]:
    """What follows each `name:` or `name=`. Neither val_name nor train name is that name."""
    name = re.escape(composed(name))
    mention = rf"""(?<![\w/.-])(?<!train )(?<!training ){name}["']?\s*[:=\u2502]\s*(?=(.{{0,60}}))"""
    return re.findall(mention, composed(line), re.IGNORECASE)


def _number(text: Any) -> float:
    if match := NUMBER.match(str(text)):
        return float(match[1])
    raise ValueError(f"{text!r:.30} is not one number")
