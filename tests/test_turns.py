"""What may happen between the claim of a turn and its commit."""

import os
import time

import anyio
import pytest

from asktell_server.spec.errors import NotFound
from asktell_server.spec.requests import Ask
from asktell_server.storage.errors import Unavailable
from asktell_server.studies import catalogue, turn
from asktell_server.studies.engines import Engines
from asktell_server.studies.service import Service
from direct import LocalEngines, ask, create, tell
from helpers import bowl, categorical, edit, real, whole

ON_BOTH_DATABASES = True


@pytest.fixture
def four_settings(database):
    create(database, categorical("c", list("abcd")), budget=3)
    return database


def test_queued_asks_share_a_fit(database):
    async def sixteen():
        service = Service(database, engines, onlookers=None)
        async with anyio.create_task_group() as group:
            for _ in range(16):
                group.start_soon(service.ask, "s", Ask())

    engines = LocalEngines(database)
    create(database)
    anyio.run(sixteen)
    assert [len(plan.trials) for plan in engines.plans] == [16]


def test_a_setting_told_during_a_fit_is_not_handed_out(four_settings):
    engines = LocalEngines(
        four_settings, lambda plan, _: tell(four_settings, params=plan.trials[0].params, value=1)
    )
    [trial] = ask(four_settings, 1, engines).trials
    assert trial.id == 2
    assert trial.params != engines.plans[0].trials[0].params


def test_nor_is_one_that_was_told_in_another_context(database):
    create(database, whole("n", 1, 4), real("hours", context=True))
    engines = LocalEngines(
        database, lambda plan, _: tell(database, params=plan.trials[0].params | {"hours": 7}, value=1)
    )
    [trial] = ask(database, 1, engines).trials
    assert trial.params["n"] != engines.plans[0].trials[0].params["n"]


def test_budget_spent_during_a_fit_is_not_spent_twice(database):
    create(database, budget=3)
    tell(database, trial=ask(database).trials[0].id, state="cancelled")
    engines = LocalEngines(database, lambda *_: tell(database, trial=1, value=1))
    assert len(ask(database, 3, engines).trials) == 2


def test_a_study_deleted_during_a_fit_gets_no_trials(four_settings):
    engines = LocalEngines(four_settings, lambda *_: catalogue.delete_study(four_settings, "s", None))
    with pytest.raises(NotFound):
        ask(four_settings, 1, engines)


def test_a_lost_turn_commits_nothing_and_a_dead_servers_turn_runs_out(four_settings):
    stolen = f"UPDATE studies SET turn_holder = 'dead', turn_ends = {time.time() + 0.5}"
    engines = LocalEngines(four_settings, lambda *_: edit(four_settings, stolen))
    assert [trial.id for trial in ask(four_settings, 1, engines).trials] == [1]
    assert len(engines.plans) == 2


def test_a_long_fit_keeps_its_turn(four_settings):
    def outlast_the_turn(_, meanwhile):
        edit(four_settings, f"UPDATE studies SET turn_ends = {time.time() - 1}")
        meanwhile()
        with four_settings.write() as transaction:
            assert not transaction.claim_turn(transaction.study("s"), "rival", turn.TURN_SECONDS)

    engines = LocalEngines(four_settings, outlast_the_turn)
    assert len(ask(four_settings, 1, engines).trials) == len(engines.plans) == 1


def test_a_fit_that_fails_gives_up_its_turn(four_settings):
    with pytest.raises(ZeroDivisionError):
        ask(four_settings, 1, LocalEngines(four_settings, lambda *_: 1 / 0))
    with four_settings.read() as transaction:
        assert (transaction.study("s").turn_holder, transaction.study("s").trial_count) == (None, 0)


@pytest.mark.parametrize(
    "state",
    [
        "not JSON",
        '{"version": 99}',
        '{"fits": {"loss": {"theta": [1], "shape": "rbf", "outliers": [], "results": 8}}}',
    ],
)
def test_an_unreadable_state_is_rebuilt(database, state):
    create(database)
    tell(
        database,
        results=[{"trial": trial.id, "value": bowl(trial.params)} for trial in ask(database, 8).trials],
    )
    edit(database, f"UPDATE studies SET engine_state = '{state}'")
    assert ask(database).trials[0].proposed_by == "gp"


def wait_for_file(_, name, path):
    while not path.exists():
        time.sleep(0.01)
    return os.getpid()


def die(*_):
    os._exit(1)


def test_a_busy_engine_holds_up_no_other_study_and_a_dead_one_is_replaced(tmp_path):
    def ask_another():
        others.append(engines.run(wait_for_file, "quick", tmp_path))
        (tmp_path / "done").touch()

    engines, others = Engines(tmp_path / "asktell.db"), []
    slow = engines.run(wait_for_file, "slow", tmp_path / "done", meanwhile=ask_another)
    assert slow != others[0] == engines.run(wait_for_file, "quick", tmp_path)
    with pytest.raises(Unavailable, match="process ended"):
        engines.run(die, "slow")
    assert engines.run(wait_for_file, "slow", tmp_path) != slow
