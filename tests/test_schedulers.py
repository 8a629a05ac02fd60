"""What a study with a fidelity hands out."""

import random
from collections import Counter
from functools import partial

import pytest

import direct
from helpers import Api, bowl, definition, long_only, ok, refused, whole
from training import campaign, curve, epochs, finish

SCHEDULERS = ["forecast", "successive_halving", "hyperband", "bohb", "asha"]
HYPERBAND = [
    {1: 81, 3: 27, 9: 9, 27: 3, 81: 1},
    {3: 34, 9: 11, 27: 3, 81: 1},
    {9: 15, 27: 5, 81: 1},
    {27: 8, 81: 2},
    {81: 5},
]


def create(api, scheduler, *parameters, high=9, spend=None, **fields):
    return api.create(
        *parameters, fidelity=epochs(high, budget=spend), method={"scheduler": scheduler}, **fields
    )


def schedule(trials):
    brackets = sorted({trial["bracket"] for trial in trials})
    return [Counter(t["fidelity"] for t in trials if t["bracket"] == bracket) for bracket in brackets]


def assert_chains(trials):
    for trial in trials:
        parent = trials[trial["parent"] - 1] if trial["parent"] else trial
        assert (trial["params"], trial["root"]) == (parent["params"], parent["root"])
        assert (trial["root"] == trial["id"]) == (parent is trial)


@pytest.mark.parametrize(
    ("workers", "budgets"), [pytest.param(1, {"spend": 1902}, marks=long_only), (16, {"budget": 143})]
)
def test_hyperband_hands_out_the_published_schedule_across_a_restart(own_server, workers, budgets):
    def restart(ended):
        if ended == 95:
            own_server.kill()
            own_server.start()

    with Api(own_server.url) as api:
        study = create(api, "hyperband", high=81, **budgets)
        campaign(study, workers, between=restart)
        trials = study.trials()
    assert schedule(trials) == HYPERBAND
    assert sum(trial["fidelity"] for trial in trials) == 1902
    assert_chains(trials)
    promoted = {trial["parent"] for trial in trials}
    for bracket, rung in {(trial["bracket"], trial["fidelity"]) for trial in trials}:
        members = [trial for trial in trials if (trial["bracket"], trial["fidelity"]) == (bracket, rung)]
        ranked = [trial["id"] in promoted for trial in sorted(members, key=lambda t: t["values"]["loss"])]
        assert ranked == sorted(ranked, reverse=True)


@pytest.mark.parametrize(
    ("low", "high", "eta", "rungs"),
    [
        (1, 243, 3, [1, 3, 9, 27, 81, 243]),
        (1, 1000, 10, [1, 10, 100, 1000]),
        (1, 50, 3, [2, 6, 17, 50]),
        (0.1, 0.9, 3, [0.1, 0.3, 0.9]),
        (5, 5, 3, [5]),
    ],
)
def test_rungs_come_from_exact_logarithms(api, low, high, eta, rungs):
    method = {"scheduler": {"type": "successive_halving", "eta": eta}}
    study = api.create(fidelity=epochs(high, low), method=method, budget=1)
    campaign(study)
    assert repr([trial["fidelity"] for trial in study.trials()]) == repr(rungs)


def test_a_rung_waits_but_not_for_what_failed_expired_or_was_cancelled(api):
    study = create(api, "successive_halving", budget=9)
    first = study.ask(20)
    for trial in first[4:]:
        finish(study, trial)
    waiting = ok(study.post("ask"))
    assert (len(first), waiting["status"], "pending trial" in waiting["reason"]) == (9, "wait", True)
    for trial, state in zip(first, ["failed", "expired", "cancelled", "failed"], strict=False):
        study.tell(trial=trial["id"], state=state)
    again, new = study.ask(20)
    assert (again["parent"], again["root"], again["fidelity"], new["parent"]) == (2, 2, 1, None)
    finish(study, new)
    for _ in range(3):  # until the setting is given up
        study.tell(trial=again["id"], state="expired")
        [again, *others] = study.ask(20)
        assert (again["fidelity"], others) == (1, []) or again["attempt"] == 1
        if again["attempt"] == 1:
            break
    assert [trial["fidelity"] for trial in (again, *others)] == [3, 3, 3]

    study.tell(trial=again["id"], state="expired")
    study.tell(trial=others[0]["id"], state="cancelled")
    study.tell(trial=others[1]["id"], state="failed")
    redone = study.ask(20)
    assert [(t["root"], t["fidelity"]) for t in redone] == [(again["root"], 3), (others[0]["root"], 3)]
    for trial in redone:
        finish(study, trial)
    assert [trial["fidelity"] for trial in study.ask(20)] == [9]


