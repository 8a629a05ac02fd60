"""Keeps leases alive from a helper process, since native code can hold the GIL for minutes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from asktell.connection import Connection
from asktell.errors import AsktellError, Conflict, NotFound, Refused, Unavailable

BEATS_PER_LEASE = 3
LONGEST_RETRY = 5.0
REPLY_SECONDS = 10.0
SENDERS = 4  # the leases of a batch all fall due together

Key = tuple[str, int]  # a study's uid and a trial's id


@dataclass(frozen=True)
class Lease:
    connection: Connection
    study_path: str
    key: Key
    seconds: float
    runs_here: bool  # so that the trial expires as soon as this process dies
    holder: int = field(default_factory=threading.get_ident)
    since: float = field(default_factory=time.monotonic)


class _Beats:
    """A thread for each lease."""

    def __init__(self) -> None:
        self._leases: dict[Key, tuple[Lease, threading.Event]] = {}
        self._connections: dict[object, Connection] = {}
        self._sending = threading.Semaphore(SENDERS)

    def update(self, key: Key, lease: Lease | None) -> None:
        if former := self._leases.pop(key, None):
            former[1].set()
        if lease:
            self._leases[key] = lease, threading.Event()
            threading.Thread(target=self._beat, args=self._leases[key], daemon=True).start()

    def _beat(self, lease: Lease, released: threading.Event) -> None:
        pause = lease.since + lease.seconds / BEATS_PER_LEASE - time.monotonic()
        while not released.wait(min(pause, threading.TIMEOUT_MAX)):
            try:
                self._post(lease, f"trials/{lease.key[1]}/heartbeat")
                pause = lease.seconds / BEATS_PER_LEASE
            except Conflict, NotFound:  # the trial has ended
                return
            except AsktellError:
                pause = min(lease.seconds / 10, LONGEST_RETRY)

    def expire(self) -> None:
        with suppress(Unavailable):  # the leases run out by themselves
            for lease, _ in self._leases.values():
                if lease.runs_here:
                    with suppress(Refused):
                        self._post(lease, "tell", trial=lease.key[1], state="expired")

    def _post(self, lease: Lease, route: str, **fields: object) -> None:
        hasty = lease.connection.changed(timeout=REPLY_SECONDS, retry_for=0)
        connection = self._connections.setdefault((hasty.url, hasty.token, hasty.transport), hasty)
        with self._sending:
            connection.post(f"{lease.study_path}/{route}", {"uid": lease.key[0], **fields})


class _Heartbeats:
    """The leases that this process holds."""

    def __init__(self) -> None:
        self._reset()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """A forked child drops the helper's pipe, whose closing tells the helper that we have died."""
        if (helper := getattr(self, "_helper", None)) and helper.stdin:
            helper.stdin.close()
        self._helper: subprocess.Popen[bytes] | None = None
        self._leases, self._local, self._lock = dict[Key, Lease](), _Beats(), threading.RLock()

    def hold(self, lease: Lease) -> None:
        with self._lock:
            self._leases[lease.key] = lease
            self._pass_on(lease, held=True)

    def release(self, key: Key) -> None:
        with self._lock:
            if lease := self._leases.pop(key, None):
                self._pass_on(lease, held=False)

    def held(self, uid: str) -> list[Lease]:
        with self._lock:
            return [lease for lease in self._leases.values() if lease.key[0] == uid]

    def _pass_on(self, lease: Lease, held: bool) -> None:
        if held and not (self._helper and self._helper.poll() is None):
            self._helper = _start_helper()
            for each in self._leases.values():
                self._send(each.key, each)
        else:
            self._send(lease.key, lease if held else None)

    def _send(self, key: Key, lease: Lease | None) -> None:
        pipe = self._helper and self._helper.stdin
        remote = pipe and not (lease and lease.connection.transport)  # a transport cannot be sent
        self._local.update(key, None if remote else lease)
        if pipe and remote:
            with suppress(OSError):  # it has just died, and the next lease starts another
                pipe.write(pickle.dumps((key, lease)))


def _start_helper() -> subprocess.Popen[bytes] | None:
    """A program that embeds Python has no interpreter to start."""
    python = Path(sys.executable or "")
    if "python" not in python.name.lower() or not python.exists():
        return None
    return subprocess.Popen(
        [python, "-P", "-c", "from asktell.heartbeats import run_helper; run_helper()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def run_helper() -> None:
    """It ends when its parent does. A signal to both is for the parent, which may live on."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    beats = _Beats()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            beats.update(*pickle.load(sys.stdin.buffer))
    beats.expire()


heartbeats = _Heartbeats()
