"""What it takes to use SQLite safely."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, event

from asktell_server.storage import backend
from asktell_server.storage.errors import Unavailable

NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smbfs", "smb3", "afpfs", "afs", "webdav"}
    | {"lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "sshfs"}
)


class Sqlite:
    def __init__(self, url: URL) -> None:
        if not url.database or url.database == ":memory:" or url.query:
            raise Unavailable(
                "the database must be a plain file, so that results outlive the server; "
                "give a URL such as sqlite:///asktell.db"
            )
        self.path = path = Path(url.database).expanduser().resolve()
        self.location = str(path)
        if not path.parent.is_dir():
            raise Unavailable(f"the database's folder {path.parent} does not exist; create it")
        if _on_network(path):
            raise Unavailable(f"{path} is on a network file system, where SQLite corrupts; use a local disk")

    def writer(self) -> Engine:
        """One connection, so that this process's writers wait their turn without polling."""
        pragmas = ["journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"]
        return self._engine("BEGIN IMMEDIATE", pragmas, pool_size=1, max_overflow=0)

    def writing(self) -> FileLock:
        """SQLite's own lock ends before a commit's checkpoint. Up to 3.51.2, a write then can corrupt it."""
        return FileLock(f"{self.path}-lock", backend.LOCK_WAIT_SECONDS, poll_interval=0.002)

    def reader(self) -> Engine:
        return self._engine("BEGIN", ["query_only=ON"], pool_size=8, max_overflow=-1)

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """Foreign keys stay off: Alembic alters a table by dropping it, which would delete its children."""
        engine = self._engine("BEGIN IMMEDIATE", ["synchronous=FULL", "foreign_keys=OFF"])
        try:
            with self.writing(), engine.begin() as connection:
                yield connection
        finally:
            engine.dispose()

    def _engine(self, begin: str, pragmas: list[str], **pool: Any) -> Engine:
        # Without an isolation level the driver leaves BEGIN to us. A writer needs IMMEDIATE against
        # other programs, since a reader that upgrades fails at once instead of waiting for the lock.
        arguments = {"timeout": backend.LOCK_WAIT_SECONDS, "isolation_level": None}
        engine = backend.engine(URL.create("sqlite", database=str(self.path)), connect_args=arguments, **pool)

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            for pragma in pragmas:
                connection.execute(f"PRAGMA {pragma}")

        @event.listens_for(engine, "begin")
        def start(connection: Connection) -> None:
            connection.exec_driver_sql(begin)

        return engine


def duplicate(source: Path, target: Path) -> None:
    """Copies a database with what is still in its log, and without writing to it."""
    try:
        with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("SELECT * FROM studies, alembic_version LIMIT 1")
            connection.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.Error as error:
        raise Unavailable(f"{source} cannot be read as an asktell backup: {error}") from None


def publish(source: Path, target: Path) -> None:
    """Copies a database that nobody has open, as one file that only its owner can read."""
    with closing(sqlite3.connect(source)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")  # in WAL mode, even a reader must write beside it
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        with source.open("rb") as original, (partial := Path(folder, target.name)).open("xb") as copy:
            partial.chmod(0o600)
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
        target.touch(exist_ok=False)  # another backup may have taken the name meanwhile
        partial.replace(target)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Or a power cut could take the new name. Windows and some shares cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _on_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return path.drive.startswith("\\\\")  # a Windows share
    # Of several mounts on one point, the last is the one in use.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.removeprefix("fuse.") in NETWORK_FILE_SYSTEMS or "remote" in mount.opts.split(",")
