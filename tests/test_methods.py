"""Each named method does what its source says, as seen through the API."""

import math
import re
from itertools import chain, pairwise, product

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, ExpSineSquared, Matern

from asktell_server.spec.combinations import COMBINATIONS
from helpers import ROOT, bowl, categorical, definition, real, refused, whole

FIXED = {"type": "gp", "kernel": "rbf", "length_scale": 0.1, "signal_sd": 3, "noise_sd": 0.2}
TOLD = {0.05: 101.0, 0.3: 104.0, 0.42: 103.0, 0.7: 98.0, 0.95: 102.5}
LINE = np.linspace(0, 1, 2001)


def cube(dimensions):
    return [real(f"x{i}") for i in range(dimensions)]


def points(trials):
    return np.array([list(trial["params"].values()) for trial in trials])


def drawn(count, dimensions, high=1):
    rows = high * np.random.default_rng(0).random((count, dimensions))
    return [{f"x{i}": x for i, x in enumerate(row)} for row in rows.tolist()]


def on_a_line(api, surrogate=FIXED, **method):
    study = api.create(real("x"), goal="maximize", method={"surrogate": surrogate, **method})
    study.tell(results=[{"params": {"x": x}, "value": value} for x, value in TOLD.items()])
    return study


def reference(kernel=RBF(0.1), stand_ins=()):  # noqa: B008
    """scikit-learn's mean and deviation along the line."""
    x, y = np.array([*TOLD.items(), *stand_ins]).T
    noise, centre = np.where(np.arange(len(x)) < len(TOLD), 0.04, 1e-9), np.mean([*TOLD.values()])
    model = GaussianProcessRegressor(ConstantKernel(9) * kernel, alpha=noise, optimizer=None)
    mean, sd = model.fit(x[:, None], y - centre).predict(LINE[:, None], return_std=True)
    return mean + centre, sd


def at(values, x):
    return np.interp(x, LINE, values)


def improvement(mean, sd, best):
    return (mean - best) * stats.norm.cdf(mean, best, sd) + sd**2 * stats.norm.pdf(mean, best, sd)


def test_the_listing_and_the_docs_show_the_table_that_is_enforced(api, client):
    listed = client.methods()
    types = {part: [each["type"] for each in listed["parts"][part]] for part in listed["parts"]}
    assert {"type": "ucb", "options": {"beta": 4}}.items() <= listed["parts"]["acquisition"][2].items()
    assert listed["default"] == api.create().get()["method"]
    names = ["surrogate", "search", "acquisition", "batch"]
    legal = {mix for row in listed["combinations"] for mix in product(*(row[name] for name in names))}
    for mix in product(*(types[name] for name in names)):
        if mix not in legal:
            refused(
                api.post("/studies", json=definition(method=dict(zip(names, mix, strict=True)))), 422, "since"
            )

    manual = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    for row in COMBINATIONS:
        assert " | ".join(", ".join(f"`{each}`" for each in cell) for _, cell in row) in manual
    for part in chain(*listed["parts"].values()):
        assert {part["type"], *part["options"]} <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize(
    ("method", "types", "robust"),
    [
        ({"design": "lhs", "batch": "liar"}, "lhs gp ei liar alternating", True),
        ({"surrogate": "gp"}, "sobol gp ei believer global", False),
        ({"acquisition": "thompson"}, "sobol gp thompson greedy global", False),
        ({"search": "rembo"}, "sobol gp ei believer rembo", False),
        ({"surrogate": "tpe"}, "sobol tpe ei liar global", None),
        ({"surrogate": "none"}, "sobol none", None),
    ],
)
def test_what_is_left_out_is_filled_in(api, method, types, robust):
    resolved = api.create(method=method).get()["method"]
    assert [part["type"] for part in resolved.values() if part] == types.split()
    assert resolved["surrogate"].get("robust") == robust
    assert api.create(method=resolved).get()["method"] == resolved


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ({"surrogate": "forest", "acquisition": "kg"}, ['"kg"', "no covariance", '"ei" or "pi" or "ucb"']),
        ({"surrogate": "tpe", "acquisition": {"type": "ei", "xi": 1}}, ["drop its options"]),
        ({"acquisition": {"type": "ei", "beta": 1}}, ["method.acquisition", '"beta"']),
        ({"acquisition": {"type": "ucb", "beta": -1}}, ["method.acquisition.beta: -1"]),
        ({"acquisition": {"type": "ucb", "beta": "shedule"}}, ['"shedule"', "schedule"]),
        ({"surrogate": {"type": "gp", "length_scale": 0}}, ["method.surrogate.length_scale is 0"]),
        ({"surrogate": {"type": "gp", "period": 1}}, ['"periodic"']),
        ({"surrogate": {"type": "gp", "robust": True, "noise_sd": 0}}, ["drop robust"]),
        ({"design": {"type": "lhs", "size": 10**6}}, ["method.design.size", "10000"]),
        ({"design": 5}, ["method.design", "a name"]),
        ({"surrogate": {"type": "forest", "kernel": "rbf"}}, ["takes no options"]),
        ({"search": {"type": "additive", "groups": ["x", "y"]}}, ["one group or several"]),
        ({"search": {"type": "rembo", "dimensions": 3}}, ["dimensions is 3", "2"]),
        ({"search": {"type": "additive", "groups": [["x", "Y"]]}}, ['did you mean "y"']),
        ({"search": {"type": "additive", "groups": [["x", "y"], "x"]}}, ['"x" twice']),
    ],
)
def test_a_method_that_cannot_work_is_refused_with_the_reason(api, method, words):
    refused(api.post("/studies", json=definition(method=method)), 422, *words)


