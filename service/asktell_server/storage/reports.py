"""The queries on reports."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Double, Integer, bindparam, func, select
from sqlalchemy.dialects import postgresql, sqlite

from asktell_server.spec.replies import Reported
from asktell_server.storage.tables import reports


def _replacing(insert: postgresql.Insert | sqlite.Insert) -> Any:
    new = {column: insert.excluded[column] for column in ("values", "value")}
    return insert.on_conflict_do_update(index_elements=reports.primary_key.columns, set_=new)


_save = {"postgresql": _replacing(postgresql.insert(reports)), "sqlite": _replacing(sqlite.insert(reports))}
_of_study, _value = reports.c.study_id == bindparam("study"), bindparam("value", type_=Double)
_standing = select(
    func.count().filter(reports.c.value < _value), func.count().filter(reports.c.value > _value), func.count()
).where(_of_study, reports.c.fidelity == bindparam("fidelity"), reports.c.trial != bindparam("trial"))
_page = (
    select(reports.c.fidelity, reports.c["values"])
    .where(_of_study, reports.c.trial == bindparam("trial"), reports.c.fidelity > bindparam("after"))
    .order_by(reports.c.fidelity)
    .limit(bindparam("limit"))
)
_numbered = (
    select(
        reports.c.trial,
        reports.c.fidelity,
        reports.c.value,
        func.row_number()
        .over(partition_by=reports.c.trial, order_by=reports.c.fidelity.desc())
        .label("from_the_end"),
        func.count().over(partition_by=reports.c.trial).label("total"),
    )
    .where(_of_study, reports.c.trial.in_(bindparam("trials", expanding=True)))
    .subquery()
)
_thinned = select(_numbered.c.trial, _numbered.c.fidelity, _numbered.c.value).where(
    (_numbered.c.from_the_end - 1) % ((_numbered.c.total - 1) // bindparam("most", type_=Integer) + 1) == 0
)


class Reports:
    def __init__(self, connection: Connection) -> None:
        self._execute, self._save = connection.execute, _save[connection.dialect.name]

    def save(self, study_id: int, objective: str, reported: Sequence[tuple[int, Reported]]) -> None:
        """Each with its trial's id. A repeated fidelity replaces the earlier report."""
        rows = [
            {"study_id": study_id, "trial": trial_id, "value": each.values[objective], **vars(each)}
            for trial_id, each in reported
        ]
        if rows:
            self._execute(self._save, rows)

    def standing(self, study_id: int, fidelity: float, value: float, without: int) -> tuple[int, int, int]:
        """How many other trials reported below a value at a fidelity, how many above, and how many at all."""
        below, above, count = self._execute(
            _standing, {"study": study_id, "fidelity": fidelity, "value": value, "trial": without}
        ).one()
        return below, above, count

    def page(self, study_id: int, trial_id: int, after: float, limit: int) -> list[Reported]:
        rows = self._execute(_page, {"study": study_id, "trial": trial_id, "after": after, "limit": limit})
        return [Reported(fidelity=fidelity, values=values) for fidelity, values in rows]

    def thinned(self, study_id: int, trial_ids: list[int], most: int) -> dict[int, dict[float, float]]:
        """For each trial, the objective at up to that many fidelities, the last among them."""
        curves = dict[int, dict[float, float]]()
        for row in self._execute(_thinned, {"study": study_id, "trials": trial_ids, "most": most}):
            curves.setdefault(row.trial, {})[row.fidelity] = row.value
        return curves
