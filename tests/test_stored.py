"""What each schema stored opens whole. `record_stored.py` makes the files."""

import json

import pytest
from alembic import command as alembic
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, select

from asktell_server.engine.state import State
from asktell_server.process import ServerProcess
from asktell_server.storage.database import Database
from asktell_server.storage.migrate import configuration
from helpers import ROOT, Api, Study

ON_BOTH_DATABASES = True
STORED = sorted((ROOT / "tests/stored").glob("*.json"))


def holds(now, was):
    """A later release may add fields, at any depth."""
    if isinstance(was, dict):
        return all(name in now and holds(now[name], value) for name, value in was.items())
    if isinstance(was, list):
        return len(now) == len(was) and all(map(holds, now, was, strict=True))
    return (type(now), now) == (type(was), was)


def test_every_schema_has_its_file():
    scripts = ScriptDirectory.from_config(configuration(None)).walk_revisions()
    assert {script.revision for script in scripts} == {path.stem for path in STORED}


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_what_each_schema_stored_opens_whole(url, stored):
    record = json.loads(stored.read_text(encoding="utf-8"))
    with Database(url) as database:
        with database.backend.migrating() as connection:
            alembic.upgrade(configuration(connection), stored.stem)
            for statement in record["statements"]:
                connection.exec_driver_sql(statement)
            (schema := MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
            before = {table: connection.execute(select(table)).all() for table in schema.sorted_tables}
        assert all(before.values())
        database.migrate()
        with database.read() as transaction:
            assert {table: transaction.connection.execute(select(table)).all() for table in before} == before
            for study in transaction.studies():
                assert len(list(transaction.earlier_definitions(study))) == study.definition_version - 1
                if study.engine_state:  # one that cannot be read would be fitted again in silence
                    state = State.model_validate_json(study.engine_state)
                    assert holds(state.model_dump(mode="json"), json.loads(study.engine_state))
    with ServerProcess(url) as server, Api(server.url, record["token"]) as api:
        for exchange in record["exchanges"]:
            response = api.request(**exchange["request"])
            assert response.status_code == exchange["status"], (exchange["request"], response.text)
            assert response.is_error or holds(response.json(), exchange["reply"]), exchange["request"]
        assert [trial["proposed_by"] for trial in Study(api, "coating").ask(2)] == ["reissue", "gp"]
        for name in ("network", "glaze", "espresso", "region"):
            assert Study(api, name).ask()
