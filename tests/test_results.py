"""What the model makes of untidy results."""

import math
import statistics

import numpy as np
import pytest

from helpers import bowl, categorical, ok, real, refused, smallest_gap

GRID = [{"x": x / 4, "y": y / 4} for x in range(5) for y in range(5)]


def test_best_is_empty_at_first_and_predict_says_why(api):
    study = api.create()
    assert study.get("best") == {"observed": [], "recommended": []}
    refused(study.post("predict", points={"x": 0, "y": 0}), 409, "two results")


@pytest.mark.parametrize("constant", [0, 7.5, -1e300])
def test_equal_results_give_space_filling_suggestions(api, constant):
    study = api.create()
    study.run(lambda _: constant, 20)
    assert smallest_gap(study.trials()) > 0.08
    assert study.recommended()["prediction"]["loss"]["mean"] == pytest.approx(constant)


def test_replicates_are_kept_and_show_the_noise(api):
    def width(values):
        study = api.create()
        study.add(bowl, GRID)
        for value in values:
            study.tell(params={"x": 0.4, "y": 0.6}, value=value)
        assert [trial["values"]["loss"] for trial in study.trials()[len(GRID) :]] == values
        prediction = study.predict(x=0.4, y=0.6)
        assert prediction["low"] <= statistics.fmean(values) <= prediction["high"]
        return prediction["high"] - prediction["low"]

    assert width([-0.08, 0.12]) > 5 * width([0.02, 0.02])


