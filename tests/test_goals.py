"""Several objectives, targets and limits."""

import moocore
import numpy as np
import pytest
from scipy.stats import norm

from asktell_server.engine.acquisition.hypervolume import Boxes, Side, hypervolume_improvement
from asktell_server.engine.acquisition.rules import chance_between
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.warp import Warp
from helpers import bowl, definition, goals, ok, real, refused
from numerics import PROCESSES, SPACE, slopes

TWO = goals(gain="maximize", cost="minimize")
AS_IT_IS = Warp(width=1e12, centre=0, spread=1e-12)


def trade(params):
    return {"gain": params["x"] ** 0.5 - (params["y"] - 0.6) ** 2, "cost": params["x"]}


def boxes_of(front, reference):
    boxes = Boxes.below(np.array(reference, float))
    for point in np.array(front, float):
        boxes = boxes.without(point)
    return boxes


def improvement(boxes, means, variances, warp=AS_IT_IS, targets=(np.nan,) * 4):
    sides = map(Side, [warp] * 4, targets, boxes.low.T, boxes.high.T, strict=False)
    return np.prod(
        [
            side.at(np.array([m]), np.array([v]))[0]
            for side, m, v in zip(sides, means, variances, strict=True)
        ],
        axis=0,
    ).sum()


def test_the_known_hypervolumes():
    boxes = boxes_of([(-1, -3), (-2, -2), (-3, -1)], (0, 0))
    assert 16 - np.prod(boxes.high - boxes.low.clip(-4), axis=1).sum() == 6
    assert improvement(boxes, (-2.5, -2.5), (1e-18, 1e-18)) == pytest.approx(1.25)
    assert improvement(boxes, (-2, -2), (1, 1)) == pytest.approx(0.8593685650, abs=1e-8)


@pytest.mark.parametrize("mean", [-1.5, 0.5])
def test_the_improvement_is_in_the_outcomes_own_units(mean):
    rng, warp, target = np.random.default_rng(0), Warp(width=0.5, centre=0.6, spread=0.7), 0.8
    front, reference = rng.random((6, 3)), [1.5] * 3
    draws = warp.inverse(mean + 0.8 * rng.normal(size=(4000, 3)))
    draws[:, 2] = abs(draws[:, 2] - target)
    gains = [moocore.hypervolume(np.vstack([front, draw]), ref=reference) for draw in draws]
    expected = np.mean(gains) - moocore.hypervolume(front, ref=reference)
    found = improvement(boxes_of(front, reference), [mean] * 3, [0.64] * 3, warp, (np.nan, np.nan, target))
    assert found == pytest.approx(expected, abs=4 * np.std(gains) / 4000**0.5)


def test_the_improvements_gradient():
    rng, process = np.random.default_rng(0), PROCESSES["matern52"]
    x, points = SPACE.sample(9, rng), SPACE.sample(4, rng)
    posteriors = [
        Posterior.given(process, process.prior.mean, x, rng.normal(size=9), np.full(9, 0.01)) for _ in "ab"
    ]
    boxes, warp = boxes_of(rng.random((4, 2)), (2, 2)), Warp(width=0.5, centre=0.6, spread=0.7)
    worth = hypervolume_improvement(posteriors, [warp] * 2, np.array([np.nan, 0.5]), boxes)
    expected = slopes(lambda moved: worth(np.where(SPACE.categorical, points, moved)).value.sum(), points)
    assert worth(points).gradient() == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("low", "high"), [(-1e9, 0.3), (0.3, 1e9), (0.2, 0.4)])
def test_the_chance_of_meeting_a_limit(low, high):
    mean, variance, rule = (
        np.array([-2, 0.25, 0.31, 1.5]),
        np.array([0.5, 4, 0.01, 0.2]),
        chance_between(low, high),
    )
    score = rule(mean, variance)
    assert np.exp(score.value) == pytest.approx(
        np.diff(norm.cdf([[low], [high]], mean, variance**0.5), axis=0)[0]
    )
    assert score.by_mean == pytest.approx(slopes(lambda at: rule(at, variance).value.sum(), mean), abs=1e-5)
    assert score.by_variance == pytest.approx(
        slopes(lambda at: rule(mean, at).value.sum(), variance), abs=1e-4
    )


def test_batches_spread_along_the_pareto_set(api):
    study = api.create(objectives=TWO)
    results = [trade(params) for params in study.run(trade, 6, batch=4)]
    assert moocore.hypervolume([[-each["gain"], each["cost"]] for each in results], ref=[0, 1]) > 0.95 * 2 / 3

    def beats(a, b):
        return a != b and a["gain"] >= b["gain"] and a["cost"] <= b["cost"]

    best = study.get("best")
    front = [a for a in results if not any(beats(b, a) for b in results)]
    assert [trial["values"] for trial in best["observed"]] == sorted(front, key=lambda each: -each["gain"])
    assert len(best["recommended"]) > 10
    assert all(each["prediction"].keys() == {"gain", "cost"} for each in best["recommended"])
    assert None in [each["trial"] for each in study.get("best", scope="domain")["recommended"]]


