"""Exports a study as a sheet, and imports one. Engine processes do all but the commit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from asktell_server.sheets.reading import Sheet
from asktell_server.sheets.writing import write_csv
from asktell_server.spec.replies import IMPORT, Imported, State, Trial
from asktell_server.spec.requests import Import
from asktell_server.storage.database import Database
from asktell_server.studies.entering import Entry
from asktell_server.studies.lookup import find_study
from asktell_server.studies.queues import Ticket
from asktell_server.studies.repeats import recall, remember
from asktell_server.studies.telling import give_ids

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots


def export(snapshots: Snapshots, name: str, uid: str | None, state: State | None, decimal: str) -> bytes:
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, uid)
        trials = (*page for page in transaction.trial_pages(study, state))
        return write_csv(study.definition, study.uid, trials, decimal)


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
        entry = Entry(
            study, sheet, request, transaction.trials(study, {row.own.get("trial", 0) for row in rows})
        )
        if unasked := [row for row in rows if not entry.settles(row)]:
            entry.add(unasked, transaction.trials_proposed_by(study, IMPORT))
    give_ids(entry.new, study.trial_count)
    counts = {kind: entry.counts[kind] for kind in ("added", "unchanged", "blank")}
    reply = Imported(**counts, dry_run=request.dry_run, extra_columns=sheet.extra_columns)
    if request.dry_run or not (entry.new or entry.changed):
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
