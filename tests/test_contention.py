"""Many workers, several servers, and crashes."""

import sqlite3
import threading
from contextlib import closing
from functools import partial

import anyio
import pytest

from asktell_server.process import ServerProcess
from asktell_server.spec.errors import NotFound
from asktell_server.spec.requests import Ask, Create, Tell
from asktell_server.storage.database import Database
from asktell_server.studies import catalogue, telling, turn
from asktell_server.studies.service import Service
from helpers import Api, Study, at_once, bowl, categorical, definition, ok, real


def work_until_done(study):
    handled = []
    while trials := study.ask():
        handled.append(study.tell(trial=trials[0]["id"], value=bowl(trials[0]["params"])))
    return handled


def test_workers_that_start_together_make_one_study(api):
    replies = at_once(*[partial(api.post, "/studies", json=definition(seed=None))] * 32)
    assert sorted(reply.status_code for reply in replies) == [200] * 31 + [201]
    assert len({reply.json()["uid"] for reply in replies}) == 1


def test_workers_on_two_servers_spend_the_budget_exactly(own_server):
    with ServerProcess(own_server.database) as second, Api(own_server.url) as one, Api(second.url) as other:
        study = one.create(budget=120)
        views = [study, Study(other, study.name)] * 25
        handled = [
            trial for each in at_once(*(partial(work_until_done, view) for view in views)) for trial in each
        ]
        assert sorted(handled, key=lambda trial: trial["id"]) == study.trials()
    assert len({tuple(trial["params"].values()) for trial in handled}) == len(handled) == 120


def test_of_conflicting_tells_exactly_one_wins(api):
    study = api.create()
    for trial in study.ask(5):
        bodies = [{"value": 1}, {"value": 2}, {"value": 3}, {"state": "failed"}]
        replies = at_once(*(partial(study.post, "tell", trial=trial["id"], **body) for body in bodies))
        assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
        [winner] = [reply.json() for reply in replies if reply.is_success]
        assert winner["trials"][0] in study.trials()


def test_restarts_and_reads_change_no_suggestion(api, own_server):
    def untidy(params):
        return None if params["x"] > 0.8 else bowl(params)

    expected = api.create().run(untidy, 32)
    with Api(own_server.url) as http:
        study, settings = http.create(), []
        for count in (3, 6, 20):  # in the design, early in the search, and between two fits
            for _ in range(count):
                settings += study.run(untidy, 1)
                study.get("best")
            own_server.kill()
            own_server.start()
        assert settings + study.run(untidy, 3) == expected


def test_pending_trials_and_stored_replies_outlive_a_crash(own_server):
    with Api(own_server.url) as http:
        study = http.create()
        first = ok(study.post("ask", count=2, request_id="k"))
        own_server.kill()
        own_server.start()
        assert ok(study.post("ask", count=2, request_id="k")) == first
        assert study.tell(trial=2, value=1)["params"] == first["trials"][1]["params"]


def edit(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)


@pytest.fixture
def service(tmp_path):
    """The use cases in this process, with a study "s" of four settings."""
    database = Database(f"sqlite:///{tmp_path / 'asktell.db'}")
    catalogue.create_study(database, Create(**definition(categorical("c", list("abcd")), name="s", budget=3)))
    yield Service(database)
    database.close()


@pytest.fixture
def fits(monkeypatch):
    """Records every proposal, and runs `fits.meanwhile` once, between the first and its commit."""

    class Fits(list):
        meanwhile = None

    def observed(*arguments):
        record.append(propose(*arguments))
        if record.meanwhile and len(record) == 1:
            record.meanwhile()
        return record[-1]

    record, propose = Fits(), turn.propose
    monkeypatch.setattr(turn, "propose", observed)
    return record


def ask(service, count=1, name="s"):
    return anyio.run(service.asking.ask, name, Ask(count=count))


def test_queued_asks_share_a_fit(service, fits):
    async def sixteen():
        async with anyio.create_task_group() as group:
            for _ in range(16):
                group.start_soon(service.asking.ask, "wide", Ask())

    catalogue.create_study(service.database, Create(**definition(real(), name="wide")))
    anyio.run(sixteen)
    assert [len(proposal.choices) for proposal in fits] == [16]


def test_a_setting_told_during_a_fit_is_not_handed_out(service, fits):
    fits.meanwhile = lambda: telling.tell(
        service.database, "s", Tell(params=fits[0].choices[0].params, value=1)
    )
    [trial] = ask(service).trials
    assert trial.id == 2
    assert trial.params != fits[0].choices[0].params


def test_budget_spent_during_a_fit_is_not_spent_twice(service, fits):
    telling.tell(service.database, "s", Tell(trial=ask(service).trials[0].id, state="cancelled"))
    fits.clear()
    fits.meanwhile = lambda: telling.tell(service.database, "s", Tell(trial=1, value=1))
    assert len(ask(service, 3).trials) == 2


def test_a_study_deleted_during_a_fit_gets_no_trials(service, fits):
    fits.meanwhile = lambda: catalogue.delete_study(service.database, "s", None)
    with pytest.raises(NotFound):
        ask(service)


def test_a_lost_turn_commits_nothing_and_a_dead_servers_turn_runs_out(service, fits):
    stolen = "UPDATE studies SET turn_holder = 'dead', turn_ends = strftime('%s', 'now') + 1"
    fits.meanwhile = lambda: edit(service.database.path, stolen)
    assert [trial.id for trial in ask(service).trials] == [1]
    assert len(fits) == 2


def test_a_long_fit_keeps_its_turn(service, fits):
    def outlast_the_turn():
        threading.Event().wait(turn.TURN_SECONDS + 0.3)
        with service.database.write() as transaction:
            assert not transaction.claim_turn(transaction.study("s"), "rival", turn.TURN_SECONDS)

    fits.meanwhile = outlast_the_turn
    assert len(ask(service).trials) == len(fits) == 1


def test_a_fit_that_fails_gives_up_its_turn(service, fits):
    fits.meanwhile = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        ask(service)
    with service.database.read() as transaction:
        assert (transaction.study("s").turn_holder, transaction.study("s").trial_count) == (None, 0)


@pytest.mark.parametrize(
    "state",
    [
        "not JSON",
        '{"version": 99}',
        '{"fits": {"loss": {"theta": [1], "shape": "rbf", "outliers": [], "results": 8}}}',
    ],
)
def test_an_unreadable_state_is_rebuilt(service, state):
    catalogue.create_study(service.database, Create(**definition(name="wide")))
    results = [{"trial": trial.id, "value": bowl(trial.params)} for trial in ask(service, 8, "wide").trials]
    telling.tell(service.database, "wide", Tell(results=results))
    edit(service.database.path, f"UPDATE studies SET engine_state = '{state}'")
    assert ask(service, 1, "wide").trials[0].proposed_by == "gp"