@pytest.mark.parametrize(
    ("goal", "absurd"), [("minimize", 1e300), ("maximize", 1.7e308), ("maximize", -1e300), ("minimize", 1e6)]
)
@pytest.mark.parametrize("when", [2, 7])  # before the optimum is found
def test_one_absurd_result_does_not_end_the_search(api, goal, absurd, when):
    sign = 1 if goal == "minimize" else -1
    study = api.create(goal=goal)
    study.run(lambda params: 1 + sign * bowl(params), when)
    study.tell(params={"x": 0.9, "y": 0.1}, value=absurd)
    later = study.run(lambda params: 1 + sign * bowl(params), 20)
    assert min(map(bowl, later)) < 1e-3
    assert bowl(study.recommended()["params"]) < 1e-3


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-12), (1e9, 1), (0, 1e200)])
def test_the_search_does_not_depend_on_the_units_of_results(api, offset, scale):
    plain, scaled = api.create(), api.create()
    expected = [pytest.approx(params, abs=2e-3) for params in plain.run(bowl, 9)]
    assert scaled.run(lambda params: offset + scale * bowl(params), 9) == expected
    assert (scaled.predict(x=0.5, y=0.5)["mean"] - offset) / scale == pytest.approx(0.08, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("replicates", [0, 2])
def test_a_lucky_result_is_not_chased(api, seed, replicates):
    rng, lucky = np.random.default_rng(seed), {"x": 0.8, "y": 0.2}

    def noisy(params):
        return bowl(params) + rng.normal(0, 0.01)

    study = api.create(seed=seed)
    study.run(noisy, 12)
    glitch = study.tell(params=lucky, value=-3)
    for _ in range(replicates):
        study.add(noisy, [lucky])
    later = study.run(noisy, 20)
    assert sum(math.dist(params.values(), lucky.values()) < 0.2 for params in later) <= 6
    assert study.get("best")["observed"][0]["id"] == glitch["id"]
    assert bowl(study.recommended()["params"]) < 0.02


@pytest.mark.parametrize(("count", "every"), [(60, 10), (600, 25)])
def test_many_lucky_results_do_not_pass_for_noise(api, count, every):
    study, points = api.create(), np.random.default_rng(0).random((count, 2)).tolist()
    settings = [{"x": x, "y": y} for x, y in points]
    study.add(lambda params: bowl(params) - 2 * (params in settings[::every]), settings)
    assert min(map(bowl, study.run(bowl, 12))) < 1e-3
    recommended = study.recommended()
    assert bowl(recommended["params"]) < 1e-3
    study.tell(trial=30, note="changes nothing", values={"cost": 1})
    assert study.recommended() == recommended


def test_replicates_outvote_an_absurd_result(api):
    study, setting = api.create(), {"x": 0.8, "y": 0.2}
    study.add(bowl, [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((15, 2)).tolist()])
    study.tell(results=[{"params": setting, "value": value} for value in (1e300, 0.5, 0.5)])
    assert study.predict(**setting)["mean"] == pytest.approx(0.5, abs=0.01)


def test_a_lone_discovery_is_believed(api):
    study = api.create(categorical("a", list("abcdef")), categorical("b", list("abcdef")), goal="maximize")
    rng = np.random.default_rng(0)
    study.add(lambda _: rng.uniform(0, 2), [{"a": a, "b": b} for a in "abcde" for b in "abcd"])
    study.tell(params={"a": "f", "b": "f"}, value=90)
    assert study.recommended()["params"] == {"a": "f", "b": "f"}


def test_asks_move_away_from_the_first_failures(api):
    study = api.create()
    failures = [{"x": x / 10, "y": y / 5} for x in range(2) for y in range(5)]
    study.tell(results=[{"params": params, "state": "failed"} for params in failures])
    assert all(trial["params"]["x"] > 0.3 for trial in study.ask(4))
    assert study.get("best") == {"observed": [], "recommended": []}


def test_asks_go_on_when_everything_fails(api):
    study = api.create()
    study.run(lambda _: None, 20)
    assert smallest_gap(study.trials()) > 0.08


def test_the_search_learns_to_avoid_a_region_that_fails(api):
    def falls_towards_a_cliff(params):
        return None if params["x"] > 0.6 else (params["y"] - 0.5) ** 2 - params["x"]

    study = api.create()
    later = study.run(falls_towards_a_cliff, 40)[20:]
    assert sum(params["x"] > 0.7 for params in later) <= 4
    assert study.get("best")["observed"][0]["values"]["loss"] < -0.57


def test_a_large_batch_stays_in_the_small_region_that_works(api):
    study, rng = api.create(), np.random.default_rng(0)
    for x, y in np.vstack([rng.random((50, 2)), 0.2 * rng.random((6, 2))]).tolist():
        study.tell(params={"x": x, "y": y}, **({"value": x + y} if max(x, y) < 0.2 else {"state": "failed"}))
    assert sum(max(trial["params"].values()) < 0.3 for trial in study.ask(96)) >= 72


def test_zero_is_a_result(api):
    study = api.create()
    study.ask(2)
    study.tell(trial=1, value=0.5)
    assert study.tell(trial=2, value=0)["state"] == "completed"
    assert study.get("best")["observed"][0]["values"] == {"loss": 0}


@pytest.mark.parametrize("sign", [1, -1])
def test_predictions_are_in_the_users_units(api, sign):
    study = api.create(goal="minimize" if sign == 1 else "maximize")
    study.add(lambda params: 50 + sign * 100 * bowl(params), GRID)
    prediction = study.predict(x=0.6, y=0.4)
    assert prediction["low"] < prediction["mean"] < prediction["high"]
    assert prediction["mean"] == pytest.approx(50 + sign * 18, abs=0.5)


def test_known_noise_weighs_a_result(api):
    study = api.create(real("x"))
    study.tell(results=[{"params": {"x": x / 5}, "value": x, "sd": 0.01} for x in range(6)])
    study.tell(
        results=[
            {"params": {"x": 0.5}, "value": 2.5, "sd": 0.01},
            {"params": {"x": 0.5}, "value": 4, "sd": 2},
        ]
    )
    assert study.predict(x=0.5)["mean"] == pytest.approx(2.5, abs=0.03)


def test_an_excluded_result_is_stored_but_never_modelled(api):
    study = api.create()
    study.add(bowl, GRID)
    before = study.predict(x=0.9, y=0.1)
    assert study.tell(params={"x": 0.9, "y": 0.1}, value=-5, excluded=True)["values"] == {"loss": -5}
    assert study.predict(x=0.9, y=0.1) == before
    assert study.get("best")["observed"][0]["params"] == {"x": 0.25, "y": 0.75}


def test_the_model_follows_what_was_really_run(api):
    study = api.create(real("x"))
    for trial, x in zip(study.ask(5), (0, 0.25, 0.5, 0.75, 1), strict=True):
        study.tell(trial=trial["id"], value=10 * x, params={"x": x})
    assert study.predict(x=0.6)["mean"] == pytest.approx(6, abs=0.2)


def test_the_model_follows_a_correction_at_once(api):
    study, clean = api.create(), api.create()
    study.add(lambda params: -684 if params == GRID[20] else bowl(params), GRID)
    study.tell(trial=study.ask()[0]["id"], state="cancelled")
    ok(study.post("trials/21/correct", value=bowl(GRID[20]), reason="typo"))
    clean.add(bowl, GRID)
    assert study.recommended() == clean.recommended()


@pytest.mark.parametrize("far", [0, -5, 1e300, 1e-300])
def test_results_far_outside_the_bounds_are_kept_and_do_no_harm(api, far):
    def objective(params):
        return (math.log10(params["rate"]) + 2) ** 2

    study = api.create(real("rate", 1e-4, 1, log=True))
    assert study.tell(params={"rate": far}, value=5)["params"] == {"rate": far}
    assert min(map(objective, study.run(objective, 14))) < 0.01


def test_a_large_study_still_improves_on_its_best(api):
    study = api.create()
    settings = [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((3000, 2)).tolist()]
    study.add(bowl, settings)
    assert min(map(bowl, study.run(bowl, 3))) < min(map(bowl, settings))


def test_without_a_model_the_best_measured_is_recommended(api):
    study = api.create(method={"surrogate": "none"})
    study.add(bowl, GRID)
    assert study.recommended() == {"params": {"x": 0.25, "y": 0.75}, "trial": 9}
    refused(study.post("predict", points=GRID), 409, '"none"')
