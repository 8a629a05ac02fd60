import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: test processes share the cores

import pytest
from hypothesis import settings

import asktell
from asktell_server.process import ServerProcess
from helpers import Api

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("server") / "asktell.db") as running:
        yield running


@pytest.fixture
def own_server(tmp_path):
    """A server that a test may kill."""
    with ServerProcess(tmp_path / "asktell.db") as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with Api(server.url) as http:
        yield http


@pytest.fixture
def client(server):
    with asktell.Client(server.url) as connected:
        yield connected
