"""Crashes, lost replies, failing statements and races. ASKTELL_LONG_TESTS=1 runs the long forms."""

import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count

import pytest
from sqlalchemy import Engine, event

from asktell_server.process import ServerProcess
from asktell_server.spec.requests import Correct, Heartbeat
from asktell_server.spec.roles import Grant, Role
from asktell_server.studies import backups, catalogue, leases, telling, tokens
from direct import ask, create, report, tell
from helpers import LONG, Api, definition, edit, rows
from load import Fleet
from postgres import Postgres
from proxy import LossyProxy
from racer import race
from training import epochs

ON_BOTH_DATABASES = True


def test_a_server_killed_under_load_loses_and_doubles_nothing(own_server):
    rng = random.Random(0)
    with Fleet(own_server.url, 32 if LONG else 8) as fleet:
        for _ in range(200 if LONG else 2):
            fleet.wait_for(4)
            time.sleep(rng.uniform(0, 0.5))
            own_server.kill()
            own_server.start()
    fleet.check()


@pytest.mark.usefixtures("postgres")
def test_postgres_crashing_under_load_loses_and_doubles_nothing():
    rng = random.Random(0)
    with Postgres() as postgres, ServerProcess(postgres.new_database()) as server, Api(server.url) as api:
        with Fleet(server.url, 32 if LONG else 8) as fleet:
            for _ in range(25 if LONG else 2):
                fleet.wait_for(20)
                time.sleep(rng.uniform(0, 0.5))
                postgres.crash()
                time.sleep(0.6)
                assert api.get("/health").status_code == 503
                postgres.start()
        fleet.check()


def test_lost_replies_double_nothing(server):
    with LossyProxy(server.port, share=0.3) as proxy:
        with Fleet(proxy.url, 6) as fleet:
            fleet.wait_for(2000 if LONG else 60)
        fleet.check()
    assert proxy.lost > 20


def every_write(database, folder):
    def expire():
        leases.Watch(database)._settle("s", False, time.time())

    results = [{"trial": 1, "value": 1}, {"params": {"x": 0, "y": 0}, "value": 2}]
    yield lambda: create(database, request_id="k", fidelity=epochs())
    yield lambda: ask(database, 2, request_id="k", lease_seconds=100)
    yield lambda: tell(database, results=results, request_id="k")
    yield lambda: telling.correct(database, "s", 1, Correct(value=3, request_id="k"))
    yield lambda: leases.heartbeat(database, "s", [leases.HeartbeatTicket("heartbeat", 2, Heartbeat())])
    yield lambda: report(database, 2, fidelity=1, value=5, request_id="k")
    edit(database, "UPDATE trials SET lease_ends = 0 WHERE id = 2")
    yield expire
    yield lambda: ask(database)
    yield lambda: tokens.create_token(database, Grant(Role.reader), None)
    yield lambda: tokens.revoke_token(database, tokens.list_tokens(database)[0].id)
    backups.back_up(database, folder / "backup.db", [])
    yield lambda: catalogue.delete_study(database, "s", None)
    yield lambda: backups.restore(database, folder / "backup.db", [])


def test_a_write_that_fails_at_any_statement_changes_nothing(database, tmp_path):
    def fail_once(connection, *_):
        if connection.engine in (database._writer, database._reader) and next(statements) == doomed:
            raise OSError("the disk is full")

    doomed, statements = None, count()
    event.listen(Engine, "before_cursor_execute", fail_once)
    try:
        for write in every_write(database, tmp_path):
            before = rows(database)
            for attempt in count():
                doomed, statements = attempt, count()
                try:
                    write()
                    break
                except OSError:
                    assert rows(database) == before
            doomed = None
            assert attempt >= 2
            assert rows(database) != before
    finally:
        event.remove(Engine, "before_cursor_execute", fail_once)


def test_of_conflicting_requests_across_processes_exactly_one_wins(server, api):
    rounds, study = 200 if LONG else 12, api.create()
    study.ask(rounds)
    tells = [{"value": 1}, {"value": 2}, {"value": 3}, {"state": "failed"}]
    requests = [
        [(f"{study.path}/tell", {"trial": n + 1, **body}) for n in range(rounds)]
        + [("/studies", definition(name=f"{study.name}-{n}", budget=racer + 1)) for n in range(rounds)]
        for racer, body in enumerate(tells)
    ]
    spawn = multiprocessing.get_context("spawn")
    with (
        ServerProcess(server.database) as other,
        spawn.Manager() as manager,
        ProcessPoolExecutor(4, spawn) as pool,
    ):
        statuses = pool.map(race, [server.url, other.url] * 2, [manager.Barrier(4)] * 4, requests)
        by_round = list(zip(*statuses, strict=True))
    assert [sorted(each) for each in by_round] == [[200, 409, 409, 409]] * rounds + [
        [201, 409, 409, 409]
    ] * rounds
    for trial, each in zip(study.trials(), by_round, strict=False):
        assert (trial["values"].get("loss"), trial["history"]) == (tells[each.index(200)].get("value"), [])
