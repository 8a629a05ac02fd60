"""Backups, and moving a study."""

import os
import time

import pytest

from asktell_server.process import ServerProcess
from asktell_server.spec.errors import Conflict, NotFound
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage import sqlite
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.studies import backups, catalogue, tokens
from direct import LocalEngines, ask, create, tell, trials
from helpers import Api, Study, bowl, command, edit, ok, rows
from load import Fleet

ON_BOTH_DATABASES = True


@pytest.mark.quickly_on("sqlite")
def test_a_backup_under_load_holds_all_that_was_acknowledged_before(server, tmp_path):
    with Fleet(server.url, 4) as fleet:
        fleet.wait_for(20)
        before = [trial for trial in fleet.acknowledged if trial.study_uid == fleet.studies[0].uid]
        ended = command("backup", tmp_path / "backup.db", "--database", server.database)
    assert ended.returncode == 0, ended.stderr
    assert "s3cret" not in ended.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["backup.db"]
    assert os.name == "nt" or (tmp_path / "backup.db").stat().st_mode & 0o777 == 0o600
    with Database(tmp_path / "backup.db") as backup:
        stored = trials(backup, fleet.studies[0].name)
        assert len(stored) == ask(backup, name=fleet.studies[0].name).trials[0].id - 1
    assert all(stored[trial.id - 1].values == trial.values for trial in before)


@pytest.mark.quickly_on("postgres")
def test_a_moved_study_is_the_same_and_goes_on_as_it_would_have(server, api, tmp_path):
    with ServerProcess(tmp_path / "laptop.db") as laptop, Api(laptop.url) as old:
        study, _ = old.create(budget=30), old.create(name="left behind")
        study.run(bowl, 9)
        ok(study.post("trials/2/correct", value=1e22, reason="typo"))
        pending = ok(study.post("ask", count=2, request_id="k", lease_seconds=1000))
        ended = command(
            "restore", tmp_path / "laptop.db", "--study", study.name, "--database", server.database
        )
        assert ended.returncode == 0, ended.stderr
        moved = Study(api, study.name)
        assert (moved.get(), moved.trials()) == (study.get(), study.trials())
        assert ok(moved.post("ask", count=2, request_id="k", lease_seconds=1000)) == pending
        assert moved.run(bowl, 3) == study.run(bowl, 3)
    assert api.get("/studies/left behind").status_code == 404


def test_an_older_copy_of_a_study_is_not_mistaken_for_the_cached_one(database, tmp_path):
    create(database, budget=3)
    engines = LocalEngines(database)
    ask(database, 1, engines)
    backups.back_up(database, tmp_path / "backup.db", [])
    ask(database, 2, engines)
    assert ask(database, 1, engines).status == "done"
    catalogue.delete_study(database, "s", None)
    backups.restore(database, tmp_path / "backup.db", [])
    tell(database, trial=1, value=1)
    assert ask(database, 1, engines).status == "ok"


def test_a_whole_restore_brings_the_tokens_and_gives_leases_a_new_term(database, tmp_path):
    with Database(tmp_path / "old.db") as old:
        old.migrate()
        create(old)
        ask(old, lease_seconds=1000)
        edit(old, "UPDATE trials SET lease_ends = 0")
        tokens.create_token(old, Grant(Role.reader, "s"), "rig")
        backups.restore(database, tmp_path / "old.db", [])
        assert rows(database)["tokens"] == rows(old)["tokens"]
    assert rows(database)["trials"][0]["lease_ends"] > time.time() + 900


def test_tokens_join_those_of_another_database_only_by_choice(database, tmp_path):
    tokens.create_token(database, Grant(Role.admin), "own")
    with Database(tmp_path / "old.db") as old:
        old.migrate()
        for name in "abc":
            create(old, name=name)
            tokens.create_token(old, Grant(Role.worker, name), name)
    with pytest.raises(Conflict, match="--no-tokens"):
        backups.restore(database, tmp_path / "old.db", [])
    backups.restore(database, tmp_path / "old.db", ["a"], tokens=False)
    backups.restore(database, tmp_path / "old.db", ["b"], tokens=True)
    assert [token.label for token in tokens.list_tokens(database)] == ["own", "b"]


def test_nothing_is_overwritten_or_half_restored(database, tmp_path):
    path = tmp_path / "backup.db"
    create(database, name="a")
    create(database, name="b")
    backups.back_up(database, path, [])
    catalogue.delete_study(database, "a", None)
    before = rows(database), path.read_bytes()
    with pytest.raises(Conflict, match="exists"):
        backups.back_up(database, path, [])
    with pytest.raises(Conflict, match='"b" is in the database already'):
        backups.restore(database, path, [])
    with pytest.raises(NotFound, match='"c"'):
        backups.restore(database, path, ["a", "c"])
    for name, content in {"empty": b"", "text": b"a,b\n" * 99, "cut": before[1][:9000]}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(Unavailable, match="cannot be read"):
            backups.restore(database, tmp_path / name, [])
    assert (rows(database), path.read_bytes()) == before


def test_a_file_that_appears_during_a_backup_is_not_replaced(tmp_path):
    (tmp_path / "finished.db").touch()
    (path := tmp_path / "backup.db").write_text("another backup")
    with pytest.raises(FileExistsError):
        sqlite.publish(tmp_path / "finished.db", path)
    assert path.read_text() == "another backup"


def test_a_mistyped_database_gives_no_empty_backup(url, tmp_path):
    ended = command("backup", tmp_path / "backup.db", "--database", url)
    assert (ended.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "--database" in ended.stderr