@pytest.mark.parametrize("design", ["sobol", "lhs"])
def test_sixteen_settings_fill_every_slice_across_asks(api, design):
    study = api.create(*cube(3), budget=16, method={"design": design, "surrogate": "none"})
    found = points(study.ask(5) + study.ask(1) + study.ask(10))
    assert np.array_equal(np.sort(16 * found // 1, axis=0).T, [range(16)] * 3)


def test_a_latin_hypercube_is_more_spread_out_than_nearly_all(api):
    found = points(api.create(*cube(3), method={"design": {"type": "lhs", "size": 12}}).ask(12))
    sampler = stats.qmc.LatinHypercube(3, rng=0)
    assert pdist(found).min() > np.quantile([pdist(sampler.random(12)).min() for _ in range(300)], 0.97)


def test_a_grid_is_full_and_then_refined(api):
    method = {"design": {"type": "grid", "size": 18}, "surrogate": "none"}
    study = api.create(real("x", 0, 8), real("y", 1, 1e4, log=True), categorical("c", [1, 2]), method=method)
    for count, x, y in ((18, [0, 4, 8], [1, 100, 1e4]), (32, range(0, 9, 2), np.logspace(0, 4, 5))):
        study.ask(count - 7), study.ask(7)
        assert np.array(sorted(points(study.trials()).tolist())) == pytest.approx(
            np.array([*product(x, y, [1, 2])])
        )


def test_a_grid_goes_on_past_the_settings_that_were_told(api):
    method = {"design": {"type": "grid", "size": 400}, "surrogate": "none"}
    whole_grid, resumed = (
        [trial["params"] for trial in api.create(method=method).ask(400)],
        api.create(method=method),
    )
    resumed.add(bowl, whole_grid[:300])
    assert [trial["params"] for trial in resumed.ask() + resumed.ask(99)] == whole_grid[300:]


@pytest.mark.parametrize("design", ["grid", "lhs"])
def test_a_cancelled_trial_leaves_no_hole_in_a_screen(api, design):
    study = api.create(real("x"), budget=10, method={"design": design, "surrogate": "none"})
    cancelled, *kept = study.ask(5)
    study.tell(trial=cancelled["id"], state="cancelled")
    assert sorted(np.minimum(10 * points(kept + study.ask(6))[:, 0] // 1, 9)) == [*range(10)]


def test_a_grid_too_large_to_list_is_spread_from_the_start(api):
    found = points(api.create(*cube(100), method={"design": "grid", "surrogate": "none"}).ask(32))
    assert set(found.ravel()) == {0, 1}
    assert np.mean(np.ptp(found, axis=0)) > 0.9


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ({"kernel": "rbf"}, RBF(0.1)),
        ({"kernel": "matern52"}, Matern(0.1, nu=2.5)),
        ({"kernel": "matern32"}, Matern(0.1, nu=1.5)),
        ({"kernel": "periodic", "period": 0.6, "length_scale": 0.8}, ExpSineSquared(0.8, 0.6)),
    ],
)
def test_fixed_hyperparameters_give_the_textbook_posterior(api, options, kernel):
    study = api.create(real("x"), goal="maximize", method={"surrogate": FIXED | options})
    study.tell(results=[{"params": {"x": x}, "value": value} for x, value in [*TOLD.items()][:3]])
    study.tell(trial=study.ask()[0]["id"], state="cancelled")  # it stores a fit, made on another scale
    study.tell(results=[{"params": {"x": x}, "value": value} for x, value in [*TOLD.items()][3:]])
    mean, sd = reference(kernel)
    for x in (0.0, 0.3, 0.55):
        expected = {
            "mean": at(mean, x),
            "low": at(mean - 1.959964 * sd, x),
            "high": at(mean + 1.959964 * sd, x),
        }
        assert study.predict(x=x) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("values", [(1e-6, 0, 0), (1e-30, 1e-20, 0), (1e-40, 1e-40, 1e-40)])
def test_results_that_happen_to_be_alike_leave_fixed_values_as_they_are(api, values):
    study = api.create(real("x"), method={"surrogate": FIXED | {"length_scale": 0.01}})
    study.tell(results=[{"params": {"x": x / 10}, "value": value, "sd": 3} for x, value in enumerate(values)])
    assert [study.predict(x=x)["high"] for x in (0.1, 0.9)] == pytest.approx(
        [1.96 * 4.5**0.5, 1.96 * 3], rel=1e-3
    )


@pytest.mark.parametrize("absurd", [1e6, 1e300])
def test_one_absurd_result_does_not_ruin_the_plain_gp(api, absurd):
    study = api.create(method={"acquisition": "ei"})
    study.run(bowl, 6)
    study.tell(params={"x": 0.95, "y": 0.05}, value=absurd)
    study.run(bowl, 10)
    assert bowl(study.recommended()["params"]) < 0.01


@pytest.mark.parametrize("method", [{}, {"surrogate": "gp"}, {"surrogate": "forest"}])
def test_results_that_have_converged_do_not_make_the_first_ones_absurd(api, method):
    study, first = api.create(real("x"), method=method), [0, 0.15, 0.5, 0.75, 1]
    study.add(
        lambda params: (params["x"] - 0.3) ** 2, [{"x": x} for x in [*first, *np.linspace(0.3, 0.3001, 30)]]
    )
    assert 0.1 < study.predict(x=1)["mean"] < 0.6  # 0.49 was told


def test_a_fitted_period_carries_on_where_there_are_no_results(api):
    def wave(params):
        return math.sin(2 * math.pi * params["x0"] / 0.17) ** 3

    study = api.create(*cube(1), method={"surrogate": {"type": "gp", "kernel": "periodic"}})
    study.add(wave, drawn(30, 1, high=0.55))
    for x in (0.72, 0.81, 0.98):
        assert study.predict(x0=x)["mean"] == pytest.approx(wave({"x0": x}), abs=0.05)


@pytest.mark.parametrize(
    ("acquisition", "score"),
    [
        ("ei", improvement),
        ({"type": "ei", "xi": 2}, lambda mean, sd, best: improvement(mean, sd, best + 2)),
        ("pi", lambda mean, sd, best: (mean - best - 0.015) / sd),
        ({"type": "pi", "xi": 1}, lambda mean, sd, best: (mean - best - 1) / sd),
        ("ucb", lambda mean, sd, _: mean + 2 * sd),
        ({"type": "ucb", "beta": 0}, lambda mean, sd, _: mean),
        ({"type": "ucb", "beta": "schedule"}, lambda mean, sd, _: mean + 4.897 * sd),
    ],
)
def test_the_suggestion_maximizes_the_acquisition(api, acquisition, score):
    [trial], (mean, sd) = on_a_line(api, acquisition=acquisition).ask(), reference()
    assert trial["params"]["x"] == pytest.approx(
        LINE[score(mean, sd, at(mean, [*TOLD]).max()).argmax()], abs=2e-3
    )


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("lie", "value"), [(None, None), ("worst", 98), ("mean", 101.7), ("best", 104)])
def test_a_pending_trial_stands_in_at_the_mean_or_at_the_lie(api, together, lie, value):
    study = on_a_line(api, batch={"type": "liar", "lie": lie} if lie else "believer")
    first, second = points(study.ask(2) if together else study.ask() + study.ask())[:, 0]
    before, _ = reference()
    stand_in = value or at(before, first)
    scores = improvement(*reference(stand_ins=[(first, stand_in)]), max(stand_in, at(before, [*TOLD]).max()))
    assert second == pytest.approx(LINE[np.where(abs(LINE - first) < 0.03, 0, scores).argmax()], abs=5e-3)


def test_without_noise_or_xi_the_probability_of_improvement_still_takes_a_step(api):
    [trial] = on_a_line(api, FIXED | {"noise_sd": 0}, acquisition="pi").ask()
    assert 0.004 < trial["params"]["x"] - 0.3 < 0.03


def test_no_acquisition_is_another_by_a_new_name(api):
    names = [*COMBINATIONS[0].acquisition, "thompson"]
    assert pdist([points(on_a_line(api, acquisition=name).ask(3))[:, 0] for name in names]).min() > 0.005


def test_the_recommendation_over_the_domain_is_the_optimum_of_the_mean(api, client):
    study, (mean, _) = on_a_line(api), reference()
    [anywhere] = study.get("best", scope="domain")["recommended"]
    assert anywhere["params"]["x"] == pytest.approx(LINE[mean.argmax()], abs=1e-3)
    assert anywhere["prediction"]["loss"]["mean"] == pytest.approx(mean.max(), abs=1e-3)
    assert (anywhere["trial"], study.recommended()["trial"]) == (None, 2)
    assert "Recommended: a new setting" in str(client.study(study.name).best(scope="domain"))


def test_the_recommendation_over_the_domain_names_its_trial_and_avoids_failures(api):
    study = api.create(whole("n", 0, 9))
    assert study.get("best", scope="domain") == {"observed": [], "recommended": []}
    study.add(lambda params: params["n"], [{"n": n} for n in range(1, 10, 2)])
    assert study.get("best", scope="domain")["recommended"][0]["params"] == {"n": 0}
    study.tell(params={"n": 0}, state="failed")
    assert study.get("best", scope="domain") == study.get("best")


@pytest.mark.parametrize("surrogate", ["forest", "tpe"])
def test_the_other_surrogates_close_in_on_the_optimum(api, surrogate):
    study = api.create(real("x"), real("y"), categorical("c", list("abcd")), method={"surrogate": surrogate})
    settings = study.run(lambda params: bowl(params) + (params["c"] != "c") / 2, 36)[-12:]
    assert np.median([bowl(params) for params in settings]) < 0.04  # at random it is 0.2
    assert sum(params["c"] == "c" for params in settings) >= 7


def test_a_forest_doubts_noisy_results(api):
    study, noise = api.create(*cube(1), method={"surrogate": "forest"}), np.random.default_rng(1)
    study.add(lambda _: noise.normal(), settings := drawn(30, 1))
    intervals = [study.predict(**params) for params in settings]
    assert sum(each["low"] < 0 < each["high"] for each in intervals) >= 20


def test_a_forest_predicts_and_tpe_does_not(api):
    forest, tpe = (api.create(*cube(1), method={"surrogate": surrogate}) for surrogate in ("forest", "tpe"))
    for study in (forest, tpe):
        study.add(lambda params: 7 + 3 * (params["x0"] > 0.5), drawn(30, 1))
    assert [*forest.predict(x0=0.1).values(), *forest.predict(x0=0.9).values()] == pytest.approx(
        [7] * 3 + [10] * 3, abs=1e-3
    )
    refused(tpe.post("predict", points=[]), 409, '"tpe"')


def test_a_trust_region_shrinks_and_starts_over_after_70_failures_in_10_dimensions(api):
    study = api.create(*cube(10), method={"search": "trust_region", "surrogate": FIXED | {"length_scale": 1}})
    losses = iter(range(1000))
    study.run(lambda _: next(losses), 5 + 70 + 6)
    trials = study.trials()
    assert [trial["proposed_by"] for trial in trials] == ["sobol"] * 5 + ["gp"] * 70 + ["sobol"] * 5 + ["gp"]
    found = points(trials)
    assert abs(found[5:75] - found[0]).reshape(7, -1).max(axis=1) == pytest.approx(0.4 / 2 ** np.arange(7))
    assert abs(found[80] - found[75]).max() == pytest.approx(0.4)
    assert study.recommended()["trial"] <= 75  # the first run is not forgotten


def test_a_better_result_beyond_the_bounds_does_not_shrink_a_trust_region(api):
    study, losses = api.create(method={"search": "trust_region"}), iter(range(100, 0, -1))
    study.tell(params={"x": 3, "y": 3}, value=0)
    study.run(lambda _: next(losses), 34)
    assert {trial["proposed_by"] for trial in study.trials()[5:]} == {"gp"}


def test_a_trust_region_counts_rounds_and_grows_after_three_successes(api):
    method = {"search": "trust_region", "surrogate": FIXED | {"length_scale": 1}}
    study = api.create(*cube(10), method=method | {"acquisition": {"type": "ucb", "beta": 1e4}})
    study.add(lambda params: params["x0"], drawn(5, 10))
    reaches = []
    for value in [9] * 6 + [-10, -20, -30, 9]:  # ceil(10 / 4) rounds of failures halve it
        centre, batch = points(study.get("best")["observed"]), study.ask(4)
        study.tell(
            results=[{"trial": trial["id"], "value": 9 if i else value} for i, trial in enumerate(batch)]
        )
        reaches.append(abs(points(batch) - centre).max())
    for reach, side in zip(reaches, [0.8] * 3 + [0.4] * 3 + [0.2] * 3 + [0.4], strict=True):
        assert reach == pytest.approx(side / 2)


def test_a_batch_crowds_into_a_small_trust_region(api):
    study, losses = api.create(method={"search": "trust_region", "surrogate": FIXED}), iter(range(100))
    best = study.run(lambda _: next(losses), 5 + 6 * 4)[0]
    assert abs(points(study.ask(6)) - [*best.values()]).max() <= 0.4 / 2**6 + 1e-9


def test_rembo_stays_in_its_embedding(api):
    study = api.create(*cube(300), method={"search": {"type": "rembo", "dimensions": 2}})
    study.run(lambda params: (params["x7"] - 0.3) ** 2 + (params["x9"] - 0.6) ** 2, 12)
    for pair in pairwise(range(10)):
        some = points(study.trials())[[*pair, 11]] - 0.5
        unclipped = some[:, np.all(abs(some) < 0.5, axis=0)]
        assert unclipped.shape[1] > 3
        assert np.linalg.matrix_rank(unclipped, tol=1e-9) == 2


def test_an_additive_model_completes_the_square(api):
    study = api.create(
        method={
            "search": {"type": "additive", "groups": [["x"], ["y"]]},
            "surrogate": FIXED | {"noise_sd": 0},
        }
    )
    study.tell(
        results=[
            {"params": {"x": x, "y": y}, "value": 1 + 2 * x + 5 * y} for x, y in ((0, 0), (1, 0), (0, 1))
        ]
    )
    assert study.predict(x=1, y=1) == pytest.approx({"mean": 8, "low": 8, "high": 8}, abs=1e-3)


def test_an_additive_model_learns_which_parameters_interact(api):
    def objective(params):
        x = [2 * value - 1 for value in params.values()]
        return x[0] * x[3] + x[1] * x[6] + x[2] ** 2 + x[4] ** 2 + x[5] + x[7] ** 2

    study = api.create(*cube(8), method={"search": "additive"})
    settings = drawn(100, 8)
    study.add(objective, settings[:90])
    assert [study.predict(**each)["mean"] for each in settings[90:]] == pytest.approx(
        [*map(objective, settings[90:])], abs=0.1
    )
    assert min(map(objective, study.run(objective, 2))) < -2.9
