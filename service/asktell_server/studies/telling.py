"""Stores results and corrections."""

from collections.abc import Iterable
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
    repeatable, now = Repeatable("tell", request), datetime.now(UTC)
    results: list[Result] = request.results or [request]
    with database.write() as transaction:
        study = find_study(transaction, name, request.uid)
        if first_reply := repeatable.recall(transaction, study, Told):
            return first_reply
        if study.trial_count + sum(result.trial is None for result in results) > limits.TRIALS:
            raise Invalid(f"a study holds at most {limits.TRIALS:,} trials; go on in a new study")
        stored = transaction.trials(study, {result.trial for result in results if result.trial})
        trials, told, last_id = dict(stored), [], study.trial_count
        for index, result in enumerate(results):
            try:
                if result.trial is None:
                    last_id += 1
                    trial = findings.unasked(study.definition, result, last_id, request.worker, now)
                elif result.trial in stored:
                    trial = findings.merged(study.definition, trials[result.trial], result, now)
                else:
                    raise no_such_trial(study, result.trial)
            except Refusal as refusal:
                raise type(refusal)(
                    f"results[{index}]: {refusal}" if request.results else str(refusal)
                ) from None
            trials[trial.id] = trial
            told.append(trial.id)
        reply = Told(trials=[trials[trial_id] for trial_id in told])
        changed = (trial for trial in trials.values() if trial is not stored.get(trial.id))
        return _save(transaction, study, changed, repeatable, reply)


def correct(database: Database, name: str, trial_id: int, request: Correct) -> Told:
    repeatable = Repeatable(f"correct/{trial_id}", request)
    with database.write() as transaction:
        study = find_study(transaction, name, request.uid)
        if first_reply := repeatable.recall(transaction, study, Told):
            return first_reply
        stored = transaction.trials(study, [trial_id]).get(trial_id)
        if stored is None:
            raise no_such_trial(study, trial_id)
        trial = findings.corrected(study.definition, stored, request, datetime.now(UTC))
        return _save(transaction, study, [] if trial is stored else [trial], repeatable, Told(trials=[trial]))


def _save(
    transaction: Transaction,
    study: StoredStudy,
    changed: Iterable[Trial],
    repeatable: Repeatable,
    reply: Told,
) -> Told:
    if trials := list(changed):
        transaction.save_trials(study, trials)
        repeatable.remember(transaction, study, reply)
    return reply
