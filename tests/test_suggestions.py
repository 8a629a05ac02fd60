"""What ask hands out."""

import math
from collections import Counter

import numpy as np
import pytest

from helpers import at_once, bowl, categorical, ok, ordinal, real, smallest_gap, whole

RANDOM = {"design": "random", "surrogate": "none"}
SOBOL = {"design": "sobol", "surrogate": "none"}
METHODS = [
    {},
    {"design": "random"},
    {"surrogate": "gp"},
    {
        "design": {"type": "random", "size": 2},
        "surrogate": {"type": "gp", "kernel": "rbf"},
        "acquisition": "ei",
    },
    RANDOM,
    SOBOL,
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("telling", [True, False])
def test_a_finite_space_gives_each_setting_once_and_then_done(api, method, telling):
    study = api.create(whole("a", 0, 2), whole("b", 0, 2), method=method)
    seen = []
    for _ in range(9):
        [trial] = study.ask()
        seen.append((trial["params"]["a"], trial["params"]["b"]))
        if telling:
            study.tell(trial=trial["id"], value=sum(seen[-1]))
    assert sorted(seen) == [(a, b) for a in range(3) for b in range(3)]
    reply = ok(study.post("ask"))
    assert (reply["status"], reply["trials"], reply["retry_after"]) == ("done", [], None)
    assert "exhausted" in reply["reason"]


def test_a_batch_larger_than_the_space_is_short_with_a_reason(api):
    reply = ok(api.create(categorical("c", list("abcd"))).post("ask", count=10))
    assert reply["status"] == "ok"
    assert sorted(trial["params"]["c"] for trial in reply["trials"]) == list("abcd")
    assert "exhausted" in reply["reason"]


@pytest.mark.parametrize("method", [{}, RANDOM])
def test_a_space_too_large_to_search_whole_is_still_used_up(api, method):
    study = api.create(whole("a", 1, 4200, log=True), method=method)
    study.add(lambda params: math.log(params["a"] / 30) ** 2, [{"a": a} for a in range(1, 4201) if a % 100])
    assert sorted(trial["params"]["a"] for trial in study.ask(50)) == list(range(100, 4201, 100))
    assert ok(study.post("ask"))["status"] == "done"


def test_a_large_space_is_never_called_exhausted_early(api):
    study = api.create(whole("a", 1, 10_000, log=True))
    study.tell(params={"a": 5}, state="failed")
    assert len({trial["params"]["a"] for _ in range(2) for trial in study.ask(1536)}) == 2 * 1536


def test_asks_at_once_before_any_result_are_well_spread(api):
    study = api.create()
    trials = [trial for [trial] in at_once(*[study.ask] * 16)]
    assert sorted(trial["id"] for trial in trials) == list(range(1, 17))
    assert len({(int(4 * t["params"]["x"]), int(4 * t["params"]["y"])) for t in trials}) >= 15
    assert not any("prediction" in trial for trial in trials)


@pytest.mark.parametrize(("results", "gap"), [(0, 0.03), (8, 0.03), (25, 0.015)])
def test_pending_trials_do_not_crowd_together(api, results, gap):
    study = api.create()
    study.run(bowl, results)
    assert smallest_gap([study.ask()[0] for _ in range(6)]) >= gap


@pytest.mark.parametrize("count", [4, 96])
def test_a_batch_is_spread_and_still_holds_the_most_promising_setting(api, count):
    study = api.create()
    study.run(bowl, 10)
    batch = study.ask(count)
    assert len(batch) == count
    assert smallest_gap(batch) >= 0.02
    assert min(bowl(trial["params"]) for trial in batch) < 0.003


def test_a_forgotten_trial_does_not_fence_off_the_optimum(api):
    study = api.create()
    study.run(bowl, 9)
    [forgotten] = study.ask()
    later = study.run(bowl, 20)
    assert min(math.dist(p.values(), (0.3, 0.7)) for p in [forgotten["params"], *later]) < 0.005


def test_an_optimum_on_a_bound_is_suggested_once(api):
    settings = api.create(real("x", 0.1, 0.7)).run(lambda params: -params["x"], 20)
    values = [params["x"] for params in settings]
    assert values.count(0.7) == 1
    assert len(set(values)) == 20
    assert all(0.1 <= value <= 0.7 for value in values)


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (real(step=0.1), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]),
        (real(low=0.05, high=1, step=0.3), [0.05, 0.35, 0.65, 0.95]),
        (real(low=-0.3, high=0.3, step=0.15), [-0.3, -0.15, 0.0, 0.15, 0.3]),
        (real(low=0.1, high=0.4, step=0.1, log=True), [0.1, 0.2, 0.3, 0.4]),
        (real(low=1, high=2, step=5), [1.0]),
        (real(low=1, high=1 + 2**-52), [1.0, 1 + 2**-52]),
        (whole("x", 2, 11, step=4), [2, 6, 10]),
        (whole("x", 2**53 - 2, 2**53), [2**53 - 2, 2**53 - 1, 2**53]),
        (ordinal("x", [8, 0, 1e-30, 2.5]), [0, 1e-30, 2.5, 8]),
        (ordinal("x", ["low", "medium", "high"]), ["high", "low", "medium"]),
    ],
)
def test_steps_and_values_come_out_exactly(api, parameter, expected):
    values = sorted(trial["params"]["x"] for trial in api.create(parameter).ask(20))
    assert list(map(repr, values)) == list(map(repr, expected))


