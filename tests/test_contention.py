"""Many workers, several servers, and crashes."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import pytest

from asktell_server.process import ServerProcess
from asktell_server.storage.database import Database
from helpers import LONG, Api, Study, at_once, bowl, definition, ok

ON_BOTH_DATABASES = True
ORIGIN = {"x": 0, "y": 0}


def work_until_done(study):
    handled = []
    while trials := study.ask():
        handled.append(study.tell(trial=trials[0]["id"], value=bowl(trials[0]["params"])))
    return handled


def test_workers_that_start_together_make_one_study(api):
    replies = at_once(*[partial(api.post, "/studies", json=definition(seed=None))] * 32)
    assert sorted(reply.status_code for reply in replies) == [200] * 31 + [201]
    assert len({reply.json()["uid"] for reply in replies}) == 1


@pytest.mark.quickly_on("postgres")
def test_workers_on_two_servers_spend_the_budget_exactly(own_server):
    budget = 500 if LONG else 120
    with ServerProcess(own_server.database) as second, Api(own_server.url) as one, Api(second.url) as other:
        study = one.create(budget=budget)
        views = [study, Study(other, study.name)] * 32
        handled = at_once(*(partial(work_until_done, view) for view in views))
        trials = sorted(chain.from_iterable(handled), key=lambda trial: trial["id"])
        assert trials == study.trials()
    assert len({tuple(trial["params"].values()) for trial in trials}) == len(trials) == budget


def test_each_of_simultaneous_tells_stands_or_falls_alone(api):
    study = api.create()
    good = [{"trial": trial["id"], "value": 1} for trial in study.ask(6)] + [
        {"params": ORIGIN, "value": 2}
    ] * 6
    bad = [{"results": [{"params": ORIGIN, "value": 3}, {"trial": 99, "value": 3}]}] * 6
    replies = at_once(*(partial(study.post, "tell", **body) for body in good + bad))
    assert [reply.status_code for reply in replies] == [200] * 12 + [404] * 6
    told = [reply.json()["trials"][0] for reply in replies[:12]]
    assert sorted(told, key=lambda trial: trial["id"]) == study.trials()


@pytest.mark.quickly_on("sqlite")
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


@pytest.mark.quickly_on("postgres")
def test_pending_trials_and_stored_replies_outlive_a_crash(own_server):
    with Api(own_server.url) as http:
        study = http.create()
        first = ok(study.post("ask", count=2, request_id="k"))
        own_server.kill()
        own_server.start()
        assert ok(study.post("ask", count=2, request_id="k")) == first
        assert study.tell(trial=2, value=1)["params"] == first["trials"][1]["params"]


def test_requests_that_wait_for_one_study_hold_up_no_other(postgres):
    with (
        ServerProcess(postgres.new_database()) as server,
        Api(server.url) as api,
        ThreadPoolExecutor(60) as pool,
    ):
        locked, other = api.create(name="locked"), api.create()
        with Database(server.database) as database, database.write() as transaction:
            transaction.study("locked")
            calls = [
                partial(api.post, "/studies", json=definition(name="locked")),
                partial(locked.post, "ask"),
            ]
            waiting = [pool.submit(call) for call in calls * 30]
            other.run(bowl, 5)
            ok(api.get("/health"))
            assert not any(each.done() for each in waiting)
        assert {each.result().status_code for each in waiting} == {200}
