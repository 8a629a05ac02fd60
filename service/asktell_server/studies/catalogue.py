"""Creates, shows and deletes studies, and lists their trials."""

import secrets
import uuid
from typing import get_args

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
            if difference := request.difference(study.definition):
                raise Conflict(
                    f"study {show(request.name)} exists with another definition: {difference}; "
                    "send the same definition or choose another name"
                )
            return _describe(transaction, study), False
        seed = secrets.randbits(48) if request.seed is None else request.seed
        study = transaction.add_study(request, uid=str(uuid.uuid4()), seed=seed)
        reply = _describe(transaction, study)
        remember(transaction, study, {ticket: reply})
        return reply, True


def list_studies(database: Database, grant: Grant) -> StudyList:
    with database.read() as transaction:
        studies = [study for study in transaction.studies() if grant.covers(study.definition.name)]
        return StudyList(studies=[_describe(transaction, study) for study in studies])


def count_trials(database: Database) -> dict[State, int]:
    """In all studies together."""
    with database.read() as transaction:
        return _counts(transaction, None)


def show_study(database: Database, name: str, uid: str | None) -> Study:
    with database.read() as transaction:
        return _describe(transaction, find_study(transaction, name, uid))


def delete_study(database: Database, name: str, uid: str | None) -> None:
    with database.write() as transaction:
        transaction.delete_study(find_study(transaction, name, uid))


def list_trials(
    database: Database, name: str, uid: str | None, after: int, limit: int, state: State | None
) -> TrialPage:
    with database.read() as transaction:
        trials = transaction.trial_page(find_study(transaction, name, uid), after, limit + 1, state)
    return TrialPage(trials=trials[:limit], next=trials[limit - 1].id if len(trials) > limit else None)


def _describe(transaction: Transaction, study: StoredStudy) -> Study:
    definition = study.definition
    return Study(
        name=definition.name,
        uid=study.uid,
        parameters=definition.parameters,
        objectives=definition.objectives,
        budget=definition.budget,
        seed=study.seed,
        lease_seconds=definition.lease_seconds,
        fidelity=definition.fidelity,
        method=definition.resolved_method,
        counts=_counts(transaction, study),
        created_at=study.created_at,
    )


def _counts(transaction: Transaction, study: StoredStudy | None) -> dict[State, int]:
    return dict.fromkeys(get_args(State), 0) | transaction.counts(study)
