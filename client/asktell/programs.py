"""Any program as the objective: it is started without a shell, and its output holds its result."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import IO, Any

from asktell.evaluation import sorted_out
from asktell.output import Reader, Result
from asktell.placeholders import check, filled
from asktell.records import RunningTrial, Trial
from asktell.study import Study

ERROR_TAIL = 1500  # characters of the error output, for the note of a failed trial
LONGEST_LINE = 2**20
GRACE_SECONDS = 10.0  # between asking a program to end and killing it
LOOK_SECONDS = 0.05


class ProgramFailed(Exception):
    """It crashed, ran out of time or printed no result."""


class Program:
    """Call it with a trial. Leaving its context ends the programs that still run."""

    def __init__(self, study: Study, command: Sequence[str], timeout: float | None, echo: bool) -> None:
        check(study, command)
        if "{" not in command[0] and not shutil.which(command[0]):
            raise ValueError(f"there is no program {command[0]!r}; give its path, and make it executable")
        self._study, self._command, self._timeout, self._echo = study, command, timeout, echo
        self._running: set[subprocess.Popen[str]] = set()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        for process in list(self._running):
            _end(process)

    def __call__(self, /, trial: RunningTrial, **_: Any) -> dict[str, Any]:
        reader, errors = Reader(self._study), _Tail()
        with self._started(trial) as process:
            try:
                for line in self._lines(process, errors.add):
                    if (result := reader.read(line)) and self._stops(trial, result):
                        return result.values
            except TimeoutError:
                raise ProgramFailed(f"it ran for over {self._timeout:g} s{errors}") from None
        if process.returncode:
            raise ProgramFailed(f"it ended with the code {process.returncode}{errors}")
        try:
            return reader.last()
        except ValueError as error:
            raise ProgramFailed(f"{error}{errors}") from None

    def _stops(self, trial: RunningTrial, result: Result) -> bool:
        if result.fidelity is None:
            return False
        return trial.report(result.fidelity, sorted_out(self._study, result.values)[0])

    @contextmanager
    def _started(self, trial: Trial) -> Iterator["subprocess.Popen[str]"]:
        about = {"TRIAL": trial.id, "ROOT": trial.root, "FIDELITY": trial.fidelity, "PARAMS": trial.params}
        environment = {f"ASKTELL_{name}": json.dumps(v) for name, v in about.items() if v is not None}
        process = subprocess.Popen(
            filled(self._study, self._command, trial),
            env={"PYTHONUNBUFFERED": "1"}
            | os.environ
            | environment,  # so that reports arrive as they are printed
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that its children can be ended with it
        )
        self._running.add(process)
        try:
            yield process
        finally:
            _end(process)
            self._running.discard(process)

    def _lines(self, process: "subprocess.Popen[str]", on_error: Callable[[str], None]) -> Iterator[str]:
        """Its standard output, until it has ended."""
        lines = Queue[str]()
        pipes = [(process.stdout, lines.put), (process.stderr, on_error)]
        pumps = [threading.Thread(target=self._pump, args=pair, daemon=True) for pair in pipes]
        for pump in pumps:
            pump.start()
        deadline = time.monotonic() + (self._timeout or float("inf"))
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            with suppress(Empty):
                yield lines.get(timeout=LOOK_SECONDS)
        _end(process)  # a child that outlives it would hold the pipes open
        for pump in pumps:
            pump.join(GRACE_SECONDS)
        while not lines.empty():
            yield lines.get()

    def _pump(self, pipe: IO[str], take: Callable[[str], None]) -> None:
        with pipe:
            while line := pipe.readline(LONGEST_LINE):
                take(line)
                if self._echo:
                    with suppress(OSError, ValueError):  # nobody is listening
                        sys.stderr.write(line)
        take("")  # wakes the reader


class _Tail:
    def __init__(self) -> None:
        self._text = ""

    def add(self, line: str) -> None:
        self._text = (self._text + line)[-ERROR_TAIL:]

    def __str__(self) -> str:
        return f". Its error output ends:\n{self._text.rstrip()}" if self._text.strip() else ""


def _end(process: "subprocess.Popen[str]") -> None:
    """Ends a program and its children, politely at first."""
    if sys.platform == "win32":
        process.kill()
    else:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(GRACE_SECONDS)
    process.wait()
