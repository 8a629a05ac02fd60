"""Exports a study as a sheet, and imports one. Engine processes do all but the commit."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from asktell_server.sheets.numbers import Shown
from asktell_server.sheets.reading import Row, Sheet
from asktell_server.sheets.writing import write_csv
from asktell_server.spec.errors import Conflict, Invalid, first_refusal, naming, show
from asktell_server.spec.fields import Params, identity
from asktell_server.spec.replies import IMPORT, Imported, State, Trial
from asktell_server.spec.requests import Import, Tell
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies import findings
from asktell_server.studies.earlier_rows import EarlierRows
from asktell_server.studies.lookup import find_study
from asktell_server.studies.queues import Ticket
from asktell_server.studies.repeats import recall, remember
from asktell_server.studies.telling import give_ids

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots


def export(snapshots: Snapshots, name: str, uid: str | None, state: State | None, decimal: str) -> bytes:
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, uid)
        return write_csv(
            study.definition,
            study.uid,
            lambda: chain.from_iterable(transaction.trial_pages(study, state)),
            decimal,
        )


@dataclass
class Draft:
    """What a sheet would do to a study as it was."""

    uid: str
    revision: int
    definition_version: int
    changed: list[Trial]
    new: list[Trial]
    reply: Imported


def draft(snapshots: Snapshots, name: str, request: Import, content: bytes) -> Draft | Imported:
    """A repeat, a dry run and a sheet with nothing new are answered at once."""
    ticket = Ticket[Import, Imported]("import", request)
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, None)
        if not recall(transaction, study, [ticket], Imported):
            return ticket.result()
        sheet = Sheet(study.definition, content, request)
        rows = list(sheet)
        entry = _Entry(
            study, sheet, request.worker, transaction.trials(study, {row.own.get("trial", 0) for row in rows})
        )
        if unasked := [row for row in rows if not entry.settles(row)]:
            entry.add(unasked, transaction.trials_proposed_by(study, IMPORT))
    give_ids(entry.new, study.trial_count)
    counts = {kind: entry.counts[kind] for kind in ("added", "unchanged", "blank")}
    reply = Imported(**counts, dry_run=request.dry_run, extra_columns=sheet.extra_columns)
    if request.dry_run or not reply.added:
        return reply
    return Draft(
        study.uid, study.revision, study.definition_version, list(entry.changed.values()), entry.new, reply
    )


def commit(database: Database, name: str, request: Import, draft: Draft) -> Imported | None:
    """None if the study has meanwhile changed in a way that matters."""
    with database.write() as transaction:
        study, ids = find_study(transaction, name, draft.uid), {trial.id for trial in draft.changed}
        meanwhile = list(transaction.trials_changed(study, draft.revision))
        if study.definition_version != draft.definition_version or any(
            trial.id in ids or trial.proposed_by == IMPORT for trial in meanwhile
        ):
            return None
        ticket = Ticket[Import, Imported]("import", request)
        if not recall(transaction, study, [ticket], Imported):
            return ticket.result()
        give_ids(draft.new, study.trial_count)
        transaction.save_trials(study, draft.changed + draft.new)
        remember(transaction, study, {ticket: draft.reply})
        return draft.reply


@dataclass
class _Entry:
    """Enters rows as if each were told."""

    study: StoredStudy
    sheet: Sheet
    worker: str | None
    known: dict[int, Trial]
    changed: dict[int, Trial] = field(default_factory=dict)
    new: list[Trial] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def settles(self, row: Row) -> bool:
        """False for a result without a trial, which is left for `add`."""
        number, state, study = row.own.get("trial"), row.own.get("state", "pending"), self.study
        with naming(f"row {row.number}"):
            if row.own.get("uid", study.uid) != study.uid:
                raise Conflict(
                    f"its uid {show(row.own['uid'])} is another study's; import it there, or "
                    "delete the columns uid and trial to add its results here"
                )
            if number and number not in self.known:
                raise Invalid(
                    f"the study has no trial {number}; to add the row as a new result, blank its trial"
                )
            ended = state != "pending" and (number or state not in ("cancelled", "expired"))
            if not ended and not row.values.keys() & study.definition.outcomes:
                self.counts["blank"] += 1
            elif number:
                self._merge(self.changed.get(number) or self.known[number], row)
            else:
                return False
        return True

    def add(self, rows: list[Row], imported: list[Trial]) -> None:
        left = [(row, self._setting(row)) for row in rows]
        earlier = EarlierRows(self.study.definition, self.sheet, imported)
        for find in (earlier.the_same, earlier.in_part) if imported else ():
            found = [(row, params, find(row, params)) for row, params in left]
            left = [(row, params) for row, params, trial in found if not trial]
            for row, _, trial in found:
                if trial:
                    with naming(f"row {row.number}"):
                        self._merge(self.changed.get(trial.id, trial), row)
        for row, params in left:
            with naming(f"row {row.number}"):
                if "comparisons" in row.own:
                    raise Invalid("its comparisons name trials by id; move a study by backup and restore")
                told = _told(row, None, params=params, worker=row.own.get("worker", self.worker))
                self.new.append(findings.unasked(self.study.definition, told, told.worker, self.now, IMPORT))
        self.counts["added"] += len(left)

    def _setting(self, row: Row) -> Params:
        with naming(f"row {row.number}"):
            return self.study.definition.accept(self._params(row, None))

    def _params(self, row: Row, trial: Trial | None) -> Params:
        """Those that say something new."""
        params = {}
        for name, cell in row.params.items():
            earlier = findings.versions(trial, ("params", name)) if trial else []
            earlier += findings.versions(trial, ("planned", name)) if trial and trial.planned else []
            value = self.sheet.value(name, cell, earlier)
            if identity(value) not in map(identity, earlier):
                params[name] = value
        return params

    def _merge(self, trial: Trial, row: Row) -> None:
        told, after = _told(row, trial, params=self._params(row, trial) or None), trial
        if told.model_fields_set:
            after = findings.merged(self.study.definition, trial, told, self.now)
        if after is not trial:
            self.changed[trial.id] = after
        self.counts["unchanged" if after is trial else "added"] += 1


def _told(row: Row, trial: Trial | None, **fields: Any) -> Tell:
    """A number that shows a stored one is that one."""

    def number(shown: Shown, *key: str) -> float:
        stored = findings.versions(trial, key) if trial else []
        return float(next(filter(shown.stands_for, stored), shown.value))

    for kind, numbers in (("values", row.values), ("sd", row.sd)):
        fields[kind] = {name: number(shown, kind, name) for name, shown in numbers.items()} or None
    state, note = row.own.get("state"), row.own.get("note")
    if state not in ("pending", "stopped") and not (trial and state in findings.versions(trial, ("state",))):
        fields["state"] = state
    if note and not (trial and note.split() == (trial.note or "").split()):
        fields["note"] = note
    fidelity = row.fidelity and number(row.fidelity, "fidelity")
    try:
        return Tell(
            **fields, fidelity=fidelity, excluded=row.own.get("excluded"), metadata=row.metadata or None
        )
    except ValidationError as error:
        raise first_refusal(error) from None
