"""Finds results in what a program prints: `0.41`, `loss: 0.41`, `epochs=9 loss=0.41`, or a JSON object."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from asktell.study import Study

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Result(NamedTuple):
    values: dict[str, Any]
    fidelity: float | None  # if the line names it, which makes the line a report


class Reader:
    """The last line that holds a result counts."""

    def __init__(self, study: Study) -> None:
        self._objective: str = study.objectives[0]["name"]
        self._fidelity: str | None = study.fidelity["name"] if study.fidelity else None
        self._patterns = {
            name: re.compile(rf"""(?<![\w/.-]){re.escape(name)}["']?\s*[:=]\s*(\S+)""", re.IGNORECASE)
            for name in filter(None, (self._objective, self._fidelity))
        }
        self._last: dict[str, Any] | None = None
        self._trouble = f"it printed no result; print a last line such as {self._objective}=0.5"

    def read(self, line: str) -> Result | None:
        line = COLOUR.sub("", line).strip()
        try:
            fields = self._fields(line)
            if self._objective not in fields:
                return None
            fidelity = fields.pop(self._fidelity) if self._fidelity in fields else None
            result = Result(
                fields | {self._objective: _number(fields[self._objective])},
                None if fidelity is None else _number(str(fidelity).partition("/")[0]),
            )
        except ValueError as error:
            self._last, self._trouble = None, f"its last result is unclear, since {error}: {line[:200]!r}"
            return None
        self._last = result.values
        return result

    def last(self) -> dict[str, Any]:
        if self._last is None:
            raise ValueError(self._trouble)
        return self._last

    def _fields(self, line: str) -> dict[Any, Any]:
        with suppress(ValueError):
            return {self._objective: float(line)}
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(line), dict):
                return fields
        found = {name: pattern.findall(line) for name, pattern in self._patterns.items()}
        if len(found[self._objective]) > 1:
            raise ValueError(f"it names {self._objective} twice")
        return {name: texts[-1].rstrip(",;.)]}%") for name, texts in found.items() if texts}


def _number(value: Any) -> float:
    with suppress(ValueError):
        return float(str(value))
    raise ValueError(f"{value!r:.50} is not a number")