def test_categories_keep_their_types(api):
    values = [1, True, "1", 0, False, 2.5, "NA", ""]
    trials = api.create(categorical("c", values)).ask(10)
    assert sorted(repr(trial["params"]["c"]) for trial in trials) == sorted(map(repr, values))


def test_a_log_integer_is_even_in_the_logarithm(api):
    study = api.create(whole("n", 1, 1024, log=True), real())
    values = [trial["params"]["n"] for trial in study.ask(256)]
    assert all(type(value) is int for value in values)
    quarters = Counter(min(int(math.log2(value) / 2.5), 3) for value in values)
    assert all(48 <= quarters[quarter] <= 88 for quarter in range(4))


@pytest.mark.parametrize(("goal", "end"), [("minimize", 1), ("maximize", 1024)])
def test_both_ends_of_a_log_integer_are_reached(api, goal, end):
    study = api.create(whole("n", 1, 1024, log=True), real(), goal=goal)
    assert end in [params["n"] for params in study.run(lambda params: math.log(params["n"]), 12)]


def test_constants_stay_constant_beside_a_search(api):
    constants = [
        real("a", 2.5, 2.5),
        whole("b", 3, 3, log=True),
        categorical("c", ["only"]),
        ordinal("d", [7]),
    ]
    settings = api.create(real("x"), real("y"), *constants).run(bowl, 20)
    assert {(p["a"], p["b"], p["c"], p["d"]) for p in settings} == {(2.5, 3, "only", 7)}
    assert min(map(bowl, settings)) < 1e-3


def test_a_study_of_constants_has_one_trial(api):
    assert [trial["params"] for trial in api.create(real("a", 2, 2)).ask(3)] == [{"a": 2.0}]


@pytest.mark.parametrize(("low", "high"), [(1e-12, 1e-9), (1e9, 1e12)])
def test_the_search_does_not_depend_on_the_units_of_parameters(api, low, high):
    def unit(params):
        return {name: (value - low) / (high - low) for name, value in params.items()}

    plain = api.create().run(bowl, 10)
    scaled = api.create(real("x", low, high), real("y", low, high)).run(lambda params: bowl(unit(params)), 10)
    assert [unit(params) for params in scaled] == [pytest.approx(params, abs=1e-3) for params in plain]


