"""The loop behind `Study.optimize`: workers that ask, run the objective and tell."""

import inspect
import math
import os
import socket
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat

from asktell.connection import logger, scalar
from asktell.errors import AsktellError, Conflict, Done, Invalid, ObjectiveFailed, Unavailable
from asktell.progress import Display
from asktell.records import Trial

if TYPE_CHECKING:
    from asktell.study import Study

Objective = Callable[..., Any]

MOST_FAILURES = 20  # in a row
NOTE_LENGTH = 2000
SIGNAL_SECONDS = 0.5  # for Ctrl-C to reach us, after it has killed the objective's subprocess
CLEAN_UP_SECONDS = 3.0  # how long Ctrl-C waits for an absent server


def optimize(study: "Study", objective: Objective, workers: int, trials: int | None, progress: bool) -> None:
    if workers < 1:
        raise ValueError(f"workers is {workers}; use at least 1")
    _check_signature(study, objective)
    with Display(study, trials, enabled=progress) as display:
        run = _Run(trials, display)
        crew = [_Worker(study, objective, run, number) for number in range(1, workers + 1)]
        try:
            if workers == 1:  # in the caller's thread, where signals, debuggers and instrument drivers work
                crew[0].work()
            else:
                _work_in_threads(crew)
        except BaseException as interruption:
            run.stopping.set()
            deadline = time.monotonic() + CLEAN_UP_SECONDS
            for worker in crew:
                worker.abandon(interruption, max(deadline - time.monotonic(), 0))
            raise
    run.raise_trouble()


def _check_signature(study: "Study", objective: Objective) -> None:
    """A mistake in the signature would otherwise spend the budget on failures."""
    names = [parameter["name"] for parameter in study.parameters]
    try:
        inspect.signature(objective, follow_wrapped=False).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise TypeError(f"the objective is called with the keyword arguments {names}: {error}") from None
    except ValueError:
        return  # compiled functions may have no signature


def _work_in_threads(crew: list["_Worker"]) -> None:
    # Daemons, so that Ctrl-C need not wait for an objective that cannot be interrupted.
    threads = [threading.Thread(target=worker.work_or_abandon, daemon=True) for worker in crew]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            thread.join(0.02)  # Ctrl-C is noticed only between waits


class _Run:
    """What the workers of one call share."""

    def __init__(self, trials: int | None, display: Display) -> None:
        self.stopping = threading.Event()
        self._left, self._display, self._lock = trials, display, threading.Lock()
        self._failures, self._any_result = 0, False
        self._last_failure: Exception | None = None
        self._errors: list[BaseException] = []

    def may_start(self) -> bool:
        with self._lock:
            if self._left is not None:
                self._left -= 1
            return not self.stopping.is_set() and (self._left is None or self._left >= 0)

    def record(self, trial: Trial, failure: Exception | None) -> None:
        with self._lock:
            self._display.advance(trial)
            self._any_result |= failure is None
            self._failures = 0 if failure is None else self._failures + 1
            if failure is not None and not self.stopping.is_set():
                self._last_failure = failure
                if self._failures >= MOST_FAILURES:
                    self.stop(self._gave_up())

    def stop(self, error: BaseException) -> None:
        self.stopping.set()
        self._errors.append(error)

    def _gave_up(self) -> ObjectiveFailed:
        error = ObjectiveFailed(f"the last {self._failures} trials all failed: {self._last_failure!r}")
        error.__cause__ = self._last_failure
        return error

    def raise_trouble(self) -> None:
        if self._errors:
            first, *others = self._errors
            for other in others:  # each may hold a result that could not be told
                first.add_note(
                    "\n".join([f"Another worker stopped with {other!r}", *getattr(other, "__notes__", [])])
                )
            raise first
        if self._failures and not self._any_result:
            raise self._gave_up()


class _Worker:
    """Keeps note of how far its trial has come, so that an interruption at any point leaves none pending."""

    def __init__(self, study: "Study", objective: Objective, run: _Run, number: int) -> None:
        self._study, self._objective, self._run = study, objective, run
        self._name = f"{socket.gethostname()[:100]}:{os.getpid()}:{number}"
        self._request_id: str | None = None
        self._result: tuple[Trial, Any] | None = None

    def work(self) -> None:
        while self._run.may_start():
            request_id = self._request_id = uuid.uuid4().hex
            try:
                trial = self._study.ask(worker=self._name, request_id=request_id)
            except Done:
                self._request_id = None
                return
            try:
                self._evaluate(trial)
            except Conflict as conflict:  # somebody settled it by hand meanwhile
                result = self._result and self._result[1]
                logger.warning(
                    "Trial %d is left as it is, without its result %r: %s", trial.id, result, conflict
                )
            self._request_id = self._result = None

    def work_or_abandon(self) -> None:
        try:
            self.work()
        except BaseException as error:
            self._run.stop(error)
            self.abandon(error, CLEAN_UP_SECONDS)

    def _evaluate(self, trial: Trial) -> None:
        if self._run.stopping.is_set():
            self._study.cancel(trial)
            return
        try:
            value = self._objective(**trial.params)
        except Exception as error:
            if self._run.stopping.wait(SIGNAL_SECONDS if threading.current_thread().daemon else 0):
                self._study.cancel(trial)
            else:
                self._fail(trial, error)
            return
        self._result = trial, value
        try:
            told = _tell(self._study, trial, value)
        except (Invalid, TypeError, ValueError) as refusal:  # NaN, None, or not a number
            self._fail(trial, ValueError(f"the objective returned {value!r:.1000}: {refusal}"))
        else:
            self._run.record(told, None)

    def _fail(self, trial: Trial, error: Exception) -> None:
        text = "".join(traceback.format_exception_only(error)).strip()[:NOTE_LENGTH]
        self._run.record(
            self._study.fail(trial, text.replace("\0", "").encode(errors="replace").decode()), error
        )

    def abandon(self, cause: BaseException, seconds: float) -> None:
        """Tell the result if there is one, or else cancel the trial."""
        study, request_id, result = self._study.retrying_for(seconds), self._request_id, self._result
        self._request_id = self._result = None
        if result:
            try:
                _tell(study, *result)
            except Exception:
                trial, value = result
                cause.add_note(
                    f"Not stored: trial {trial.id} of {study!r}, at {trial.params}, gave {value!r}"
                )
        elif request_id:
            try:
                # Repeating the ask finds its trial even if the reply never arrived.
                study.cancel(study.ask(worker=self._name, request_id=request_id))
            except Unavailable:
                cause.add_note(f"The server is away, so a trial of worker {self._name} may stay pending")
            except AsktellError:
                return  # it has no trial, or its trial has ended


def _tell(study: "Study", trial: Trial, returned: Any) -> Trial:
    """Whatever an objective returns beside its numbers becomes metadata, and costs no result."""
    if not isinstance(returned, Mapping):
        return study.tell(trial, returned)
    objectives = {objective["name"] for objective in study.objectives}
    values, metadata = {}, {}
    for name, value in zip(returned, map(scalar, returned.values()), strict=True):
        measured = isinstance(value, SupportsFloat) and not isinstance(value, bool) and math.isfinite(value)
        if name in objectives or (measured and name not in trial.params):
            values[name] = value
        else:
            metadata[name] = str(value)[:NOTE_LENGTH]
    return study.tell(trial, values, metadata=metadata)
