"""The data behind the figures, against what the truth or the other routes say."""

import math
import random

import numpy as np
import pytest

import direct
from asktell_server.engine.insight.checks import checks
from asktell_server.engine.models.gp import Posterior
from asktell_server.studies.snapshots import Snapshots
from helpers import bowl, categorical, goals, mixture, ok, real, refused

VIEWS = ["progress", "curves", "slices", "contour", "diagnostics"]


def scattered(count, names="xy", seed=0):
    rng = random.Random(seed)
    return [{name: rng.random() for name in names} for _ in range(count)]


@pytest.fixture(scope="module")
def oven(api):
    """Yield peaks at 100, at 84 degrees. The speed matters a quarter as much, and the colour not at all."""
    study = api.create(
        real("heat", 20, 120),
        real("speed", 1e-3, 10, log=True),
        categorical("colour", ["007", 7]),
        objectives=goals(gain="maximize"),
    )
    settings = [
        {"heat": 20 + 100 * each["x"], "speed": 10 ** (4 * each["y"] - 3), "colour": ["007", 7][row % 2]}
        for row, each in enumerate(scattered(30))
    ]
    study.add(lambda p: 100 - (p["heat"] - 84) ** 2 / 100 - 2.4 * (math.log10(p["speed"]) + 1) ** 2, settings)
    return study


def test_slices_are_the_predictions_through_the_recommendation(oven):
    found, best = oven.get("slices"), oven.recommended()["params"]
    assert [each["parameter"] for each in found["slices"]] == list(best)
    for each in found["slices"]:
        assert each["through"] == best
        points = [best | {each["parameter"]: value} for value in each["values"]]
        expected = [pytest.approx(p["gain"]) for p in ok(oven.post("predict", points=points))["predictions"]]
        assert each["predictions"] == expected
        assert max(each["acquisition"]) == 1
    heat, speed, colour = found["slices"]
    assert (heat["values"][0], speed["values"][-1], colour["values"]) == (20, 10, ["007", 7])
    assert heat["values"][np.argmax(heat["acquisition"])] == pytest.approx(84, abs=4)


def test_a_contour_has_a_row_for_each_y(oven):
    found = oven.get("contour")
    assert (found["x"], found["y"]) == ("heat", "speed")
    point = found["through"] | {"heat": found["x_values"][3], "speed": found["y_values"][20]}
    assert found["predictions"][20][3] == pytest.approx(
        ok(oven.post("predict", points=point))["predictions"][0]["gain"]
    )
    assert [oven.get("contour", y="heat")[axis] for axis in "xy"] == ["speed", "heat"]


def test_diagnostics_find_what_matters_and_what_is_left(oven):
    found = oven.get("diagnostics")
    assert list(found["importance"]) == ["heat", "speed", "colour"]
    assert found["importance"]["heat"] == pytest.approx(0.94, abs=0.04)  # the variances are 126 and 8.2
    assert found["importance"]["colour"] < 0.005
    assert found["rank_correlation"] > 0.95
    assert [check["measured"] for check in found["checks"]] == [
        trial["values"]["gain"] for trial in oven.trials()
    ]
    left = 100 - oven.get("best")["observed"][0]["values"]["gain"]
    assert left / 2 < found["headroom"]["expected"] < 2 * left
    assert left < found["headroom"]["high"]


