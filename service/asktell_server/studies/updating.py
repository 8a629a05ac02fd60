"""Checks that a definition leaves something to run, and changes that of a study with every result kept."""

from typing import TYPE_CHECKING, NamedTuple

from asktell_server.spec.changes import brought_along, changed
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import naming
from asktell_server.spec.replies import Study, Trial
from asktell_server.spec.requests import Update
from asktell_server.spec.restrictions import check_offered, chosen_parameters
from asktell_server.storage.database import Database
from asktell_server.studies.catalogue import describe
from asktell_server.studies.lookup import find_study
from asktell_server.studies.queues import Ticket
from asktell_server.studies.repeats import recall, remember

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots


class Draft(NamedTuple):
    definition: Definition
    uid: str
    follows: int  # the version that it was made from


def check_runnable(snapshots: Snapshots, name: str, definition: Definition) -> None:
    """It runs in an engine process."""
    for index, candidate in enumerate(definition.candidates or ()):
        with naming(f"candidates[{index}]"):
            setting = definition.accept(candidate)
            check_offered(setting, definition.parameter_by_name)
            chosen_parameters(setting.keys() & definition.contexts, definition.parameter_by_name)
    snapshots.check_runnable(definition)


def draft(snapshots: Snapshots, name: str, request: Update) -> Draft | Study:
    """It runs in an engine process. A repeat gets its first reply."""
    ticket = Ticket[Update, Study]("update", request)
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, None)
        if not recall(transaction, study, [ticket], Study):
            return ticket.result()
    definition = changed(study.definition, study.seed, request)
    if definition.is_restricted:
        check_runnable(snapshots, name, definition)
    return Draft(definition, study.uid, study.definition_version)


def commit(database: Database, name: str, request: Update, draft: Draft) -> Study | None:
    """None if another update came first."""
    ticket, definition = Ticket[Update, Study]("update", request), draft.definition
    with database.write() as transaction:
        study = find_study(transaction, name, draft.uid)
        if study.definition_version != draft.follows:
            return None
        if definition.model_dump_json() == study.definition.model_dump_json():
            return describe(transaction, study)
        for page in transaction.trial_pages(study) if "parameters" in request.changes else ():
            if grown := [new for trial in page if (new := _brought_along(definition, trial)) is not trial]:
                transaction.save_trials(study, grown)
        reply = describe(transaction, transaction.redefine(study, definition))
        remember(transaction, study, {ticket: reply})
        return reply


def _brought_along(definition: Definition, trial: Trial) -> Trial:
    with naming(f"trial {trial.id}"):
        params = brought_along(definition, trial.params)
        planned = trial.planned and brought_along(definition, trial.planned)
    if params is trial.params and planned is trial.planned:
        return trial
    return trial.model_copy(update={"params": params, "planned": planned})
