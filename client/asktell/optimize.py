"""The loop behind `Study.optimize`: workers that ask, run the objective and tell."""

import inspect
import os
import socket
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from asktell.errors import AsktellError, Done, Invalid, ObjectiveFailed
from asktell.progress import Display
from asktell.records import Trial

if TYPE_CHECKING:
    from asktell.study import Study

Objective = Callable[..., Any]

MOST_FAILURES = 20  # in a row
NOTE_LENGTH = 2000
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
            run.stopping = True
            for worker in crew:
                worker.abandon(interruption)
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
            thread.join(0.2)  # without a timeout, Windows would not deliver Ctrl-C


class _Run:
    """What the workers of one call share."""

    def __init__(self, trials: int | None, display: Display) -> None:
        self.stopping = False
        self._left, self._display, self._lock = trials, display, threading.Lock()
        self._failures, self._any_result = 0, False
        self._last_failure: Exception | None = None
        self._errors: list[BaseException] = []

    def may_start(self) -> bool:
        with self._lock:
            if self._left is not None:
                self._left -= 1
            return not self.stopping and (self._left is None or self._left >= 0)

    def record(self, trial: Trial, failure: Exception | None) -> None:
        with self._lock:
            self._display.advance(trial)
            self._any_result |= failure is None
            self._failures = 0 if failure is None else self._failures + 1
            if failure is not None and not self.stopping:
                self._last_failure = failure
                if self._failures >= MOST_FAILURES:
                    self.stop(self._gave_up())

    def stop(self, error: BaseException) -> None:
        self.stopping = True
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
            if self._run.stopping:
                self._study.cancel(trial)
            else:
                self._run.record(*self._evaluate(trial))
            self._request_id = self._result = None

    def work_or_abandon(self) -> None:
        try:
            self.work()
        except BaseException as error:
            self._run.stop(error)
            self.abandon(error)

    def _evaluate(self, trial: Trial) -> tuple[Trial, Exception | None]:
        try:
            value = self._objective(**trial.params)
        except Exception as error:
            return self._fail(trial, error), error
        self._result = trial, value
        try:
            return self._study.tell(trial, value), None
        except (Invalid, TypeError, ValueError, RuntimeError) as refusal:  # NaN, None, or not a number
            failure = ValueError(f"the objective returned {value!r:.1000}: {refusal}")
            return self._fail(trial, failure), failure

    def _fail(self, trial: Trial, error: Exception) -> Trial:
        text = "".join(traceback.format_exception_only(error)).strip()[:NOTE_LENGTH]
        return self._study.fail(trial, text.replace("\0", "").encode(errors="replace").decode())

    def abandon(self, cause: BaseException) -> None:
        """Tell the result if there is one, or else cancel the trial."""
        study, request_id, result = self._study.retrying_for(CLEAN_UP_SECONDS), self._request_id, self._result
        self._request_id = self._result = None
        if result:
            try:
                study.tell(*result)
            except Exception:
                trial, value = result
                cause.add_note(
                    f"Not stored: trial {trial.id} of {study!r}, at {trial.params}, gave {value!r}"
                )
        elif request_id:
            with suppress(AsktellError):
                # Repeating the ask finds its trial even if the reply never arrived.
                study.cancel(study.ask(worker=self._name, request_id=request_id))
