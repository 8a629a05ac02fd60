"""The queries on leases. All times are by the database's clock."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, case, func, select, update

from asktell_server.storage.backend import Now
from asktell_server.storage.tables import studies, trials


@dataclass(frozen=True)
class Leased:
    """A study with leases."""

    name: str
    watched_at: float | None
    first_end: float


_leased = trials.c.lease_ends.is_not(None)
_of_study = trials.c.study_id == bindparam("study")
_first_ends = (
    select(trials.c.study_id, func.min(trials.c.lease_ends).label("first_end"))
    .where(_leased)
    .group_by(trials.c.study_id)
    .subquery()
)
_leased_studies = select(studies.c.name, studies.c.watched_at, _first_ends.c.first_end).join_from(
    _first_ends, studies, _first_ends.c.study_id == studies.c.id
)
_now = select(Now())
_overdue = select(trials.c.id).where(_of_study, trials.c.lease_ends < Now())
_note_watch = update(studies).where(studies.c.id == bindparam("study")).values(watched_at=Now())

_full_term, _extended = Now() + trials.c.lease_seconds, trials.c.lease_ends + bindparam("seconds")
_change = update(trials).where(_of_study, _leased)
_renew = _change.where(trials.c.id == bindparam("trial")).values(lease_ends=_full_term)
_extend = _change.values(lease_ends=case((_extended < _full_term, _extended), else_=_full_term))


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._execute = connection.execute

    def now(self) -> float:
        return self._execute(_now).scalar_one()

    def studies(self) -> list[Leased]:
        return [Leased(*row) for row in self._execute(_leased_studies)]

    def renew(self, study_id: int, trial_ids: Collection[int]) -> None:
        if trial_ids:
            self._execute(_renew, [{"study": study_id, "trial": trial_id} for trial_id in trial_ids])

    def extend(self, study_id: int, seconds: float) -> None:
        """Add time to each of the study's leases, up to a full term from now."""
        self._execute(_extend, {"study": study_id, "seconds": seconds})

    def overdue(self, study_id: int) -> list[int]:
        return list(self._execute(_overdue, {"study": study_id}).scalars())

    def note_watch(self, study_id: int) -> None:
        self._execute(_note_watch, {"study": study_id})
