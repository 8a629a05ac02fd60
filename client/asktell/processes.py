"""A program in a process group of its own, started without a shell, whose output is read as it comes."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

ERROR_TAIL = 1500  # characters
LONGEST_LINE = 2**20
LINGER_SECONDS = 2.0  # for output that is still on its way, as through tee
GRACE_SECONDS = 10.0  # between asking a program to end and killing it
LOOK_SECONDS = 0.01
# Its input ends when this process does, however that ends.
GUARD = f'read _; kill -s TERM -- "-$0" && sleep {GRACE_SECONDS:.0f} && kill -s KILL -- "-$0"'


class Process:
    """`take` gets each line of standard output, and then "". `errors` is the end of the error output."""

    def __init__(
        self, arguments: list[str], environment: dict[str, str], take: Callable[[str], None], echo: bool
    ) -> None:
        self.errors, self._echo, self._exited = "", echo, math.inf
        self.popen = subprocess.Popen(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8-sig",
            errors="replace",
            start_new_session=True,
        )
        self._guard = None if sys.platform == "win32" else _guard(self.popen.pid)
        pipes = [(self.popen.stdout, take), (self.popen.stderr, self._note_error)]
        self._pumps = [threading.Thread(target=self._pump, args=pair, daemon=True) for pair in pipes]
        for pump in self._pumps:
            pump.start()

    def _note_error(self, line: str) -> None:
        self.errors = (self.errors + line)[-ERROR_TAIL:]

    def _pump(self, pipe: IO[str], take: Callable[[str], None]) -> None:
        with pipe:
            while line := pipe.readline(LONGEST_LINE):
                take(line)
                if self._echo:
                    with suppress(OSError, ValueError):  # nobody is listening
                        sys.stderr.write(line)
        take("")

    @property
    def quiet(self) -> bool:
        """It has exited, and none of its children holds its output open."""
        return self.popen.poll() is not None and not any(pump.is_alive() for pump in self._pumps)

    def has_ended(self) -> bool:
        if self.popen.poll() is not None:
            self._exited = min(self._exited, time.monotonic())
        return self.quiet or time.monotonic() > self._exited + LINGER_SECONDS

    def signal(self, number: int) -> bool:
        """To it and its children. Returns whether any is left."""
        if sys.platform == "win32":
            self.popen.kill()
            return False
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, number)
            return True
        return False

    def kill(self) -> None:
        self.signal(getattr(signal, "SIGKILL", 0))
        if self._guard:
            with self._guard:
                self._guard.kill()
        self.popen.wait()


def _guard(group: int) -> subprocess.Popen[bytes]:
    """A program that outlived a killed worker would keep its GPU while its setting goes out again."""
    return subprocess.Popen(
        ["/bin/sh", "-c", GUARD, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def end(*processes: Process) -> None:
    """Politely at first. An interruption cuts that short."""
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for process in [process for process in processes if process.signal(signal.SIGTERM)]:
            while not process.quiet and process.signal(0) and time.monotonic() < deadline:
                time.sleep(LOOK_SECONDS)
    finally:
        for process in processes:
            process.kill()
