"""The serve command, and who may call the server."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

import asktell
from helpers import Api, ok, refused

SERVE = [sys.executable, "-m", "asktell", "serve"]


@contextmanager
def serving(folder, **environment):
    """Yields what the server prints at start."""
    environment = os.environ | {"ASKTELL_PORT": "0"} | environment
    with subprocess.Popen(SERVE, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "".join(process.stdout.readline() for _ in range(3))
        finally:
            process.terminate()


def local_url(banner):
    return "http://127.0.0.1:" + re.search(r"Address: .*:(\d+)", banner)[1]


def test_serve_says_where_it_is_and_leaves_one_file(tmp_path):
    with serving(tmp_path, WEB_CONCURRENCY="4") as banner, Api(local_url(banner)) as api:
        assert ok(api.get("/health")) == {"status": "ok"}
        api.create().ask()
    assert str(tmp_path.resolve() / "asktell.db") in banner
    assert "open" in banner
    assert [path.name for path in tmp_path.iterdir()] == ["asktell.db"]


def test_a_port_in_use_is_one_line_of_error(server, tmp_path):
    ended = subprocess.run([*SERVE, f"--port={server.port}"], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1
    assert re.fullmatch(rf"asktell cannot start: .*{server.port}.*\n", ended.stderr)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "[broken"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
)
def test_an_open_server_refuses_other_sites_and_proxies(api, headers):
    refused(api.get("/studies", headers=headers), 403)


def test_an_open_server_answers_its_own_pages(api, server):
    ok(api.get("/studies", headers={"Origin": server.url}))
    ok(api.get("/studies", headers={"Host": "localhost:8000"}))


def test_a_public_address_needs_the_token_that_the_server_writes(tmp_path):
    token_file = tmp_path.resolve() / "asktell.token"
    with serving(tmp_path, ASKTELL_HOST="0.0.0.0") as banner, Api(local_url(banner)) as api:
        token = token_file.read_text().strip()
        assert str(token_file) in banner
        assert token not in banner
        assert os.name == "nt" or token_file.stat().st_mode & 0o777 == 0o600
        ok(api.get("/health"))
        ok(api.get("/studies", auth=("anyone", token)))
        for wrong in ("", "Bearer", "Bearer wrong", "Basic !", token):
            refused(api.get("/studies", headers={"Authorization": wrong}), 401, "token")
        with pytest.raises(asktell.Denied, match="ASKTELL_TOKEN"):
            asktell.Client(local_url(banner)).studies()
    with serving(tmp_path, ASKTELL_HOST="0.0.0.0") as banner:
        assert asktell.Client(local_url(banner), token).studies() == []
