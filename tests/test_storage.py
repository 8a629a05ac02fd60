"""The database, and the places where it refuses to live."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from asktell_server.process import ServerProcess
from asktell_server.storage import backend
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.tables import schema
from asktell_server.studies import catalogue
from direct import ask, create, report, tell, trials
from helpers import at_once, categorical, edit, rows
from postgres import PASSWORD

ON_BOTH_DATABASES = True


def test_the_migrations_build_the_schema(database):
    with database.backend.migrating() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema) == []


def test_commits_are_synced_to_disk(database, kind):
    expected = {
        "sqlite": {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2},
        "postgres": {"SHOW synchronous_commit": "on", "SHOW lock_timeout": "30s"},
    }[kind]
    with database.write() as transaction:
        assert {
            query: transaction.connection.exec_driver_sql(query).scalar() for query in expected
        } == expected


def test_no_other_writer_of_a_file_starts_before_a_commit_has_returned(tmp_path, monkeypatch):
    """A commit may end in a checkpoint, for which SQLite holds no lock against writers."""

    def commit_and_let_the_other_try(connection):
        connection.commit()
        with ThreadPoolExecutor() as pool:
            refusals.append(pool.submit(create, other, name="other").exception())

    refusals = []
    monkeypatch.setattr(backend, "LOCK_WAIT_SECONDS", 0.01)
    with Database(tmp_path / "shared.db") as one, Database(tmp_path / "shared.db") as other:
        one.migrate()
        monkeypatch.setattr(one._writer.dialect, "do_commit", commit_and_let_the_other_try)
        create(one)
        create(other, name="afterwards")
    assert list(map(str, refusals)) == ["the database is busy; try again"]


def test_a_reader_sees_one_moment(database):
    create(database)
    with database.read() as transaction:
        study = transaction.study("s")
        ask(database)
        assert transaction.counts(study) == {}


def test_what_is_stored_comes_back_the_same(database):
    create(database, categorical("c", ["nul\0", 1, True, 1e22]))
    metadata = {"z": 1e22, "a": [10**30, 1.0, -0.0, 5e-324], "\0": "🧪\0", "none": None}
    told = [
        tell(database, params={"c": value}, value=0.1 + 0.2, metadata=metadata, note="%s ? :x").trials[0]
        for value in ("nul\0", 1, True, 1e22)
    ]
    assert [trial.model_dump_json() for trial in trials(database)] == [
        each.model_dump_json() for each in told
    ]
    assert json.dumps(trials(database)[0].metadata) == json.dumps(metadata)


def test_deleting_a_study_leaves_nothing(database):
    create(database, request_id="k", fidelity={"name": "epochs", "low": 1, "high": 9})
    report(database, ask(database).trials[0].id, fidelity=1, value=1)
    assert [table for table, stored in rows(database).items() if not stored] == ["tokens"]
    catalogue.delete_study(database, "s", None)
    assert not any(rows(database).values())


@pytest.mark.quickly_on("postgres")
def test_servers_that_start_together_migrate_once(url):
    servers = [ServerProcess(url) for _ in range(3)]
    try:
        at_once(*(server.start for server in servers))
        assert all(server.port for server in servers)
    finally:
        for server in servers:
            server.kill()


def test_a_database_from_a_newer_release_is_refused_untouched(database):
    create(database)
    edit(database, "UPDATE alembic_version SET version_num = '9999'")
    before = rows(database), database.file and database.file.read_bytes()
    with pytest.raises(Unavailable, match="newer asktell"):
        Database(database.url).migrate()
    assert (rows(database), database.file and database.file.read_bytes()) == before


def test_a_database_that_cannot_hold_every_name_is_refused(postgres):
    with pytest.raises(Unavailable, match="LATIN1"):
        Database(postgres.new_database("ENCODING LATIN1 TEMPLATE template0")).migrate()


def test_a_password_is_never_shown(postgres):
    url = postgres.new_database()
    in_query = (
        f"postgresql://asktell@127.0.0.1:{postgres.port}/absent?password={PASSWORD.replace('%', '%25')}"
    )
    for wrong in (url + "x", url.replace("word", "wrong"), url.replace("s3cret", "a@s3cret"), in_query):
        with pytest.raises(Unavailable) as refusal:
            Database(wrong).migrate()
        assert "s3cret" not in str(refusal.value)


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (path := tmp_path / "results.csv").write_text("a,b\n" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        Database(path).migrate()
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


@pytest.mark.parametrize("system", ["nfs4", "cifs", "fuse.sshfs", "lustre"])
def test_a_network_file_system_is_refused(tmp_path, monkeypatch, system):
    (tmp_path / "scratch").mkdir()
    table = [
        (tmp_path.anchor, "ext4"),
        (tmp_path, "autofs"),
        (tmp_path, system),
        (tmp_path / "scratch", "xfs"),
    ]
    mounts = [SimpleNamespace(mountpoint=str(point), fstype=fstype, opts="rw") for point, fstype in table]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(Unavailable, match="network file system"):
        Database(f"sqlite:///{tmp_path / 'asktell.db'}")
    Database(f"sqlite:///{tmp_path / 'scratch' / '100% ours.db'}").migrate()
