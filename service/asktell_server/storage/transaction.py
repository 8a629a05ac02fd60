"""The queries on studies, trials and replies. They are built once, as building costs more than running."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy import Connection, Double, Row, Select, bindparam, delete, func, insert, or_, select, update

from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import State, Trial
from asktell_server.storage.backend import Now, reserve
from asktell_server.storage.leases import Leases
from asktell_server.storage.reports import Reports
from asktell_server.storage.tables import definitions, replies, studies, trials
from asktell_server.storage.tokens import Tokens

ROWS_AT_ONCE = 5_000  # bounds a statement's parameters and its memory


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
    watched_at: float | None
    created_at: datetime


class ReplyKey(NamedTuple):
    route: str
    worker: str
    key: str


class StoredReply(NamedTuple):
    fingerprint: str
    body: str


_study_by_name = select(studies).where(studies.c.name == bindparam("name"))
_locked_study = _study_by_name.with_for_update(key_share=True)
_update_study = update(studies).where(studies.c.id == bindparam("study"))
_turn_ends = Now() + bindparam("seconds")
_claim_turn = _update_study.values(turn_holder=bindparam("holder"), turn_ends=_turn_ends).where(
    or_(
        studies.c.turn_holder.is_(None),
        studies.c.turn_ends < Now(),
        studies.c.turn_ends > _turn_ends + bindparam("seconds"),  # the clock was set back
    )
)
_held_turn = _update_study.where(studies.c.turn_holder == bindparam("holder"))
_renew_turn = _held_turn.values(turn_ends=_turn_ends)
_release_turn = _held_turn.values(turn_holder=None, turn_ends=None)

_TRIAL_FIELDS = tuple(Trial.model_fields)
_of_study = trials.c.study_id == bindparam("study")
_trials = select(*(trials.c[field] for field in _TRIAL_FIELDS)).where(_of_study)
_trials_by_id = _trials.where(trials.c.id.in_(bindparam("ids", expanding=True)))
_trials_changed = _trials.where(trials.c.revision > bindparam("since"))
_lease_ends = Now() + bindparam("lease", type_=Double)
_insert_trial = insert(trials).values(lease_ends=_lease_ends)
_update_trial = (
    update(trials).where(_of_study, trials.c.id == bindparam("trial")).values(lease_ends=_lease_ends)
)

_insert_reply = insert(replies)
_replies = select(*(replies.c[name] for name in (*ReplyKey._fields, *StoredReply._fields))).where(
    replies.c.study_id == bindparam("study"), replies.c.key.in_(bindparam("keys", expanding=True))
)


class Transaction:
    def __init__(self, connection: Connection, writing: bool) -> None:
        self.connection, self._execute, self._writing = connection, connection.execute, writing
        self.leases, self.reports, self.tokens = Leases(connection), Reports(connection), Tokens(connection)

    def reserve(self, name: str) -> None:
        """A lock on what has no row yet."""
        reserve(self.connection, name)

    def study(self, name: str) -> StoredStudy | None:
        """A writer gets the study to itself, until it commits."""
        if "\0" in name:  # PostgreSQL cannot even compare it
            return None
        row = self._execute(_locked_study if self._writing else _study_by_name, {"name": name}).first()
        return None if row is None else self._stored(row)

    def studies(self) -> list[StoredStudy]:
        rows = sorted(self._execute(select(studies)), key=lambda row: row.name)  # collations differ
        return [self._stored(row) for row in rows]

    def stamps(self, name: str | None) -> dict[str, str]:
        """Of one study or of all, by name: a text that changes whenever the study does."""
        parts = (studies.c[part] for part in ("id", "uid", "definition_version", "revision"))
        query = select(studies.c.name, *parts)
        rows = self._execute(
            query if name is None else query.where(studies.c.name == name.replace("\0", "/"))
        )
        return {name: ".".join(map(str, stamp)) for name, *stamp in rows}

    def add_study(self, definition: Definition, uid: str, seed: int) -> StoredStudy:
        now = datetime.now(UTC)
        fresh = {"definition_version": 1, "revision": 0, "trial_count": 0, "created_at": now}
        added = insert(studies).values(name=definition.name, uid=uid, seed=seed, **fresh)
        row = self._execute(added.returning(studies)).one()
        self._add_definition(row.id, 1, definition)
        return self._stored(row)

    def redefine(self, study: StoredStudy, definition: Definition) -> StoredStudy:
        version = study.definition_version + 1
        self._add_definition(study.id, version, definition)
        self._execute(_update_study, {"study": study.id, "definition_version": version})
        return replace(study, definition=definition, definition_version=version)

    def earlier_definitions(self, study: StoredStudy) -> Iterator[Definition]:
        return (self._version(study.id, version) for version in range(1, study.definition_version))

    def _add_definition(self, study_id: int, version: int, definition: Definition) -> None:
        body, now = definition.model_dump_json(include=set(Definition.model_fields)), datetime.now(UTC)
        self._execute(
            insert(definitions).values(study_id=study_id, version=version, body=body, created_at=now)
        )

    def delete_study(self, study: StoredStudy) -> None:
        self._execute(delete(studies).where(studies.c.id == study.id))

    def counts(self, study: StoredStudy | None) -> dict[State, int]:
        """How many trials are in each state, in one study or in all."""
        query = select(trials.c.state, func.count()).group_by(trials.c.state)
        rows = self._execute(query.where(trials.c.study_id == study.id) if study else query)
        return {state: count for state, count in rows}  # noqa: C416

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
        wanted = _chunks([number for number in ids if number <= study.trial_count])
        return {trial.id: trial for ids in wanted for trial in self._read(_trials_by_id, study, ids=ids)}

    def trials_changed(self, study: StoredStudy, since: int) -> Iterator[Trial]:
        if since == study.revision:
            return iter(())
        many = since == 0 and study.trial_count > ROWS_AT_ONCE
        return self._read(_trials_changed.execution_options(stream_results=many), study, since=since)

    def trial_page(self, study: StoredStudy, after: int, limit: int, state: State | None) -> list[Trial]:
        query = _trials.where(trials.c.id > min(after, study.trial_count)).order_by(trials.c.id).limit(limit)
        return list(self._read(query if state is None else query.where(trials.c.state == state), study))

    def trial_pages(self, study: StoredStudy, state: State | None = None) -> Iterator[list[Trial]]:
        """All of them, with no cursor left open in between."""
        after = 0
        while page := self.trial_page(study, after, ROWS_AT_ONCE, state):
            yield page
            after = page[-1].id

    def trial_field(self, study: StoredStudy, field: str, state: State | None) -> Iterator[tuple[int, Any]]:
        """Each trial's id, with one of its fields."""
        query = (
            select(trials.c.id, trials.c[field]).where(_of_study).execution_options(yield_per=ROWS_AT_ONCE)
        )
        query = query if state is None else query.where(trials.c.state == state)
        return iter(self._execute(query, {"study": study.id}))

    def trials_proposed_by(self, study: StoredStudy, proposer: str) -> list[Trial]:
        return list(self._read(_trials.where(trials.c.proposed_by == proposer).order_by(trials.c.id), study))

    def save_trials(
        self, study: StoredStudy, changed: Sequence[Trial], engine_state: str | None = None
    ) -> None:
        """Write new and changed trials as the study's next revision. New ids continue `trial_count`."""
        revision = study.revision + 1
        added = [trial for trial in changed if trial.id > study.trial_count]
        for some in _chunks(added):
            self._execute(_insert_trial, [_row(t, revision, study_id=study.id, id=t.id) for t in some])
        for some in _chunks([trial for trial in changed if trial.id <= study.trial_count]):
            self._execute(_update_trial, [_row(t, revision, study=study.id, trial=t.id) for t in some])
        fields = {"revision": revision, "trial_count": study.trial_count + len(added)}
        state = {"engine_state": engine_state} if engine_state else {}
        self._execute(_update_study, {"study": study.id, **fields, **state})

    def replies(self, study: StoredStudy, keys: Collection[ReplyKey]) -> dict[ReplyKey, StoredReply]:
        if not keys:
            return {}
        rows = self._execute(_replies, {"study": study.id, "keys": [each.key for each in keys]})
        return {ReplyKey(*row[:3]): StoredReply(*row[3:]) for row in rows}

    def add_replies(self, study: StoredStudy, added: Mapping[ReplyKey, StoredReply]) -> None:
        shared = {"study_id": study.id, "created_at": datetime.now(UTC)}
        if rows := [shared | key._asdict() | reply._asdict() for key, reply in added.items()]:
            self._execute(_insert_reply, rows)

    def _read(self, query: Select[*tuple[Any, ...]], study: StoredStudy, **arguments: Any) -> Iterator[Trial]:
        rows = self._execute(query, {"study": study.id, **arguments})
        return (Trial.model_validate(dict(zip(_TRIAL_FIELDS, row, strict=True))) for row in rows)

    def _stored(self, row: Row[*tuple[Any, ...]]) -> StoredStudy:
        columns = {name: getattr(row, name) for name in StoredStudy.__annotations__ if name != "definition"}
        return StoredStudy(definition=self._definition(row), **columns)

    # A version never changes, and can be megabytes long.
    @cached(LRUCache(256), key=lambda _, study: (study.id, study.uid, study.definition_version), lock=Lock())
    def _definition(self, study: Row[*tuple[Any, ...]]) -> Definition:
        return self._version(study.id, study.definition_version)

    def _version(self, study_id: int, version: int) -> Definition:
        query = select(definitions.c.body).filter_by(study_id=study_id, version=version)
        return Definition.model_validate_json(self._execute(query).scalar_one())


def _chunks[Item](items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + ROWS_AT_ONCE] for start in range(0, len(items), ROWS_AT_ONCE))


def _row(trial: Trial, revision: int, /, **key: int) -> dict[str, Any]:
    lease = trial.lease_seconds if trial.state == "pending" else None
    return {name: getattr(trial, name) for name in _TRIAL_FIELDS if name != "id"} | {
        "revision": revision,
        "lease": lease,
        **key,
    }
