"""Who may call the server."""

import socket
import time

import pytest

import asktell
from asktell_server.process import ServerProcess
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.database import Database
from asktell_server.studies.tokens import create_token
from helpers import Api, command, definition, eventually, ok, refused, rows

ON_BOTH_DATABASES = True
NEEDS = {
    ("get", "/metrics"): "reader",
    ("get", "/methods"): "reader",
    ("get", "/studies"): "reader",
    ("get", "/studies/{name}"): "reader",
    ("get", "/studies/{name}/trials"): "reader",
    ("get", "/studies/{name}/best"): "reader",
    ("post", "/studies/{name}/predict"): "reader",
    ("get", "/studies/{name}/progress"): "reader",
    ("get", "/studies/{name}/curves"): "reader",
    ("get", "/studies/{name}/slices"): "reader",
    ("get", "/studies/{name}/contour"): "reader",
    ("get", "/studies/{name}/diagnostics"): "reader",
    ("post", "/studies"): "worker",
    ("post", "/studies/{name}/ask"): "worker",
    ("post", "/studies/{name}/tell"): "worker",
    ("post", "/studies/{name}/trials/{trial}/heartbeat"): "worker",
    ("post", "/studies/{name}/trials/{trial}/report"): "worker",
    ("get", "/studies/{name}/trials/{trial}/reports"): "reader",
    ("post", "/studies/{name}/trials/{trial}/correct"): "admin",
    ("post", "/studies/{name}/update"): "admin",
    ("post", "/studies/{name}/import"): "admin",
    ("delete", "/studies/{name}"): "admin",
}


@pytest.fixture(scope="module")
def caller(new_database, kind):
    """Makes a client with a new token, of a server that needs one."""
    with ServerProcess(new_database(kind)) as server, Database(server.database) as database:
        create_token(database, Grant(Role.admin), None)
        eventually(lambda: Api(server.url).get("/studies").status_code == 401)
        yield lambda role, study=None: Api(
            server.url, role and create_token(database, Grant(Role(role), study), None)
        )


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


def test_an_open_server_refuses_a_proxy_that_adds_no_header(server):
    with socket.create_connection(("127.0.0.1", server.port)) as proxy, proxy.makefile("rb") as reply:
        proxy.sendall(f"GET /studies HTTP/1.0\r\nHost: 127.0.0.1:{server.port}\r\n\r\n".encode())
        assert reply.readline().split()[1] == b"403"


def test_an_open_server_answers_its_own_pages(api, server):
    ok(api.get("/studies", headers={"Origin": server.url}))
    ok(api.get("/studies", headers={"Host": "localhost:8000"}))


@pytest.mark.parametrize("role", [None, *Role])
def test_each_route_needs_its_role(caller, role):
    paths = ok(caller("admin").get("/openapi.json"))["paths"]
    assert {(method, path) for path in paths for method in paths[path]} == {*NEEDS, ("get", "/health")}
    ranks, api = [None, "reader", "worker", "admin"], caller(role)
    for (method, path), needed in NEEDS.items():
        status = api.request(method, path.format(name="absent", trial=1)).status_code
        allowed = ranks.index(role) >= ranks.index(needed)
        assert status in ((200, 404, 422) if allowed else (403,) if role else (401,)), (method, path)
    ok(api.get("/health"))
    assert api.get("/docs").status_code == (200 if role else 401)


def test_a_token_for_one_study_reaches_no_other(caller):
    other, api = caller("admin").create(), caller("admin", "mine 50%")
    api.create(name="mine 50%").ask()
    assert [study["name"] for study in ok(api.get("/studies"))["studies"]] == ["mine 50%"]
    refused(api.get("/metrics"), 403, "mine 50%")
    refused(api.post("/studies", json=definition()), 403, "mine 50%")
    for method, path in NEEDS:
        for name in (other.name, "absent") if "{name}" in path else ():
            refused(api.request(method, path.format(name=name, trial=1)), 403, "mine 50%")


def test_where_a_token_goes(caller):
    reader, nobody = caller("reader"), caller(None)
    token = reader.headers["Authorization"].split()[1]
    ok(nobody.get("/studies", auth=("anyone", token)))
    ok(reader.get("/studies", headers={"Host": "lab.example", "X-Forwarded-For": "127.0.0.1"}))
    refused(reader.get("/studies", headers={"Origin": "http://other.example"}), 403, "Origin")
    refused(nobody.get("/studies", params={"token": token}), 401)
    for wrong in ("", "Bearer", "Bearer wrong", "Basic !", token, b"Bearer \xff", b"Basic \xff"):
        refused(nobody.get("/studies", headers={"Authorization": wrong}), 401, "token")
    with pytest.raises(asktell.Denied, match="ASKTELL_TOKEN"):
        asktell.Client(str(nobody.base_url)).studies()


@pytest.mark.quickly_on("sqlite")
def test_tokens_from_the_command_line_take_effect_and_the_server_never_reopens(own_server):
    def token(*arguments):
        return command("token", *arguments, "--database", own_server.database)

    [secret] = token("create", "--role=worker", "--study=s", "--label=[red]rig").stdout.splitlines()
    with Api(own_server.url) as nobody, Api(own_server.url, secret) as worker:
        time.sleep(1)
        refused(nobody.get("/studies"), 401)
        ok(worker.get("/studies"))
        assert token("list").stdout.splitlines()[1].split()[:4] == ["1", "worker", '"s"', "[red]rig"]
        assert "no token 2" in token("revoke", 2).stderr
        assert token("revoke", 1).returncode == 0
        time.sleep(1)
        refused(worker.get("/studies"), 401, "revoked")
        refused(nobody.get("/studies"), 401)
    with Database(own_server.database) as database:
        assert secret[-20:] not in str(rows(database))


def test_a_token_in_the_url_works_and_is_never_shown(caller, caplog):
    api = caller("reader", "absent")
    token = api.headers["authorization"].removeprefix("Bearer ")
    with caplog.at_level("INFO"):
        assert asktell.Client(f"http://me:{token}@127.0.0.1:{api.base_url.port}", "").studies() == []
    with pytest.raises(ValueError, match="write it like") as refusal:
        asktell.Client(f"me:{token}@127.0.0.1:{api.base_url.port}")
    assert "/studies" in caplog.text
    assert token not in caplog.text + str(refusal.value)