def test_a_missing_outcome_leaves_the_other_in_use_and_comes_later(api):
    study = api.create(objectives=TWO)
    study.run(lambda params: trade(params) | {"cost": None}, 8)
    [trial] = study.ask()
    assert (trial["prediction"].keys(), trial["proposed_by"]) == ({"gain"}, "gp")
    assert study.get("best") == {"observed": [], "recommended": []}
    refused(study.post("tell", trial=1, value=3), 422, "several", "values")
    assert study.tell(trial=1, values={"cost": 3})["values"].keys() == {"gain", "cost"}
    assert [trial["id"] for trial in study.get("best")["observed"]] == [1]


def test_a_target_is_hit_and_predicted_in_its_own_units(api):
    study = api.create(objectives={"name": "pH", "goal": "target", "target": 7.4})
    study.run(lambda params: 3 + 6 * params["x"] ** 2 + 3 * params["y"], 12)
    best = study.get("best")
    assert best["observed"][0]["values"]["pH"] == pytest.approx(7.4, abs=0.01)
    assert best["recommended"][0]["prediction"]["pH"]["mean"] == pytest.approx(7.4, abs=0.01)


@pytest.mark.parametrize("limit", [{"max": 0.01}, {"min": -0.01}, {"min": 0.008, "max": 0.01}])
def test_the_search_looks_for_feasibility_and_then_for_the_best(api, limit):
    def measure(params):
        return {
            "loss": params["x"],
            "cost": bowl(params | {"x": params["x"] - 0.55}) * (1 if "max" in limit else -1),
        }

    study = api.create(limits={"name": "cost", **limit})
    study.run(measure, 5)
    assert study.get("best") == {"observed": [], "recommended": []}
    study.run(measure, 20)
    best = study.get("best")
    assert 0.75 <= best["observed"][0]["values"]["loss"] < 0.76
    assert 0.75 <= best["recommended"][0]["params"]["x"] < 0.77


def test_best_lists_nothing_that_breaks_a_limit_or_may(api):
    study = api.create(real("x"), limits=[{"name": "cost", "max": 5}, {"name": "loss", "min": 1}])
    for loss, cost in [(0, 0), (1, 6), (2, None), (3, 5), (4, 0)]:
        study.tell(params={"x": loss / 4}, values={"loss": loss, "cost": cost})
    best = study.get("best")
    assert (best["observed"][0]["id"], best["recommended"][0]["trial"] in (4, 5)) == (4, True)


def test_eight_objectives_and_many_results(api):
    names, rng = "abcdefgh", np.random.default_rng(0)
    study = api.create(objectives=goals(**dict.fromkeys(names, "minimize")))
    aims = dict(zip(names, rng.random((8, 2)), strict=True))
    settings = [{"x": x, "y": y} for x, y in rng.random((200, 2)).tolist()]
    study.add(
        lambda params: {name: float(np.square(aim - [*params.values()]).sum()) for name, aim in aims.items()},
        settings,
    )
    assert [trial["proposed_by"] for trial in study.ask(2)] == ["gp", "gp"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"objectives": goals(pH="target")}, ['target of "pH" is missing']),
        ({"objectives": {"name": "pH", "goal": "minimize", "target": 7}}, ["has a target"]),
        ({"objectives": None}, ["objectives is missing"]),
        ({"limits": {"name": "x", "max": 1}}, ['"x" is used twice']),
        ({"limits": {"name": "cost", "min": 2, "max": 1}}, ["swap"]),
        ({"objectives": TWO, "method": {"acquisition": "ucb"}}, ["several objectives", '"ei"']),
        ({"objectives": TWO, "fidelity": {"name": "epochs", "low": 1, "high": 9}}, ["fidelity", "several"]),
    ],
)
def test_goals_that_cannot_work_are_refused(api, fields, words):
    refused(api.post("/studies", json=definition(**fields)), 422, *words)


def test_a_design_alone_has_a_pareto_set(api):
    study = api.create(objectives=TWO, method={"surrogate": "none"})
    study.run(trade, 1, batch=8)
    best = ok(api.get(f"{study.path}/best"))
    assert (
        [each["trial"] for each in best["recommended"]] == [trial["id"] for trial in best["observed"]] != []
    )


def test_the_search_goes_on_while_only_a_limited_outcome_is_known(api):
    study = api.create(limits={"name": "cost", "max": 0.2})
    study.run(lambda params: {"cost": params["y"]}, 1, batch=8)
    assert study.ask()[0]["params"]["y"] <= 0.2
