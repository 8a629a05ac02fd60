"""The workers of `Study.optimize`. Each asks, has the objective evaluated, and tells."""

import os
import socket
import threading
import uuid
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass, field
from typing import Any

from asktell.connection import logger, scalar
from asktell.errors import AsktellError, Conflict, Done, Invalid, ObjectiveFailed, Unavailable
from asktell.evaluation import NOTE_LENGTH, Call, Failure, evaluate, evaluate_on, failure, sorted_out
from asktell.heartbeats import heartbeats
from asktell.progress import Display
from asktell.records import Trial
from asktell.text import composed
lazy from asktell.study import Study

MOST_FAILURES = 20  # in a row
SIGNAL_SECONDS = 0.5  # for a signal to reach us, after it has killed the objective's subprocess
CLEAN_UP_SECONDS = 3.0  # how long an interruption waits for an absent server


@dataclass(frozen=True)
class Job:
    study: Study
    call: Call
    executor: Executor | None
    lease_seconds: float
    caller: int = field(default_factory=threading.get_ident)


class Run:
    """What the workers of one call share."""

    def __init__(self, trials: int | None, display: Display) -> None:
        self.stopping, self.preemptions, self.executor_works = threading.Event(), 0, False
        self.started = self.ended = 0
        self._left, self._display, self._changed = trials, display, threading.Condition()
        self._failures, self._any_result = 0, False
        self._last_failure: Exception | None = None
        self._errors: list[BaseException] = []

    def may_start(self) -> bool:
        with self._changed:
            if self._left is not None:
                self._left -= 1
            return not self.stopping.is_set() and (self._left is None or self._left >= 0)

    def count(self, started: int = 0, ended: int = 0) -> None:
        with self._changed:
            self.started, self.ended = self.started + started, self.ended + ended
            self._changed.notify_all()

    def pause(self, seconds: float, ended: int) -> None:
        """Cut short when the last of our own trials ends, since the study is then likely done."""
        with self._changed:
            self._changed.wait_for(
                lambda: self.stopping.is_set() or self.started == self.ended > ended, seconds
            )

    def record(self, trial: Trial, error: Exception | None) -> None:
        with self._changed:
            self._display.advance(trial)
            self._any_result |= error is None
            self._failures = 0 if error is None else self._failures + 1
            if error is not None and not self.stopping.is_set():
                self._last_failure = error
                if self._failures >= MOST_FAILURES:
                    self.stop(self._gave_up())

    def stop(self, *errors: BaseException) -> None:
        self.stopping.set()
        with self._changed:
            self._errors += errors
            self._changed.notify_all()

    def _gave_up(self) -> ObjectiveFailed:
        which = f"the last {self._failures} trials all" if self._failures > 1 else "the only trial"
        error = ObjectiveFailed(
            f"{which} failed: {self._last_failure and failure(self._last_failure).reason}"
        )
        error.__cause__ = self._last_failure
        return error

    def raise_trouble(self) -> None:
        if self._errors:
            first, *others = self._errors
            for other in others:  # each may hold a result that could not be told
                if other is not first:
                    notes = getattr(other, "__notes__", [])
                    first.add_note("\n".join([f"Another worker stopped with {other!r}", *notes]))
            raise first
        if self._failures and not self._any_result:
            raise self._gave_up()


