"""Any program as the objective: its output holds its result, and may hold its curve."""

import json
import math
import os
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Queue
from typing import Any, Self

from asktell.connection import logger
from asktell.errors import ProgramFailed
from asktell.evaluation import sorted_out
from asktell.output import Reader, Result
from asktell.placeholders import check, filled, respelt
from asktell.processes import LOOK_SECONDS, Process, end
from asktell.records import RunningTrial, Trial
from asktell.study import Study


class Program:
    """Call it with a trial. Leaving its context ends the programs that still run."""

    def __init__(self, study: Study, command: Sequence[str], timeout: float | None, echo: bool) -> None:
        command = respelt(study, command)
        check(study, command)
        self._study, self._command, self._timeout, self._echo = study, command, timeout or math.inf, echo
        self._running, self._warned, self._units = set[Process](), False, dict[str, str]()
        self._starter = ThreadPoolExecutor(1)  # where no signal falls between starting one and noting it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._starter.shutdown()
        end(*self._running)

    def __call__(self, /, trial: RunningTrial, **_: Any) -> dict[str, Any]:
        reader, reports = Reader(self._study, self._units), Queue[Result | None]()
        process = self._starter.submit(self._start, trial, reader, reports).result()
        try:
            for report in self._until_the_end(process, reports):
                if trial.report(report.fidelity or 0, sorted_out(self._study, report.values)[0]):
                    return report.values
            if code := process.popen.returncode:
                raise ProgramFailed(
                    f"it ended with {signal.strsignal(-code) if code < 0 else f'the code {code}'}"
                )
            return reader.last()
        except ProgramFailed as failure:
            tail = f". Its error output ends:\n{process.errors.rstrip()}" if process.errors.strip() else ""
            raise ProgramFailed(f"{failure}{tail}") from None
        finally:
            end(process)
            self._running.discard(process)

    def _start(self, trial: Trial, reader: Reader, reports: Queue[Result | None]) -> Process:
        def take(line: str) -> None:
            if not line:
                reports.put(None)  # wakes the worker
            elif (result := reader.read(line)) and result.fidelity is not None:
                reports.put(result)

        about = {"TRIAL": trial.id, "ROOT": trial.root, "FIDELITY": trial.fidelity, "PARAMS": trial.params}
        own = {f"ASKTELL_{name}": json.dumps(value) for name, value in about.items() if value is not None}
        environment = {"PYTHONUNBUFFERED": "1"} | os.environ | own  # reports must arrive as they are printed
        arguments = filled(self._study, self._command, trial)
        try:
            process = Process(arguments, environment, take, self._echo)
        except OSError as error:  # no fault of the setting's
            raise SystemExit(
                f"Error: the program {arguments[0]!r} cannot be started: {error.strerror}"
            ) from None
        self._running.add(process)
        return process

    def _until_the_end(self, process: Process, reports: Queue[Result | None]) -> Iterator[Result]:
        deadline, latest = time.monotonic() + self._timeout, None
        while not (process.has_ended() and reports.empty()):
            if time.monotonic() > deadline and process.popen.poll() is None:
                raise ProgramFailed(f"it ran for over {self._timeout:g} s")
            report = None
            with suppress(Empty):
                report = reports.get(timeout=LOOK_SECONDS)
            if report and not math.isinf(report.values[self._study.objectives[0]["name"]]):  # a best so far
                if report.fidelity == latest and not self._warned:
                    logger.warning("The program reports %g twice, and may be stopped at the first", latest)
                    self._warned = True
                latest = report.fidelity
                yield report
