"""The processes that load and fit studies. In a thread, a fit would hold the GIL and stall every request.

Heavy imports are put off, so that `preload` can start on them while the server is still doing its own.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from cachetools import LRUCache
lazy from threadpoolctl import threadpool_limits

from asktell_server.storage.errors import Unavailable
lazy from asktell_server.storage.database import Database
lazy from asktell_server.studies.snapshots import Snapshots

CACHED_STUDIES = 32  # in each process
MEANWHILE_SECONDS = 0.5
BACKGROUND_NICENESS = 10


if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    _context = multiprocessing.get_context("forkserver")


def preload() -> None:
    """Start the process that engines are forked from, each in a few milliseconds."""
    if sys.platform != "win32":
        from multiprocessing import forkserver

        _context.set_forkserver_preload([f"{__package__}.snapshots", "psycopg"])
        forkserver.ensure_running()


class Engines:
    """A call gets an idle engine, if possible one that knows its study, or else a new one."""

    def __init__(self, database_url: str | Path, background: bool = False) -> None:
        """Those in the background give way to every other process, and start only once they are needed."""
        preload()
        self._start, self._lock = partial(_Engine, database_url, background), threading.Lock()
        self._calls = 0
        self._idle = [] if background else [self._start()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """SQLite folds its log into the file only if the server's own connection is the last to close."""
        for engine in self._idle:
            engine.pipe.close()
            engine.process.join()

    def run[*Arguments, Answer](
        self,
        use_case: Callable[[Snapshots, str, *Arguments], Answer],
        name: str,
        *arguments: *Arguments,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Answer:
        """Waits for the answer, and calls `meanwhile` twice a second until then."""
        engine = self._take(name)
        try:
            engine.pipe.send((use_case, name, *arguments))
            while not engine.pipe.poll(MEANWHILE_SECONDS):
                meanwhile()
            answer: Answer | Exception = engine.pipe.recv()
        except EOFError, ConnectionError:
            raise Unavailable("the model's process ended, perhaps for lack of memory; try again") from None
        with self._lock:
            engine.studies[name] = self._calls = self._calls + 1
            self._idle.append(engine)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _take(self, name: str) -> _Engine:
        with self._lock:
            while self._idle:
                engine = max(reversed(self._idle), key=lambda engine: engine.studies.get(name, 0))
                self._idle.remove(engine)
                if not engine.pipe.poll():  # an idle one has nothing to say, unless it has ended
                    return engine
        return self._start()


class _Engine:
    def __init__(self, database_url: str | Path, background: bool) -> None:
        self.studies = LRUCache[str, int](CACHED_STUDIES)  # the number of the call that last used each
        self.pipe, far_end = _context.Pipe()
        self.process = _context.Process(target=_work, args=(far_end, database_url, background), daemon=True)
        self.process.start()
        far_end.close()


def _work(pipe: Connection, database_url: str | Path, background: bool) -> None:
    # Signals to the server's process group are for the server, which finishes its requests first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        if background:  # Linux may weigh niceness only within a session, so it stays in the server's
            os.setpgrp()
            os.nice(BACKGROUND_NICENESS)
        else:
            os.setsid()
    after_the_parent(lambda: os._exit(0))
    collect_less_often()
    threadpool_limits(1)  # the matrices are small: more BLAS threads only slow them
    with Database(database_url) as database, suppress(EOFError, ConnectionError):
        snapshots = Snapshots(database)
        while True:
            pipe.send(_outcome(snapshots, *pipe.recv()))


def _outcome(snapshots: Snapshots, use_case: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return use_case(snapshots, *arguments)
    except Exception as error:
        error.add_note(traceback.format_exc())  # a traceback does not survive the pipe
        return error


def collect_less_often() -> None:
    """Or half the time of loading many trials goes to searching them, and every module, for cycles."""
    gc.freeze()
    gc.set_threshold(10_000)


def after_the_parent(act: Callable[[], None]) -> None:
    """A process whose parent was killed would otherwise live on."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            act()

    threading.Thread(target=wait, daemon=True).start()