class Worker:
    """Keeps note of how far its trial has come, so that an interruption at any point leaves none pending."""

    def __init__(self, job: Job, run: Run, number: int) -> None:
        self._job, self._study, self._run = job, job.study, run
        self._name = f"{socket.gethostname()[:100]}:{os.getpid()}:{number}"
        self._request_id: str | None = None
        self._preemptions = 0  # before its trial
        self._trial: Trial | None = None
        self._future: Future[Any] | None = None
        self._result: tuple[Trial, Any] | None = None

    def work(self) -> None:
        while self._run.may_start() and (trial := self._next_trial()):
            self._run.count(started=1)
            try:
                self._settle(trial)
            except Conflict as conflict:  # somebody settled it by hand meanwhile
                result = self._result and self._result[1]
                logger.warning(
                    "Trial %d is left as it is, without its result %r: %s", trial.id, result, conflict
                )
            self._forget()
            self._run.count(ended=1)

    def work_or_abandon(self) -> None:
        try:
            self.work()
        except BaseException as error:
            self._run.stop(error)
            self.abandon(error, CLEAN_UP_SECONDS)

    def _next_trial(self) -> Trial | None:
        while not self._run.stopping.is_set():
            self._preemptions = self._run.preemptions
            ended, self._request_id = self._run.ended, uuid.uuid4().hex
            try:
                trials, retry_after = self._ask(self._study, self._request_id)
            except Done:
                break
            if trials:
                self._trial = trials[0]
                return trials[0]
            self._request_id = None
            self._run.pause(retry_after, ended)
        self._request_id = None
        return None

    def _ask(self, study: Study, request_id: str) -> tuple[list[Trial], float]:
        lease = self._job.lease_seconds
        return study._ask_once(
            self._job.caller, runs_here=True, worker=self._name, request_id=request_id, lease_seconds=lease
        )

    def _settle(self, trial: Trial) -> None:
        if self._run.stopping.is_set():
            self._give_up(self._study, trial)
            return
        try:
            outcome = self._evaluate(trial)
        except Exception as error:
            self._lose(trial, error)
            return
        if isinstance(outcome, Failure):
            if self._interrupted():
                self._give_up(self._study, trial)
            else:
                self._fail(trial, outcome)
            return
        self._result = trial, outcome
        try:
            told = _tell(self._study, trial, outcome)
        except (Invalid, TypeError, ValueError) as refusal:  # NaN, None, or not a number
            self._fail(trial, failure(ValueError(f"the objective returned {outcome!r:.1000}: {refusal}")))
        else:
            self._run.record(told, None)

    def _evaluate(self, trial: Trial) -> Any:
        objective, arguments = self._job.call.objective, self._job.call.arguments(trial)
        if not self._job.executor:
            return evaluate(objective, arguments)
        future = self._future = evaluate_on(self._job.executor, objective, arguments)
        outcome, self._run.executor_works = future.result(), True
        return outcome

    @property
    def _preempted(self) -> bool:
        return self._run.preemptions > self._preemptions

    def _interrupted(self) -> bool:
        elsewhere = threading.current_thread().daemon  # signals reach the main thread alone
        return self._run.stopping.wait(SIGNAL_SECONDS if elsewhere else 0) or self._preempted

    def _lose(self, trial: Trial, error: Exception) -> None:
        """The executor failed, which says nothing about the setting."""
        if self._interrupted():
            self._give_up(self._study, trial)
            return
        if not self._run.executor_works:  # a mistake in the set-up, such as an objective that does not pickle
            raise error
        logger.warning("Trial %d expires, since the executor lost it: %r", trial.id, error)
        expired = self._study.expire(trial)
        if self._future is None or isinstance(error, BrokenExecutor):
            self._forget()
            raise error
        self._run.record(expired, error)

    def _fail(self, trial: Trial, outcome: Failure) -> None:
        note = outcome.reason[:NOTE_LENGTH].replace("\0", "").encode(errors="replace").decode()
        self._run.record(self._study.fail(trial, note), outcome.error)

    def _give_up(self, study: Study, trial: Trial) -> None:
        (study.expire if self._preempted else study.cancel)(trial)

    def _forget(self) -> None:
        if trial := self._trial:
            heartbeats.release((trial.study_uid, trial.id))
        self._request_id = self._trial = self._future = self._result = None

    def abandon(self, cause: BaseException, seconds: float) -> None:
        """Tell the result if there is one, or else give up the trial."""
        study, request_id, result = self._study.retrying_for(seconds), self._request_id, self._result
        if future := self._future:
            future.cancel()
        if result:
            try:
                _tell(study, *result)
            except Exception:
                trial, value = result
                cause.add_note(
                    f"Not stored: trial {trial.id} of {study!r}, at {trial.params}, gave {value!r}"
                )
                if isinstance(cause, SystemExit):  # which Python does not print
                    logger.error("%s", cause.__notes__[-1])
        elif request_id:
            try:
                # Repeating the ask finds its trial even if the reply never arrived.
                for trial in [self._trial] if self._trial else self._ask(study, request_id)[0]:
                    self._trial = trial
                    self._give_up(study, trial)
            except Unavailable:
                cause.add_note(f"The server is away, so a trial of worker {self._name} is left to expire")
            except AsktellError:
                pass  # it has no trial, or its trial has ended
        self._forget()


def _tell(study: Study, trial: Trial, returned: Any) -> Trial:
    if returned is None and study.fidelity:
        return study.finish(trial)
    if not isinstance(returned, Mapping):
        return study.tell(trial, returned)
    named = (*study.parameters, *study.objectives, study.fidelity)
    spellings = {composed(each["name"]): each["name"] for each in named if each}
    returned = {spellings.get(composed(str(name)), name): value for name, value in returned.items()}
    contexts = {each["name"] for each in study.parameters if each["context"]} & returned.keys()
    params = {name: scalar(returned[name]) for name in contexts} or None
    values, metadata = sorted_out(study, {name: returned[name] for name in returned if name not in contexts})
    how_far = values.pop(study.fidelity["name"], None) if study.fidelity else None
    return study.tell(trial, values, params=params, metadata=metadata, fidelity=how_far)
