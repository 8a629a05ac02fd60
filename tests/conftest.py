import os
import signal

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: test processes share the cores

from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings

import asktell
from asktell_server.process import ServerProcess
from asktell_server.storage.database import Database
from helpers import LONG, Api
from postgres import INITDB, Postgres

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    """Tests run on SQLite. Those of a module that sets ON_BOTH_DATABASES run on PostgreSQL too."""
    if getattr(metafunc.module, "ON_BOTH_DATABASES", False) and "kind" in metafunc.fixturenames:
        quick = metafunc.definition.get_closest_marker("quickly_on")
        metafunc.parametrize(
            "kind",
            quick.args if quick and not LONG else ["sqlite", "postgres"],
            indirect=True,
            scope="module",
        )


@pytest.fixture(scope="module")
def kind(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="session")
def postgres():
    if not INITDB:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's initdb is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def new_database(request, tmp_path_factory):
    """Makes an empty database of a kind, and returns its URL."""

    def make(kind):
        if kind == "postgres":
            return request.getfixturevalue("postgres").new_database()
        return f"sqlite:///{tmp_path_factory.mktemp('database') / 'asktell.db'}"

    return make


@pytest.fixture
def url(new_database, kind):
    return new_database(kind)


@pytest.fixture
def database(url):
    with Database(url) as opened:
        opened.migrate()
        yield opened


@pytest.fixture(scope="session")
def shared_server(new_database):
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(ServerProcess(new_database(kind))))


@pytest.fixture(scope="module")
def server(shared_server, kind):
    return shared_server(kind)


@pytest.fixture
def own_server(url):
    """A server that a test may kill."""
    with ServerProcess(url) as running:
        yield running


@pytest.fixture(scope="module")
def api(server):
    with Api(server.url) as http:
        yield http


@pytest.fixture
def client(server):
    with asktell.Client(server.url) as connected:
        yield connected
