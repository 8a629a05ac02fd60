"""What it takes to use SQLite safely."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from asktell_server.storage.errors import Unavailable

LOCK_WAIT_SECONDS = 30
NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smbfs", "smb3", "afpfs", "afs", "webdav"}
    | {"lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "sshfs"}
)


def locate(url: str) -> Path:
    """The file that a URL names, if results would be safe there."""
    remedy = "give a URL such as sqlite:///asktell.db"
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise Unavailable(f"the database is not a URL; {remedy}") from None
    if parsed.get_backend_name() != "sqlite":
        raise Unavailable(f"{parsed.get_backend_name()} databases are not supported; {remedy}")
    if not parsed.database or parsed.database == ":memory:" or parsed.query:
        raise Unavailable(f"the database must be a plain file, so that results outlive the server; {remedy}")
    path = Path(parsed.database).expanduser().resolve()
    if not path.parent.is_dir():
        raise Unavailable(f"the database's folder {path.parent} does not exist; create it")
    if _on_network(path):
        raise Unavailable(f"{path} is on a network file system, where SQLite corrupts; use a local disk")
    return path


def _on_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return path.drive.startswith("\\\\")  # a Windows share
    # Of several mounts on one point, the last is the one in use.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.removeprefix("fuse.") in NETWORK_FILE_SYSTEMS or "remote" in mount.opts.split(",")


def writer(path: Path) -> Engine:
    """One connection: up to SQLite 3.51.2, several that write and checkpoint at once can corrupt a WAL."""
    pragmas = ["journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"]
    engine = _engine(path, "BEGIN IMMEDIATE", pragmas, pool_size=1, max_overflow=0)
    engine.connect().close()  # the file is in WAL mode before the first reader comes
    return engine


def readers(path: Path) -> Engine:
    return _engine(path, "BEGIN", ["query_only=ON"], pool_size=8, max_overflow=-1)


@contextmanager
def migrating(path: Path) -> Iterator[Connection]:
    """Foreign keys stay off: Alembic alters a table by dropping it, which would delete its children."""
    engine = _engine(path, "BEGIN IMMEDIATE", ["synchronous=FULL", "foreign_keys=OFF"])
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def _engine(path: Path, begin: str, pragmas: list[str], **pool: Any) -> Engine:
    # Without an isolation level the driver leaves BEGIN to us. A writer needs IMMEDIATE,
    # since a reader that upgrades fails at once instead of waiting for the lock.
    arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=arguments, **pool)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine
