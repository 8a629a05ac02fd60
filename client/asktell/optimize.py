"""The loop behind `Study.optimize`: starts the workers, and tidies up when they are interrupted."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from asktell.progress import Display
from asktell.worker import CLEAN_UP_SECONDS, Job, Run, Worker


def optimize(job: Job, workers: int, trials: int | None, progress: bool) -> None:
    if workers < 1:
        raise ValueError(f"workers is {workers}; use at least 1")
    with Display(job.study, trials, enabled=progress) as display:
        run = Run(trials, display)
        crew = [Worker(job, run, number) for number in range(1, workers + 1)]
        with _noting_preemption(run):
            try:
                if workers == 1:  # in the caller's thread, where debuggers and instrument drivers work
                    crew[0].work()
                else:
                    _work_in_threads(crew)
            except BaseException as interruption:
                run.stop()
                deadline = time.monotonic() + CLEAN_UP_SECONDS
                for worker in crew:
                    worker.abandon(interruption, max(deadline - time.monotonic(), 0))
                raise
    run.raise_trouble()


def _work_in_threads(crew: list[Worker]) -> None:
    # Daemons, so that Ctrl-C need not wait for an objective that cannot be interrupted.
    threads = [threading.Thread(target=worker.work_or_abandon, daemon=True) for worker in crew]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            thread.join(0.02)  # Ctrl-C is noticed only between waits


@contextmanager
def _noting_preemption(run: Run) -> Iterator[None]:
    """SIGTERM goes to the program's own handler if it has one, and otherwise becomes SystemExit."""
    former, process = signal.getsignal(signal.SIGTERM), os.getpid()
    if threading.current_thread() is not threading.main_thread() or former in (None, signal.SIG_IGN):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        run.preemptions += 1
        if callable(former):
            former(number, frame)
        elif os.getpid() == process:
            raise SystemExit(128 + number)
        else:  # a forked child dies as it would have
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, former)
