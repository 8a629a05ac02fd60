"""Which parts work together. Validation, `GET /methods`, the docs and the tests read this one table."""

from collections.abc import Mapping

from pydantic import BaseModel

from asktell_server.spec.acquisitions import ACQUISITIONS
from asktell_server.spec.errors import Invalid, show


class Combination(BaseModel):
    """Any one from each list, with any design. A part that is left out is the first of its list."""

    surrogate: list[str]
    search: list[str] = []
    acquisition: list[str] = []
    batch: list[str] = []


def _batched_by(rule: str) -> list[str]:
    return [name for name, row in ACQUISITIONS.items() if row.default_batch == rule]


def _working_with(part: str) -> list[str]:
    return [name for name, row in ACQUISITIONS.items() if part in row.also_with]


COMBINATIONS = [
    Combination(
        surrogate=["gp"],
        search=["global", "trust_region", "rembo"],
        acquisition=_batched_by("believer"),
        batch=["believer", "greedy", "liar"],
    ),
    Combination(
        surrogate=["gp"],
        search=["global", "trust_region", "rembo"],
        acquisition=_batched_by("greedy"),
        batch=["greedy", "believer", "liar"],
    ),
    Combination(
        surrogate=["gp"],
        search=["additive"],
        acquisition=_working_with("additive"),
        batch=["believer", "liar"],
    ),
    Combination(
        surrogate=["gp"],
        search=["alternating"],
        acquisition=_working_with("alternating"),
        batch=["believer", "greedy", "liar"],
    ),
    Combination(
        surrogate=["forest"],
        search=["global"],
        acquisition=_working_with("forest"),
        batch=["believer", "liar"],
    ),
    Combination(surrogate=["tpe"], search=["global"], acquisition=_working_with("tpe"), batch=["liar"]),
    Combination(surrogate=["none"]),
]

LACKS = {  # why these types rule others out
    "none": "that needs a model",
    "forest": "a forest has no length scales and no covariance between settings",
    "tpe": "it models where good results lie, and predicts no value",
    "additive": "it scores each group by itself",
    "alternating": "it takes its turns by the expected improvement",
}


def completed(named: Mapping[str, str]) -> dict[str, str]:
    """The type of every part, given those of some."""
    rows = COMBINATIONS
    for part in Combination.model_fields:
        if part in named:
            if not (fitting := [row for row in rows if named[part] in getattr(row, part)]):
                raise _misfit(part, named, rows)
            rows = fitting
    return {part: named.get(part, types[0]) for part, types in rows[0] if types}


def _misfit(part: str, named: Mapping[str, str], rows: list[Combination]) -> Invalid:
    culprit = next(other for other in ("surrogate", "search") if named.get(other) in LACKS)
    instead = dict.fromkeys(each for row in rows for each in getattr(row, part))
    return Invalid(
        f"the {part} {show(named[part])} does not work with the {culprit} {show(named[culprit])}, "
        f"since {LACKS[named[culprit]]}; "
        + (f"use {' or '.join(map(show, instead))}" if instead else 'drop it or choose the surrogate "gp"')
    )