def test_asha_promotes_without_waiting(api):
    study = create(api, "asha", goal="maximize")
    study.ask(5)
    study.tell(results=[{"trial": 1, "value": 1}, {"trial": 2, "value": 3}])
    assert study.ask()[0]["parent"] is None
    study.tell(trial=3, value=2)
    assert [(trial["parent"], trial["fidelity"]) for trial in study.ask(2)] == [(2, 3), (None, 1)]


def test_bohb_models_the_highest_rung_with_enough_results(api):
    study = create(api, "bohb")
    near = [{"x": x + step / 100, "y": 0.5} for x in (0.1, 0.9) for step in range(6)]
    for fidelity, good in ((1, 0.1), (3, 0.9)):
        study.tell(results=[{"params": p, "fidelity": fidelity, "value": abs(p["x"] - good)} for p in near])
    study.tell(params={"x": 0.1, "y": 0.5}, value=-1)
    trials = study.ask(17)
    chosen = sorted(trial["params"]["x"] for trial in trials if trial["proposed_by"] == "tpe")
    assert chosen[len(chosen) // 3] > 0.6
    assert 2 <= sum(trial["proposed_by"] == "random" for trial in trials) <= 10


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize(("spend", "workers", "reports"), [(9, 1, False), (14, 4, False), (70, 4, True)])
def test_the_budget_is_kept_and_some_setting_reaches_the_top(api, scheduler, spend, workers, reports):
    study = create(api, scheduler, spend=spend)

    def check(_):
        assert sum(trial["fidelity"] for trial in study.trials()) <= spend

    campaign(study, workers, partial(finish, reports=reports), check)
    trials = study.trials()
    assert sum(trial["fidelity"] for trial in trials) > spend - 9
    assert [trial["fidelity"] for trial in study.get("best")["observed"]] == [9]
    assert_chains(trials)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("limit", [{"budget": 4}, {}])
def test_the_last_settings_are_seen_through(api, scheduler, limit):
    study = create(api, scheduler, whole("x", 0, 1), whole("y", 0, 1 + len(limit)), high=27, **limit)
    campaign(study, 3)
    trials = study.trials()
    assert len({trial["root"] for trial in trials}) == len({str(trial["params"]) for trial in trials}) == 4
    assert study.get("best")["observed"][0]["fidelity"] == 27


@pytest.mark.parametrize("scheduler", ["forecast", "asha", "successive_halving"])
@pytest.mark.parametrize(
    ("low", "high", "ran_to"),
    [
        (100, 1000, lambda goal: goal // 100 * 100),
        (0.1, 1, lambda goal: round(goal, 6)),
        (1, 9, lambda goal: goal - 1),
    ],
)
def test_a_job_that_ends_just_short_of_its_rung_has_passed_it(api, scheduler, low, high, ran_to):
    study = api.create(fidelity=epochs(high, low), budget=9, method={"scheduler": scheduler})
    campaign(
        study,
        9,
        lambda _, t: study.tell(trial=t["id"], fidelity=ran_to(t["fidelity"]), value=bowl(t["params"])),
    )
    [best] = study.get("best")["observed"]
    assert (best["planned_fidelity"], best["parent"] is None) == (high, False)


def test_results_below_every_rung_leave_the_design_going(api):
    study = api.create(fidelity=epochs(100, 10))
    study.tell(results=[{"params": {"x": x / 9, "y": 0}, "fidelity": 5, "value": x} for x in range(9)])
    assert [trial["fidelity"] for trial in study.ask(2)] == [11, 11]


def test_a_setting_that_was_run_out_of_bounds_is_not_promoted(api):
    study = create(api, "successive_halving", high=3)
    study.ask(3)
    study.tell(results=[{"trial": n, "value": n, "params": {"x": 5 * (n == 1)}} for n in (1, 2, 3)])
    assert study.ask()[0]["parent"] == 2


@pytest.mark.parametrize("reports", [False, True])
def test_the_default_keeps_workers_busy_and_sees_through_crossing_curves(api, reports):
    def crossing(params, fidelity):
        if params["y"] < 0.1:
            return None
        return bowl(params) + 1.5 * (1 - params["x"]) * (fidelity**-0.5 - 1 / 3)

    study = api.create(fidelity=epochs(9), budget=30)
    statuses = campaign(study, 3, partial(finish, loss=crossing, reports=reports))
    trials = study.trials()
    assert "wait" not in statuses[:28]
    assert bowl(study.recommended()["params"]) < 0.01
    assert sum(trial["fidelity"] == 9 for trial in trials) < 27
    assert any(trial["state"] == "stopped" for trial in trials) == reports
    assert study.predict(x=0.3, y=0.7)["mean"] == pytest.approx(0, abs=0.05)


def test_restarts_and_reads_change_no_order(database):
    def orders(name, engines):
        direct.create(database, name=name, fidelity=epochs(9))
        for _ in range(16):
            [trial] = direct.ask(database, name=name, engines=engines).trials
            direct.tell(database, name, trial=trial.id, value=curve(trial.params, trial.fidelity))
            yield trial.params, trial.fidelity, trial.parent

    assert [*orders("cached", direct.LocalEngines(database))] == [*orders("fresh", None)]


@pytest.mark.parametrize(
    "method", [{}, {"scheduler": "asha"}, {"surrogate": "forest"}, {"acquisition": "ucb"}]
)
def test_best_compares_only_the_runs_that_went_furthest(api, method):
    study = api.create(fidelity=epochs(9), method=method)
    study.tell(results=[{"params": {"x": x / 9, "y": 0}, "fidelity": 1, "value": x} for x in range(9)])
    assert study.get("best")["observed"][0]["id"] == 1
    cause = '"none"' if "scheduler" in method else "at the fidelity 9"
    refused(study.post("predict", points=[{"x": 0, "y": 0}]), 409, cause)
    full, _ = (study.tell(params={"x": x, "y": 1}, value=20 + 9 * x) for x in (0.5, 0.9))
    best = study.get("best")
    assert (best["observed"], best["recommended"][0]["trial"], full["fidelity"]) == ([full], full["id"], 9)


@pytest.mark.parametrize(
    ("method", "types"),
    [
        ({}, "sobol gp ei believer alternating forecast"),
        ({"scheduler": "hyperband"}, "random none hyperband"),
        ({"scheduler": "bohb"}, "random tpe ei liar global bohb"),
        ({"acquisition": "ucb"}, "sobol gp ucb believer global asha"),
    ],
)
def test_what_a_scheduler_implies(api, method, types):
    resolved = api.create(fidelity=epochs(), method=method).get()["method"]
    assert [part["type"] for part in resolved.values() if part] == types.split()
    assert api.create(fidelity=epochs(), method=resolved).get()["method"] == resolved


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"method": {"scheduler": "asha"}}, "needs the study's fidelity"),
        ({"fidelity": epochs(3, 9)}, "swap them"),
        ({"fidelity": epochs(9, 0)}, "too small"),
        ({"fidelity": epochs(9, budget=8)}, "pays for no run"),
        ({"fidelity": epochs() | {"name": "x"}}, "used twice"),
        ({"fidelity": epochs(), "method": {"scheduler": {"type": "asha", "eta": 1}}}, "eta"),
        ({"fidelity": epochs(), "method": {"scheduler": "bohb", "surrogate": "gp"}}, '"hyperband"'),
        ({"fidelity": epochs(), "method": {"scheduler": "forecast", "acquisition": "ucb"}}, "forecast"),
        ({"fidelity": epochs(), "method": {"search": "trust_region"}}, "full runs"),
    ],
)
def test_what_cannot_work_is_refused(api, fields, words):
    refused(api.post("/studies", json=definition(**fields)), 422, words)


