"""A study's trials in any order, a page at a time."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import identity
from asktell_server.spec.parameters import OrdinalParameter
from asktell_server.spec.replies import State, Trial
from asktell_server.spec.requests import StudyQuery
from asktell_server.storage.database import Database
from asktell_server.studies.lookup import find_study

ROWS = 100  # a plate of 96 fits


class Browse(StudyQuery):
    by: Literal["id", "state", "params", "values", "fidelity", "worker", "finished_at"] = "id"
    name: str | None = None  # within `params` or `values`
    order: Literal["ascending", "descending"] = "descending"
    state: State | None = None
    page: int = Field(1, ge=1)


@dataclass(frozen=True)
class Page:
    trials: list[Trial]
    total: int
    number: int
    pages: int


def browse(database: Database, name: str, query: Browse) -> Page:
    """Trials without a value to sort by come last. The two databases order JSON differently, so we sort."""
    with database.read() as transaction:
        study = find_study(transaction, name, query.uid)
        cells = transaction.trial_field(study, query.by, query.state)
        if query.by in ("params", "values"):
            cells = ((number, cell.get(query.name)) for number, cell in cells)
        ids = _sorted(study.definition, dict(cells), query)
        pages = max(-(-len(ids) // ROWS), 1)
        number = min(query.page, pages)
        shown = ids[(number - 1) * ROWS : number * ROWS]
        trials = transaction.trials(study, shown)
    return Page([trials[each] for each in shown], len(ids), number, pages)


def _sorted(definition: Definition, cells: dict[int, Any], query: Browse) -> list[int]:
    parameter = definition.parameter_by_name.get(query.name or "")
    if isinstance(parameter, OrdinalParameter) and not parameter.numeric:
        ranks = {identity(word): rank for rank, word in enumerate(parameter.ranked)}
        cells = {number: ranks.get(identity(cell)) for number, cell in cells.items()}
    filled = [
        ((1, cell.casefold()) if isinstance(cell, str) else (0, cell), number)
        for number, cell in cells.items()
        if cell is not None
    ]
    filled.sort(reverse=query.order == "descending")
    return [number for _, number in filled] + sorted(number for number in cells if cells[number] is None)
