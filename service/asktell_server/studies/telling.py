"""Stores results and corrections."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, Refusal
from asktell_server.spec.replies import Told, Trial
from asktell_server.spec.requests import Correct, Result, Tell
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy, Transaction
from asktell_server.studies import findings
from asktell_server.studies.lookup import find_study, no_such_trial
from asktell_server.studies.repeats import Repeatable


def tell(database: Database, name: str, request: Tell) -> Told:
    """The reply lists each trial once, in the order of the results."""
    repeatable, now, uid = Repeatable("tell", request), datetime.now(UTC), request.uid
    results: list[Result] = request.results or [request]
    unasked: dict[int, Trial] = {}
    if any(result.trial is None for result in results):  # they can be many, so are built outside the lock
        with database.read() as transaction:
            study = find_study(transaction, name, uid)
        uid = study.uid
        for index, result in enumerate(results):
            if result.trial is None:
                with _naming(request, index):
                    unasked[index] = findings.unasked(study.definition, result, request.worker, now)

    with database.write() as transaction:
        study = find_study(transaction, name, uid)
        if first_reply := repeatable.recall(transaction, study, Told):
            return first_reply
        if study.trial_count + len(unasked) > limits.TRIALS:
            raise Invalid(f"a study holds at most {limits.TRIALS:,} trials; go on in a new study")
        for trial_id, trial in enumerate(unasked.values(), study.trial_count + 1):
            trial.id = trial_id
        stored = transaction.trials(study, {result.trial for result in results if result.trial})
        told: dict[int, Trial] = {}
        for index, result in enumerate(results):
            if result.trial is None:
                told[unasked[index].id] = unasked[index]
                continue
            with _naming(request, index):
                if result.trial not in stored:
                    raise no_such_trial(study, result.trial)
                trial = told.get(result.trial) or stored[result.trial]
                told[trial.id] = findings.merged(study.definition, trial, result, now)
        return _save(transaction, study, stored, list(told.values()), repeatable)


def correct(database: Database, name: str, trial_id: int, request: Correct) -> Told:
    repeatable = Repeatable(f"correct/{trial_id}", request)
    with database.write() as transaction:
        study = find_study(transaction, name, request.uid)
        if first_reply := repeatable.recall(transaction, study, Told):
            return first_reply
        if not (stored := transaction.trials(study, [trial_id])):
            raise no_such_trial(study, trial_id)
        trial = findings.corrected(study.definition, stored[trial_id], request, datetime.now(UTC))
        return _save(transaction, study, stored, [trial], repeatable)


@contextmanager
def _naming(request: Tell, index: int) -> Iterator[None]:
    """Says which of several results was refused."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(f"results[{index}]: {refusal}" if request.results else str(refusal)) from None


def _save(
    transaction: Transaction,
    study: StoredStudy,
    stored: dict[int, Trial],
    told: list[Trial],
    repeatable: Repeatable,
) -> Told:
    reply = Told(trials=told)
    if changed := [trial for trial in told if trial is not stored.get(trial.id)]:
        transaction.save_trials(study, changed)
        repeatable.remember(transaction, study, reply)
    return reply