@pytest.mark.parametrize("seed", range(10))
def test_whatever_befalls_the_trials_a_study_ends_within_its_budget(database, seed):
    rng, running, engines = random.Random(seed), [], direct.LocalEngines(database)
    method = {"scheduler": {"type": SCHEDULERS[seed % 5], "eta": rng.choice([2, 3])}}
    direct.create(database, fidelity=epochs(9, budget=60), method=method)
    while (asked := direct.ask(database, rng.randint(1, 3), engines)).status != "done" or running:
        running += asked.trials
        assert running, asked.reason
        trial, ending = running.pop(rng.randrange(len(running))), rng.random()
        if ending < 0.3:
            direct.tell(database, trial=trial.id, state=rng.choice(["failed", "cancelled", "expired"]))
            continue
        for epoch in range(1, trial.fidelity + 1) if ending < 0.7 else ():
            if direct.report(database, trial.id, fidelity=epoch, value=curve(trial.params, epoch)).stop:
                break
        direct.tell(database, trial=trial.id, value=rng.choice([0, 1e300, rng.random()]))
    trials = direct.trials(database)
    assert (
        60 - 9 < sum(trial.fidelity for trial in trials if trial.state not in ("cancelled", "expired")) <= 60
    )
    assert_chains([trial.model_dump() for trial in trials])
