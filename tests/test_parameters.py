"""Periodic parameters, descriptors, and contexts."""

import math

import numpy as np
import pytest

from helpers import Api, bowl, categorical, real, whole


def around(params):
    return -math.cos(math.radians(params["angle"] - 355))


@pytest.mark.parametrize(
    "method", [{}, {"acquisition": "thompson"}, {"surrogate": "forest"}, {"surrogate": "tpe"}]
)
def test_an_optimum_at_the_seam_is_found(api, method):
    study = api.create(real("angle", 0, 360, periodic=True), method=method)
    settings = study.run(around, 20)
    assert all(0 <= params["angle"] < 360 for params in settings)
    assert min(map(around, settings)) < -0.99


def test_both_ends_are_one_point(api):
    study = api.create(whole("angle", 0, 360, step=90, periodic=True))
    study.add(around, [{"angle": 360}, {"angle": -90}])
    assert study.predict(angle=0) == study.predict(angle=360) == study.predict(angle=720)
    assert sorted(trial["params"]["angle"] for trial in study.ask(5)) == [90, 180]


def test_what_is_learnt_carries_over_the_seam(api):
    study = api.create(real("angle", 0, 360, periodic=True))
    study.add(around, [{"angle": angle} for angle in range(5, 250, 30)])
    near, far = study.predict(angle=359), study.predict(angle=300)
    assert near["mean"] == pytest.approx(-1, abs=0.05)
    assert near["high"] - near["low"] < (far["high"] - far["low"]) / 2


@pytest.mark.parametrize("columns", [1, 40])
def test_descriptors_predict_a_category_that_was_never_run(api, columns):
    polarity = {f"s{n}": n * 7 % 20 for n in range(20)}
    descriptors = {
        name: [(1 + k) * value + k % 3 * (value % 2) for k in range(columns)]
        for name, value in polarity.items()
    }
    study = api.create(categorical("solvent", [*polarity], descriptors=descriptors))
    study.add(
        lambda params: (polarity[params["solvent"]] - 13) ** 2,
        [{"solvent": name} for name in [*polarity][:10]],
    )
    best = [name for name, value in polarity.items() if value in (12, 13)]
    assert study.ask()[0]["params"]["solvent"] in best
    assert study.predict(solvent=best[1])["mean"] < 10


def test_categories_with_equal_descriptors_are_still_told_apart(api):
    study = api.create(categorical("c", [1, 2, True], descriptors={"1": 0, "2": 0, "true": 0}), real("x"))
    study.add(
        lambda params: 5 * (params["c"] == 2) + params["x"],
        [{"c": c, "x": x / 4} for c in (1, 2) for x in range(5)],
    )
    assert study.predict(c=2, x=0.6)["mean"] - study.predict(c=1, x=0.6)["mean"] == pytest.approx(5, abs=0.5)


def test_a_fading_beam_does_not_fool_the_recommendation(api):
    study = api.create(real("x"), real("y"), {"name": "hours", "type": "float", "context": True})
    for hours in range(30):
        [trial] = study.ask()
        assert trial["params"].get("hours") == (hours - 1 if hours else None)
        study.tell(trial=trial["id"], value=bowl(trial["params"]) + hours / 20, params={"hours": hours})
    assert bowl(study.get("best")["observed"][0]["params"]) > 0.01
    best = study.recommended()
    assert (bowl(best["params"]) < 0.002, best["params"]["hours"]) == (True, 29)
    assert best["prediction"]["loss"]["mean"] == pytest.approx(29 / 20, abs=0.02)
    [early] = study.get("best", fixed='{"hours": 10}')["recommended"]
    assert early["prediction"]["loss"]["mean"] == pytest.approx(0.5, abs=0.05)
    assert study.predict(x=0.3, y=0.7) == study.predict(x=0.3, y=0.7, hours=29)


@pytest.mark.parametrize("method", [{}, {"acquisition": "thompson"}])
def test_a_plate_that_reads_low_does_not_fool_the_recommendation(api, method):
    study = api.create(
        real("x"), real("y"), {"name": "plate", "type": "categorical", "context": True}, method=method
    )
    for plate in ("A", 2, "C", "D"):
        settings = study.run(
            lambda params: bowl(params) - (params["plate"] == "A"), 1, batch=8, fixed={"plate": plate}
        )
        assert {params["plate"] for params in settings} == {plate}
    assert study.get("best")["observed"][0]["params"]["plate"] == "A"
    assert bowl(study.recommended()["params"]) < 0.003


def test_a_context_changes_no_suggestion_across_a_restart(own_server):
    with Api(own_server.url) as api:
        first, second = (api.create(real("x"), real("y"), real("t", context=True)) for _ in range(2))
        for step, drift in enumerate(np.random.default_rng(0).normal(size=8).tolist()):
            if step == 6:
                expected = first.run(bowl, 1)
                own_server.kill()
                own_server.start()
                assert second.run(bowl, 1) == expected
            for study in (first, second):
                study.run(bowl, 1, fixed={"t": drift})


def test_an_assumed_context_is_not_the_latest_and_can_still_be_told(api):
    study = api.create(real("x"), real("t", context=True))
    study.tell(params={"x": 0, "t": 2}, value=1)
    [guessed], [stated] = study.ask(), study.ask(fixed={"t": 20})
    for trial in (stated, guessed):
        study.tell(trial=trial["id"], value=trial["id"])
    assert (guessed["assumed"], stated["assumed"], study.ask()[0]["params"]["t"]) == (["t"], [], 20)
    assert study.tell(trial=guessed["id"], params={"t": 21})["assumed"] == []
    assert (study.ask()[0]["params"]["t"], study.post("tell", trial=2, params={"t": 5}).status_code) == (
        21,
        409,
    )
