"""The serve command: starting, logs, metrics and stopping."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import asktell
from asktell_server.process import ServerProcess
from asktell_server.storage.database import Database
from helpers import Api, at_once, bowl, command, edit, eventually, ok, real, refused, rows

SERVE = [sys.executable, "-m", "asktell", "serve"]


@contextmanager
def serving(folder, log=None, **environment):
    """Yields what the server prints at start."""
    environment = os.environ | {"ASKTELL_PORT": "0"} | environment
    with subprocess.Popen(
        SERVE, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
    ) as process:
        try:
            yield "".join(process.stdout.readline() for _ in range(3))
        finally:
            process.terminate()


def local_url(banner):
    return "http://127.0.0.1:" + re.search(r"Address: .*:(\d+)", banner)[1]


def metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_serve_says_where_it_is_and_leaves_the_data_in_one_file(tmp_path):
    with serving(tmp_path, WEB_CONCURRENCY="4") as banner, Api(local_url(banner)) as api:
        assert ok(api.get("/health")) == {"status": "ok"}
        api.create().ask()
    assert str(tmp_path.resolve() / "asktell.db") in banner
    assert "open" in banner
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_size] == ["asktell.db"]


def test_what_keeps_it_from_starting_is_one_line_of_error(server, tmp_path):
    for options, words in (
        ([f"--port={server.port}"], server.port),
        (["--port=0", "--workers=2"], "PostgreSQL"),
    ):
        ended = command("serve", *options, cwd=tmp_path)
        assert ended.returncode == 1
        assert re.fullmatch(rf"asktell cannot start: .*{words}.*\n", ended.stderr)


def test_a_public_address_needs_the_token_that_the_server_writes(tmp_path):
    (tmp_path / "asktell.token").write_text("of another database")
    token_file = tmp_path.resolve() / "asktell-2.token"
    with serving(tmp_path, ASKTELL_HOST="0.0.0.0") as banner, Api(local_url(banner)) as api:
        token = token_file.read_text().strip()
        assert str(token_file) in banner
        assert token not in banner
        assert os.name == "nt" or token_file.stat().st_mode & 0o777 == 0o600
        refused(api.get("/studies"), 401)
    with serving(tmp_path, ASKTELL_HOST="0.0.0.0") as banner:
        assert asktell.Client(local_url(banner), token).studies() == []
    with serving(tmp_path, ASKTELL_HOST="0.0.0.0") as banner, Api(local_url(banner)) as api:
        with Database(tmp_path / "asktell.db") as database:
            edit(database, "DELETE FROM tokens")
        refused(api.get("/studies"), 401)
    assert len(list(tmp_path.glob("*.token"))) == 2


def test_requests_are_logged_without_secrets(tmp_path, postgres):
    settings = {"ASKTELL_HOST": "0.0.0.0", "ASKTELL_DATABASE": postgres.new_database()}
    with (tmp_path / "log").open("w") as log, serving(tmp_path, log, **settings) as banner:
        token = (tmp_path / "asktell.token").read_text().strip()
        with Api(local_url(banner), token) as api:
            api.create(name="s").ask()
            api.get("/studies/line%0Abreak", params={"token": token})
    lines = (tmp_path / "log").read_text().splitlines()
    assert [line.split()[4:7] for line in lines] == [
        ["POST", "/studies", "201"],
        ["POST", "/studies/s/ask", "200"],
        ["GET", "/studies/line%0Abreak", "422"],
    ]
    assert f"asktell:***@127.0.0.1:{postgres.port}" in banner
    assert not re.search(f"{token}|s3cret", banner + "".join(lines))


def test_metrics_count_requests_and_trials(own_server):
    with Api(own_server.url) as api:
        study = api.create()
        study.run(bowl, 2)
        api.get("/no/such/route")
        found = metrics(api)
    assert found["asktell_requests_total", "tell", "200"] == found["asktell_trials", "completed"] == 2
    assert found["asktell_request_seconds_count", "ask"] == 2
    assert found["asktell_requests_total", "none", "404"] == 1


def test_workers_share_a_port_and_their_metrics_and_die_with_their_parent(postgres):
    with ServerProcess(postgres.new_database(), "--workers=2") as server, Api(server.url) as api:
        study = api.create()
        assert sorted(trial["id"] for [trial] in at_once(*[study.ask] * 24)) == list(range(1, 25))
        eventually(lambda: metrics(api)["asktell_requests_total", "ask", "200"] == 24)
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.kill()
        eventually(lambda: all(map(has_ended, children)))


@pytest.mark.skipif(os.name == "nt", reason="signals a process group")
def test_sigterm_lets_an_ask_finish(own_server, database):
    with Api(own_server.url) as api, ThreadPoolExecutor() as pool:
        study = api.create(*(real(name) for name in ["x", "y", *"abcdefgh"]))
        study.run(bowl, 6)
        asked = pool.submit(study.ask, 1536)
        eventually(lambda: rows(database)["studies"][0]["turn_holder"] or asked.done())
        os.killpg(own_server.process.pid, signal.SIGTERM)
        assert len(asked.result()) == 1536
    assert own_server.process.wait(60) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory map")
def test_the_servers_own_process_loads_no_numpy(api, server):
    study = api.create()
    study.run(bowl, 1, batch=4)
    study.get("best"), study.get("slices"), api.get(f"/dashboard/{study.name}/panels/card").raise_for_status()
    assert not [
        each.path for each in psutil.Process(server.process.pid).memory_maps() if "numpy" in each.path
    ]
