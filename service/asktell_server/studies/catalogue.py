"""Creates, shows and deletes studies, and lists their trials."""

import secrets
import uuid
from typing import get_args

from asktell_server.spec.definition import Definition
from asktell_server.spec.differences import difference
from asktell_server.spec.errors import Conflict, show
from asktell_server.spec.replies import State, Study, StudyList, TrialPage
from asktell_server.spec.requests import Create
from asktell_server.spec.roles import Grant
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy, Transaction
from asktell_server.studies.lookup import find_study
from asktell_server.studies.queues import Ticket
from asktell_server.studies.repeats import recall, remember


def create_study(database: Database, request: Create) -> tuple[Study, bool]:
    """The study, and whether this request made it."""
    ticket = Ticket[Create, Study]("create", request)
    with database.write() as transaction:
        transaction.reserve(request.name)
        if study := transaction.study(request.name):
            if not recall(transaction, study, [ticket], Study):
                return ticket.result(), True
            if request.seed == study.seed:  # the seed that was drawn for it, sent back
                request = request.model_copy(update={"seed": study.definition.seed})
            differs = difference(request, study.definition)
            if differs and all(difference(request, old) for old in transaction.earlier_definitions(study)):
                raise Conflict(
                    f"study {show(request.name)} exists with another definition: {differs}; "
                    "send the same definition, update the study, or choose another name"
                )
            return describe(transaction, study), False
        seed = secrets.randbits(48) if request.seed is None else request.seed
        study = transaction.add_study(request, uid=str(uuid.uuid4()), seed=seed)
        reply = describe(transaction, study)
        remember(transaction, study, {ticket: reply})
        return reply, True


def list_studies(database: Database, grant: Grant) -> StudyList:
    with database.read() as transaction:
        studies = [study for study in transaction.studies() if grant.covers(study.definition.name)]
        return StudyList(studies=[describe(transaction, study) for study in studies])


def stamps(database: Database, name: str | None) -> dict[str, str]:
    with database.read() as transaction:
        return transaction.stamps(name)


def count_trials(database: Database) -> dict[State, int]:
    """In all studies together."""
    with database.read() as transaction:
        return _counts(transaction, None)


def show_study(database: Database, name: str, uid: str | None, candidates: bool) -> Study:
    with database.read() as transaction:
        study = find_study(transaction, name, uid)
        shown = describe(transaction, study)
    return shown.model_copy(update={"candidates": study.definition.candidates}) if candidates else shown


def delete_study(database: Database, name: str, uid: str | None) -> None:
    with database.write() as transaction:
        transaction.delete_study(find_study(transaction, name, uid))


def list_trials(
    database: Database, name: str, uid: str | None, after: int, limit: int, state: State | None
) -> TrialPage:
    with database.read() as transaction:
        trials = transaction.trial_page(find_study(transaction, name, uid), after, limit + 1, state)
    return TrialPage(trials=trials[:limit], next=trials[limit - 1].id if len(trials) > limit else None)


def describe(transaction: Transaction, study: StoredStudy) -> Study:
    definition = study.definition
    declared = {name: getattr(definition, name) for name in Definition.model_fields}
    own = {
        "uid": study.uid,
        "version": study.definition_version,
        "seed": study.seed,
        "method": definition.resolved_method,
        "candidates": None,
        "candidate_count": definition.candidates and len(definition.candidates),
        "counts": _counts(transaction, study),
        "created_at": study.created_at,
    }
    return Study.model_validate(declared | own)


def _counts(transaction: Transaction, study: StoredStudy | None) -> dict[State, int]:
    return dict.fromkeys(get_args(State), 0) | transaction.counts(study)
