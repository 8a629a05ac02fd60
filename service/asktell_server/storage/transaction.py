"""Every query that the use cases make. Statements are built once, since building costs more than running."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, delete, func, insert, or_, select, update

from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import State, Trial
from asktell_server.storage.tables import definitions, replies, studies, trials

IDS_PER_QUERY = 10_000  # databases limit a statement's parameters


@dataclass(frozen=True)
class StoredStudy:
    id: int
    uid: str
    definition: Definition
    definition_version: int
    seed: int
    revision: int
    trial_count: int
    engine_state: str | None
    turn_holder: str | None
    created_at: datetime


@dataclass(frozen=True)
class ReplyKey:
    route: str
    worker: str
    key: str


@dataclass(frozen=True)
class StoredReply:
    fingerprint: str
    body: str


_now = (func.julianday("now") - 2440587.5) * 86400

_studies = select(studies, definitions.c.body).join(
    definitions,
    (definitions.c.study_id == studies.c.id) & (definitions.c.version == studies.c.definition_version),
)
_study_by_name = _studies.where(studies.c.name == bindparam("name"))
_update_study = update(studies).where(studies.c.id == bindparam("study"))
_claim_turn = _update_study.values(
    turn_holder=bindparam("holder"), turn_ends=_now + bindparam("seconds")
).where(
    or_(
        studies.c.turn_holder.is_(None),
        studies.c.turn_ends < _now,
        studies.c.turn_ends > _now + 2 * bindparam("seconds"),  # the clock was set back
    )
)
_held_turn = _update_study.where(studies.c.turn_holder == bindparam("holder"))
_renew_turn = _held_turn.values(turn_ends=_now + bindparam("seconds"))
_release_turn = _held_turn.values(turn_holder=None, turn_ends=None)

_of_study = trials.c.study_id == bindparam("study")
_trials = select(*(trials.c[field] for field in Trial.model_fields)).where(_of_study)
_trials_by_id = _trials.where(trials.c.id.in_(bindparam("ids", expanding=True)))
_trials_changed = _trials.where(trials.c.revision > bindparam("since"))
_insert_trial = insert(trials)
_update_trial = update(trials).where(_of_study, trials.c.id == bindparam("trial"))

_insert_reply = insert(replies)
_reply = select(replies.c.fingerprint, replies.c.body).where(
    *(column == bindparam(column.name) for column in replies.primary_key)
)


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self._execute = connection.execute

    def study(self, name: str) -> StoredStudy | None:
        row = self._execute(_study_by_name, {"name": name}).first()
        return None if row is None else _stored_study(row)

    def studies(self) -> list[StoredStudy]:
        return [_stored_study(row) for row in self._execute(_studies.order_by(studies.c.name))]

    def add_study(self, definition: Definition, uid: str, seed: int) -> StoredStudy:
        now = datetime.now(UTC)
        fresh = {"definition_version": 1, "revision": 0, "trial_count": 0, "created_at": now}
        added = insert(studies).values(name=definition.name, uid=uid, seed=seed, **fresh)
        study_id = self._execute(added.returning(studies.c.id)).scalar_one()
        body = definition.model_dump_json(include=set(Definition.model_fields))
        self._execute(insert(definitions).values(study_id=study_id, version=1, body=body, created_at=now))
        return _stored_study(self._execute(_study_by_name, {"name": definition.name}).one())

    def delete_study(self, study: StoredStudy) -> None:
        self._execute(delete(studies).where(studies.c.id == study.id))

    def counts(self, study: StoredStudy) -> dict[State, int]:
        query = select(trials.c.state, func.count()).where(_of_study).group_by(trials.c.state)
        return {state: count for state, count in self._execute(query, {"study": study.id})}  # noqa: C416

    def claim_turn(self, study: StoredStudy, holder: str, seconds: float) -> bool:
        """Take the study's turn to ask, unless somebody else has it."""
        return bool(
            self._execute(_claim_turn, {"study": study.id, "holder": holder, "seconds": seconds}).rowcount
        )

    def renew_turn(self, study: StoredStudy, holder: str, seconds: float) -> None:
        self._execute(_renew_turn, {"study": study.id, "holder": holder, "seconds": seconds})

    def release_turn(self, study: StoredStudy, holder: str) -> None:
        self._execute(_release_turn, {"study": study.id, "holder": holder})

    def trials(self, study: StoredStudy, ids: Collection[int]) -> dict[int, Trial]:
        wanted = [number for number in ids if number <= study.trial_count]
        chunks = (wanted[start : start + IDS_PER_QUERY] for start in range(0, len(wanted), IDS_PER_QUERY))
        return {trial.id: trial for ids in chunks for trial in self._read(_trials_by_id, study, ids=ids)}

    def trials_changed(self, study: StoredStudy, since: int) -> Iterator[Trial]:
        return self._read(_trials_changed, study, since=since)

    def trial_page(self, study: StoredStudy, after: int, limit: int, state: State | None) -> list[Trial]:
        query = _trials.where(trials.c.id > min(after, study.trial_count)).order_by(trials.c.id).limit(limit)
        return list(self._read(query if state is None else query.where(trials.c.state == state), study))

    def save_trials(
        self, study: StoredStudy, changed: Sequence[Trial], engine_state: str | None = None
    ) -> None:
        """Write new and changed trials as the study's next revision. New ids continue `trial_count`."""
        revision = study.revision + 1
        added = [_row(t, revision, study_id=study.id, id=t.id) for t in changed if t.id > study.trial_count]
        updated = [
            _row(t, revision, study=study.id, trial=t.id) for t in changed if t.id <= study.trial_count
        ]
        if added:
            self._execute(_insert_trial, added)
        if updated:
            self._execute(_update_trial, updated)
        fields = {"revision": revision, "trial_count": study.trial_count + len(added)}
        state = {"engine_state": engine_state} if engine_state else {}
        self._execute(_update_study, {"study": study.id, **fields, **state})

    def reply(self, study: StoredStudy, key: ReplyKey) -> StoredReply | None:
        row = self._execute(_reply, {"study_id": study.id, **asdict(key)}).first()
        return None if row is None else StoredReply(*row)

    def add_reply(self, study: StoredStudy, key: ReplyKey, reply: StoredReply) -> None:
        row = {"study_id": study.id, "created_at": datetime.now(UTC), **asdict(key), **asdict(reply)}
        self._execute(_insert_reply, row)

    def _read(self, query: Select[*tuple[Any, ...]], study: StoredStudy, **arguments: Any) -> Iterator[Trial]:
        rows = self._execute(query, {"study": study.id, **arguments})
        return (Trial.model_validate(dict(zip(_TRIAL_FIELDS, row, strict=True))) for row in rows)


_TRIAL_FIELDS = tuple(Trial.model_fields)
_parse_definition = lru_cache(maxsize=64)(Definition.model_validate_json)


def _stored_study(row: Row[*tuple[Any, ...]]) -> StoredStudy:
    columns = {name: getattr(row, name) for name in StoredStudy.__annotations__ if name != "definition"}
    return StoredStudy(definition=_parse_definition(row.body), **columns)


def _row(trial: Trial, revision: int, /, **key: int) -> dict[str, Any]:
    fields = trial.model_dump(mode="json", exclude={"id", "created_at", "finished_at"})
    times = {"created_at": trial.created_at, "finished_at": trial.finished_at}
    return {"prediction": None, **fields, **times, "revision": revision, **key}