@pytest.mark.parametrize("fidelity", [None, {"name": "epochs", "low": 1, "high": 3}])
def test_a_check_is_the_prediction_without_that_run(database, fidelity):
    direct.create(database, fidelity=fidelity)
    for _ in range(14):
        [trial] = direct.ask(database).trials
        for epoch in range(1, trial.fidelity or 0):
            direct.report(database, trial.id, fidelity=epoch, value=bowl(trial.params) + 1 / epoch)
        if direct.trials(database)[-1].state == "pending":
            direct.tell(database, trial=trial.id, value=bowl(trial.params) + 1 / (trial.fidelity or 1))
    model = Snapshots(database).of("s", None).model
    check, surrogate = checks(model, "loss")[-1], model.curves or model.surrogates["loss"]
    full, point = surrogate.posterior, model.history.trials.points[check.trial - 1]
    others = np.any(full.known.x[:, :2] != point, axis=1)
    z = full.fitted + full.noise * full.alpha
    without = Posterior.given(full.process, full.theta, full.known.x[others], z[others], full.noise[others])
    end = full.known.x[~others][-1:]
    variance = without.covariance(end)[0] + surrogate.noise
    [expected] = surrogate.losses(without.mean(end), variance, np.array([0, -1.96, 1.96]))
    assert list(dict(check.predicted).values()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("slip", [10, 0.1])
def test_a_slipped_decimal_point_is_suspected_until_it_is_corrected(api, slip):
    study, settings = api.create(goal="maximize"), scattered(20)
    study.add(lambda p: (70 - 20 * bowl(p)) * (slip if p == settings[7] else 1), settings)
    assert [check["trial"] for check in study.get("diagnostics")["checks"] if check["suspect"]] == [8]
    ok(study.post("trials/8/correct", value=70 - 20 * bowl(settings[7])))
    assert not any(check["suspect"] for check in study.get("diagnostics")["checks"])


def test_noise_is_not_taken_for_a_good_model(api):
    study, rng = api.create(), random.Random(1)
    study.add(lambda _: rng.random(), scattered(30))
    assert study.get("diagnostics")["rank_correlation"] < 0.5


def test_a_replay_knows_only_the_results_that_had_come(api):
    study, fresh = api.create(), api.create()
    trials = study.ask(9)[::-1]
    for trial in trials:
        study.tell(trial=trial["id"], value=bowl(trial["params"]))
    fresh.add(bowl, [trial["params"] for trial in trials[:6]][::-1])
    then, expected = study.get("slices", results=6), fresh.get("slices")
    assert (then["results"], then["suggestion"]) == (6, trials[6]["params"])
    assert then["slices"][0]["predictions"] == [
        pytest.approx(each) for each in expected["slices"][0]["predictions"]
    ]
    assert study.get("slices", results=0)["sample"] == []
    assert study.get("slices", results=99) == study.get("slices")


@pytest.mark.parametrize("method", [{}, {"acquisition": "thompson"}])
def test_looking_foretells_each_suggestion_and_changes_none(api, method):
    watched, alone = api.create(method=method), api.create(method=method)
    for settings in alone.run(bowl, 10):
        for view in VIEWS:
            for query in ({}, {"results": 3}):
                api.get(f"{watched.path}/{view}", params=query)
        assert watched.get("slices")["suggestion"] == settings
        assert watched.run(bowl, 1) == [settings]


def test_a_mixture_keeps_its_total_along_a_slice(api):
    study = api.create(*map(real, "abc"), constraints=[mixture("a", "b", "c")])
    corners = [(0.2, 0.8, 0), (1, 0, 0), (0, 0, 1), (0.3, 0.3, 0.4), (0.5, 0, 0.5), (0, 0.5, 0.5)]
    study.add(lambda p: p["a"] + 2 * p["c"], [dict(zip("abc", each, strict=True)) for each in corners])
    a, _, c = study.get("slices")["slices"]
    assert None not in a["predictions"]
    half = c["predictions"][c["values"].index(0.5)]
    assert half == pytest.approx(study.predict(a=0.1, b=0.4, c=0.5))
    found = study.get("contour", x="a", y="b")
    for b, row in zip(found["y_values"], found["predictions"], strict=True):
        assert [cell is not None for cell in row] == [a + b <= 1 + 1e-9 for a in found["x_values"]]


def test_a_conditional_parameter_is_sliced_where_it_applies(api):
    study = api.create(categorical("kind", ["plain", "dosed"]), real("dose", when={"kind": ["dosed"]}))
    study.add(
        lambda p: p.get("dose", -1), [{"kind": "plain"}, *({"kind": "dosed", "dose": d} for d in (0.1, 0.9))]
    )
    assert [each["through"] for each in study.get("slices")["slices"]] == [
        {"kind": "plain"},
        {"kind": "dosed", "dose": 0.1},
    ]


def test_progress_counts_only_results_within_the_limits_and_keeps_what_was_run(api):
    study = api.create(real("x", step=0.5), limits=[{"name": "cost", "max": 1}])
    for x, loss, cost in ((0.26, 5, 0), (7, 1, 2), (1, 6, 0), (0, 3, 1)):
        study.tell(params={"x": x}, values={"loss": loss, "cost": cost})
    found = study.get("progress")
    assert [(each["number"], each["value"]) for each in found["records"]["loss"]] == [(1, 5), (4, 3)]
    assert [(each["params"]["x"], each["feasible"]) for each in found["sample"]][:2] == [
        (0.26, True),
        (7, False),
    ]
    assert [each["trial"] for each in found["front"]] == [4]


def test_a_large_study_is_sampled_with_its_best(api):
    study = api.create()
    study.add(bowl, scattered(1500))
    found = study.get("progress")
    assert (found["results"], len(found["sample"]) <= 300) == (1500, True)
    assert study.get("best")["observed"][0]["id"] in [each["trial"] for each in found["sample"]]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"], indirect=True, scope="module")
def test_a_long_curve_is_thinned_and_keeps_its_end(api):
    study = api.create(fidelity={"name": "steps", "low": 1, "high": 500})
    [trial] = study.ask(fixed={"x": 0.5, "y": 0.5})
    for step in range(1, 104):
        ok(study.post(f"trials/{trial['id']}/report", fidelity=step, value=1 / step))
    [curve] = study.get("curves")["curves"]
    assert (curve["state"], curve["fidelities"]) == ("pending", list(range(1, 104, 2)))
    assert curve["values"] == [1 / step for step in curve["fidelities"]]


@pytest.mark.parametrize(
    ("view", "query", "status", "words"),
    [
        ("slices", {"outcome": "los"}, 422, 'did you mean "loss"'),
        ("contour", {"x": "z"}, 422, 'unknown parameter "z"'),
        ("contour", {"x": "x", "y": "x"}, 422, "two different"),
        ("contour", {}, 409, "no model yet"),
        ("diagnostics", {}, 409, "no model yet"),
        ("progress", {"uid": "other"}, 409, "uid"),
    ],
)
def test_refusals(api, view, query, status, words):
    refused(api.get(f"{api.create().path}/{view}", params=query), status, words)
