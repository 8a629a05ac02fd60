"""The database, and the places where it refuses to live."""

import sqlite3
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Engine, event

from asktell_server.process import ServerProcess
from asktell_server.spec.requests import Ask, Create, Tell
from asktell_server.storage import sqlite
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.tables import schema
from asktell_server.studies import catalogue, telling
from asktell_server.studies.snapshots import Snapshots
from asktell_server.studies.turn import Ticket, Turn
from helpers import at_once, definition


@pytest.fixture
def database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path / '100% ours.db'}")) as opened:
        yield opened


def rows(database):
    with closing(sqlite3.connect(database.path)) as connection:
        return {table: connection.execute(f"SELECT * FROM {table}").fetchall() for table in schema.tables}


def test_the_migrations_build_the_schema(database):
    with sqlite.migrating(database.path) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema) == []


def test_commits_are_synced_to_disk(database):
    with sqlite.writer(database.path).connect() as connection:
        pragmas = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")
        ]
    assert pragmas == ["wal", 2]


def test_deleting_a_study_leaves_nothing(database):
    catalogue.create_study(database, Create(**definition(name="s", request_id="k")))
    telling.tell(database, "s", Tell(params={"x": 0, "y": 0}, value=1))
    assert all(rows(database).values())
    catalogue.delete_study(database, "s", None)
    assert not any(rows(database).values())


def ask_two(database):
    Turn(database, Snapshots(), "s", [Ticket(Ask(count=2, request_id="k"))]).take()


def tell_two(database):
    results = [{"trial": 1, "value": 1}, {"params": {"x": 0, "y": 0}, "value": 2}]
    telling.tell(database, "s", Tell(results=results, request_id="k"))


def test_a_write_that_fails_at_any_statement_changes_nothing(database):
    def fail_once(*_):
        if next(statements) == doomed:
            raise OSError("the disk is full")

    def create(database):
        catalogue.create_study(database, Create(**definition(name="s", request_id="k")))

    event.listen(Engine, "before_cursor_execute", fail_once)
    try:
        for write in (create, ask_two, tell_two):
            before = rows(database)
            for doomed in count():  # noqa: B007
                statements = count()
                try:
                    write(database)
                    break
                except OSError:
                    assert rows(database) == before
            assert doomed > 4
            assert rows(database) != before
    finally:
        event.remove(Engine, "before_cursor_execute", fail_once)


def test_servers_that_start_together_migrate_once(tmp_path):
    servers = [ServerProcess(tmp_path / "asktell.db") for _ in range(3)]
    try:
        at_once(*(server.start for server in servers))
        assert all(server.port for server in servers)
    finally:
        for server in servers:
            server.kill()


def test_a_database_from_a_newer_release_is_refused_untouched(database):
    database.close()
    with closing(sqlite3.connect(database.path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = database.path.read_bytes()
    with pytest.raises(Unavailable, match="newer asktell"):
        Database(f"sqlite:///{database.path}")
    assert database.path.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (path := tmp_path / "results.csv").write_text("a,b\n" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        Database(f"sqlite:///{path}")
    assert path.read_text() == "a,b\n" * 100


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("asktell.db", "not a URL"),
        ("sqlite://", "plain file"),
        ("sqlite:///:memory:", "plain file"),
        ("sqlite:////no/such/folder/asktell.db", "does not exist"),
        ("mysql://user:secret@localhost/db", "not supported"),
    ],
)
def test_an_unusable_url_is_refused(url, words):
    with pytest.raises(Unavailable, match=words) as refusal:
        Database(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs", "lustre"])
def test_a_network_file_system_is_refused(tmp_path, monkeypatch, kind):
    (tmp_path / "scratch").mkdir()
    table = [(tmp_path.anchor, "ext4"), (tmp_path, "autofs"), (tmp_path, kind), (tmp_path / "scratch", "xfs")]
    mounts = [SimpleNamespace(mountpoint=str(point), fstype=fstype, opts="rw") for point, fstype in table]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(Unavailable, match="network file system"):
        Database(f"sqlite:///{tmp_path / 'asktell.db'}")
    Database(f"sqlite:///{tmp_path / 'scratch' / 'asktell.db'}").close()