def test_studies_differ_without_a_seed_and_agree_with_one(api):
    assert api.create(seed=None).run(bowl, 1) != api.create(seed=None).run(bowl, 1)
    assert api.create(seed=5).run(bowl, 9) == api.create(seed=5).run(bowl, 9)


def test_the_sobol_design_continues_across_asks(api):
    study = api.create(method=SOBOL)
    trials = [trial for count in (1, 2, 5, 57, 63) for trial in study.ask(count)]
    for name in "xy":
        assert sorted(int(128 * trial["params"][name]) for trial in trials) == list(range(128))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ({"design": {"type": "random", "size": 2}}, ["random"] * 2 + ["gp"] * 6),
        ({"surrogate": "gp"}, ["sobol"] * 5 + ["gp"] * 3),
        (RANDOM, ["random"] * 8),
    ],
)
def test_trials_say_what_proposed_them(api, method, expected):
    study = api.create(method=method)
    study.run(bowl, 8)
    assert [trial["proposed_by"] for trial in study.trials()] == expected
    assert "prediction" not in study.trials()[0]
    assert ("prediction" in study.trials()[-1]) == ("gp" in expected)


def test_earlier_results_replace_the_design_even_from_outside_the_bounds(api):
    study = api.create(real("x", 0.5, 1), real("y"))
    study.add(bowl, [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((40, 2)).tolist()])
    [trial] = study.ask()
    assert trial["proposed_by"] == "gp"
    assert trial["params"] == pytest.approx({"x": 0.5, "y": 0.7}, abs=0.02)
    assert study.recommended()["params"]["x"] >= 0.5
    assert study.get("best")["observed"][0]["params"]["x"] < 0.5


def test_the_budget_counts_asked_trials_and_refunds_cancelled_ones(api):
    study = api.create(budget=4)
    study.tell(params={"x": 0, "y": 0}, value=1)
    reply = ok(study.post("ask", count=6))
    assert (reply["status"], len(reply["trials"])) == ("ok", 4)
    assert "budget" in reply["reason"]
    study.tell(trial=2, state="failed")
    assert ok(study.post("ask"))["status"] == "done"
    study.tell(trial=3, state="cancelled")
    assert [trial["id"] for trial in study.ask(2)] == [6]


def test_a_cancelled_setting_can_come_again_but_a_failed_one_cannot(api):
    study = api.create(categorical("c", ["a", "b"]))
    first, second = study.ask(2)
    study.tell(
        results=[{"trial": first["id"], "state": "cancelled"}, {"trial": second["id"], "state": "failed"}]
    )
    assert [trial["params"] for trial in study.ask(2)] == [first["params"]]


def test_all_kinds_of_parameter_are_optimized_together(api):
    def quality(p):
        shape = (
            (math.log10(p["rate"]) + 3) ** 2 / 9
            + (p["layers"] - 4) ** 2 / 30
            + (p["heat"] - 61.5) ** 2 / 2500
        )
        return 10 - shape - (p["nozzle"] != 0.4) * 0.3 - (p["solvent"] != "ethanol") * 0.5

    study = api.create(
        real("heat", 20, 120, step=0.5),
        real("rate", 1e-6, 1, log=True),
        whole("layers", 1, 12),
        ordinal("nozzle", [0.2, 0.4, 0.8]),
        categorical("solvent", ["water", "ethanol", "acetone"]),
        goal="maximize",
    )
    study.run(quality, 45)
    assert quality(study.recommended()["params"]) > 9.95


def test_the_default_starts_away_from_the_bounds_and_still_reaches_a_corner(api):
    study = api.create(*(real(name) for name in "abcdef"))
    settings = study.run(lambda params: sum(params.values()), 20)
    for params in settings[:5]:
        assert math.dist(params.values(), [0.5] * 6) < 0.2 * 6**0.5
    assert dict.fromkeys("abcdef", 0) in settings
