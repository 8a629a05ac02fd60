"""What can be run: constraints, forbidden settings, candidates, and what an ask fixes or shares."""

import itertools
import math

import numpy as np
import pytest

from helpers import at_once, bowl, categorical, definition, mixture, ok, ordinal, real, refused, whole

METHODS = [
    {},
    {"acquisition": "thompson"},
    {"acquisition": "kg", "design": "lhs"},
    {"surrogate": "forest"},
    {"surrogate": "tpe"},
    {"search": "trust_region"},
    {"search": {"type": "rembo", "dimensions": 2}},
    {"search": "additive"},
    {"design": "grid", "surrogate": "none"},
    {"design": "random", "surrogate": "none"},
]


def parts(names="abc", **options):
    return [real(name, **options) for name in names]


def blend(params):
    return (params["a"] - 0.6) ** 2 + (params["b"] - 0.4) ** 2 + params["c"]


def distinct(settings):
    return len({tuple(params.items()) for params in settings})


def everything(study):
    settings = []
    while (reply := ok(study.post("ask", count=7)))["trials"]:
        settings += [trial["params"] for trial in reply["trials"]]
        study.tell(results=[{"trial": each["id"], "value": each["id"] % 5} for each in reply["trials"]])
    assert (reply["status"], "exhausted" in reply["reason"]) == ("done", True)
    return settings


@pytest.mark.parametrize("method", METHODS)
def test_every_method_honours_a_mixture_on_steps_and_a_forbidden_pair(api, method):
    study = api.create(
        *parts(step=0.05),
        real("heat", 20, 120),
        categorical("solvent", ["water", "ethanol"]),
        constraints=[mixture(*"abc"), {"coefficients": {"heat": 1, "a": 50}, "max": 110}],
        forbidden={"solvent": "water", "c": 0},
        method=method,
    )
    settings = study.run(blend, 4, batch=4)
    assert distinct(settings) == 16
    for params in settings:
        twentieths = [round(20 * params[name]) for name in "abc"]
        assert ([params[name] for name in "abc"], sum(twentieths)) == ([n / 20 for n in twentieths], 20)
        assert params["heat"] + 50 * params["a"] <= 110 + 1e-9
        assert (params["solvent"], params["c"]) != ("water", 0)


def test_a_mixtures_optimum_on_an_edge_is_found(api):
    study = api.create(*parts("abcde"), constraints=mixture(*"abcde"))
    settings = study.run(blend, 25)
    assert all(abs(sum(params.values()) - 1) < 1e-12 and min(params.values()) >= 0 for params in settings)
    assert min(map(blend, settings)) < 1e-3
    assert abs(sum(study.get("best", scope="domain")["recommended"][0]["params"].values()) - 1) < 1e-12


@pytest.mark.parametrize(
    ("parameters", "constraints", "count"),
    [
        (parts(step=0.25), [mixture(*"abc")], 15),
        (
            [whole(name, 0, 40) for name in "abc"],
            [{"coefficients": {"a": 6, "b": 10, "c": 15}, "min": 61, "max": 61}],
            3,
        ),
        (
            [ordinal("a", [1, 2, 4, 8], log=True), whole("b", 1, 4)],
            [{"coefficients": {"a": 1, "b": -2}, "min": 0}],
            7,
        ),
        (parts("ab"), [{"coefficients": {"a": 1, "b": 1}, "min": 2}], 1),
    ],
)
def test_a_constrained_space_is_exhausted_exactly(api, parameters, constraints, count):
    settings = everything(api.create(*parameters, constraints=constraints))
    assert distinct(settings) == len(settings) == count


@pytest.mark.parametrize(
    "constraint",
    [
        {"coefficients": dict.fromkeys("abcdef", 1), "max": 0.645},
        {"coefficients": {"a": 1, "b": -1}, "min": 0, "max": 1e-4},
    ],
)
def test_a_ten_thousandth_of_the_box_is_searched(api, constraint):
    settings = api.create(*parts("abcdef"), constraints=constraint).run(blend, 5, batch=4)
    sums = [
        sum(weight * params[name] for name, weight in constraint["coefficients"].items())
        for params in settings
    ]
    assert constraint.get("min", 0) - 1e-12 <= min(sums) <= max(sums) <= constraint["max"] + 1e-12
    assert min(math.dist(a.values(), b.values()) for a, b in itertools.combinations(settings[:4], 2)) > 0.03


def test_constraints_are_on_values_whatever_the_scale(api):
    study = api.create(
        real("x", 1e-3, 10, log=True),
        real("y", 1e9, 2e9),
        constraints={"coefficients": {"x": 1e8, "y": 1}, "min": 1.5e9, "max": 1.5e9},
    )
    for params in study.run(lambda params: abs(params["x"] - 2), 10):
        assert params["x"] * 1e8 + params["y"] == pytest.approx(1.5e9, rel=1e-12)
    assert study.recommended()["params"]["x"] == pytest.approx(2, abs=0.2)


def test_a_result_is_kept_whatever_it_breaks_but_not_recommended(api):
    study = api.create(*parts(), constraints=mixture(*"abc"), forbidden={"a": 1})
    weighed = {"a": 0.501, "b": 0.3, "c": 0.2}
    for value, params in enumerate([{"a": 0.9, "b": 0.9, "c": 0}, {"a": 1, "b": 0, "c": 0}, weighed]):
        study.tell(params=params, value=value)
    assert (study.get("best")["observed"][0]["id"], study.recommended()["params"]) == (1, weighed)


@pytest.mark.parametrize("method", METHODS)
def test_candidates_come_back_as_listed_and_once(api, method):
    rows = [{"x": round(n / 7, 3), "y": n * n % 11 / 10, "c": "ab"[n % 2]} for n in range(8)]
    parameters = real("x"), real("y"), categorical("c", ["a", "b"])
    study = api.create(*parameters, candidates=rows + rows[:2], forbidden={"x": 0}, method=method)
    assert sorted(everything(study), key=lambda params: params["x"]) == rows[1:]


def test_a_long_list_is_searched_to_its_best_row(api):
    rows = [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((20_000, 2)).tolist()]
    study = api.create(candidates=rows)
    settings = study.run(bowl, 16)
    assert all(params in rows for params in settings)
    assert min(map(bowl, settings)) <= sorted(map(bowl, rows))[3]
    assert (study.get()["candidates"], "candidates" in study.get(candidates=False)) == (rows, False)
    api.delete(study.path)


def test_a_candidate_that_ran_a_little_off_is_not_suggested_again(api):
    study = api.create(real("x"), candidates=[{"x": 0.2}, {"x": 0.6}])
    study.tell(params={"x": 0.4}, value=0)
    for trial in study.ask(2):
        study.tell(trial=trial["id"], value=trial["params"]["x"], params={"x": trial["params"]["x"] + 0.01})
    assert (study.ask(), study.recommended()["params"]) == ([], {"x": pytest.approx(0.21)})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"constraints": mixture("x", "y", total=3)}, ["no setting", "constraints"]),
        (
            {"constraints": [mixture("x", "y"), {"coefficients": {"x": 1, "y": 1}, "max": 0.9}]},
            ["no setting"],
        ),
        ({"parameters": parts(step=0.3), "constraints": mixture(*"abc")}, ["no setting", "steps"]),
        ({"parameters": [*parts(step=0.3), real()], "constraints": mixture(*"abc")}, ["no setting", "steps"]),
        ({"parameters": [real(), categorical("c", [1])], "forbidden": {"c": 1}}, ["no setting", "forbidden"]),
        ({"candidates": {"x": 1, "y": 1}, "constraints": mixture("x", "y")}, ["constraints and candidates"]),
        ({"constraints": mixture("x", "Y")}, ["constraints[0]", 'did you mean "y"']),
        ({"constraints": {"coefficients": {"x": 1}}}, ["min and max"]),
        ({"parameters": categorical("c", [1, 2]), "constraints": mixture("c")}, ['"c" is no number']),
        (
            {"parameters": categorical("c", ["water"]), "forbidden": {"c": "watr"}},
            ["forbidden[0]", '"water"'],
        ),
        ({"parameters": real("x", 1e15, 1e15 + 9), "constraints": mixture("x")}, ["rounding"]),
        ({"forbidden": [{}]}, ["forbid everything"]),
        ({"candidates": [{"x": 0, "y": 0}, {"x": 2, "y": 0}]}, ["candidates[1]", "outside"]),
        ({"candidates": [{"x": 0}]}, ["candidates[0]", '"y" is missing']),
        ({"candidates": [{}] * 200_001}, ["200,000"]),
        ({"parameters": real(context=True)}, ["nothing is chosen"]),
        ({"parameters": [real(), real("t", context=True, per_batch=True)]}, ["both per_batch and context"]),
        (
            {"parameters": [real(), real("t", context=True)], "method": {"surrogate": "tpe"}},
            ['"tpe"', "context"],
        ),
        ({"parameters": real(low=1, high=2, log=True, periodic=True)}, ["periodic"]),
        ({"parameters": categorical("c", ["a", "b"], descriptors={"a": [1]})}, ['lack "b"']),
        ({"parameters": categorical("c", ["a", "b"], descriptors={"a": [1], "b": [1, 2]})}, ["1 and 2"]),
        ({"replicates": True, "fidelity": {"name": "epochs", "low": 1, "high": 9}}, ["drop replicates"]),
    ],
)
def test_what_cannot_work_is_refused_at_creation(api, fields, words):
    body = definition(**fields)
    refused(api.post("/studies", json=body), 422, *words)
    assert api.get(f"/studies/{body['name']}").status_code == 404


@pytest.mark.parametrize("method", METHODS)
def test_fixed_values_are_kept_and_the_rest_is_chosen(api, method):
    study = api.create(
        *parts(), categorical("s", ["water", "oil"]), constraints=mixture(*"abc"), method=method
    )
    study.run(blend, 2, batch=3)
    settings = study.run(blend, 2, batch=3, fixed={"a": 0.123, "s": "oil"})
    assert {(params["a"], params["s"]) for params in settings} == {(0.123, "oil")}
    assert [params["b"] + params["c"] for params in settings] == pytest.approx([0.877] * 6)
    assert distinct(settings) == 6


def test_the_best_setting_with_a_fixed_value_is_found(api):
    study = api.create()
    study.run(lambda params: (params["y"] - params["x"]) ** 2 + params["x"], 8)
    study.run(lambda params: (params["y"] - params["x"]) ** 2 + params["x"], 5, fixed={"x": 0.8})
    [best] = study.get("best", fixed='{"x": 0.8}')["recommended"]
    assert best["params"] == {"x": 0.8, "y": pytest.approx(0.8, abs=0.05)}


def test_a_whole_fixed_setting_is_run_again_within_the_budget(api):
    study, baseline = api.create(budget=5), {"x": 0.5, "y": 0.25}
    assert study.run(bowl, 1, batch=3, fixed=baseline) == [baseline] * 3
    reply = ok(study.post("ask", count=3, fixed=baseline))
    assert ([trial["params"] for trial in reply["trials"]], "budget" in reply["reason"]) == (
        [baseline] * 2,
        True,
    )


def test_simultaneous_asks_each_get_their_own_fixed_values_or_refusal(api):
    study = api.create(
        real("x"),
        real("y"),
        constraints={"coefficients": {"x": 1, "y": 1}, "min": 0.5, "max": 1.5},
        forbidden={"x": 0.9},
    )
    wishes = [{"x": 0.1}, {}, {"x": 2}, {"x": 0.2}, {"X": 0}, {"x": 0.9}, {"x": 1, "y": 1}, {"x": 0.1}]
    replies = at_once(*(lambda fixed=fixed: study.post("ask", count=2, fixed=fixed) for fixed in wishes))
    for index, words in {
        2: "outside",
        4: 'did you mean "x"',
        5: "no setting",
        6: "breaks a constraint",
    }.items():
        refused(replies[index], 422, "fixed", words)
    for index in (0, 1, 3, 7):
        assert [
            wishes[index].items() <= trial["params"].items() for trial in ok(replies[index])["trials"]
        ] == [True] * 2


def test_a_fixed_slice_runs_out_before_the_space(api):
    study = api.create(whole("n", 1, 2), categorical("c", ["a", "b"]), real("m", when={"c": "b"}))
    reply = ok(study.post("ask", count=3, fixed={"c": "a"}))
    assert (len(reply["trials"]), reply["reason"]) == (
        2,
        'every setting with {"c": "a"} is pending or has been run',
    )
    assert {trial["params"]["c"] for trial in study.ask(2, fixed={"m": 0.5})} == {"b"}


@pytest.mark.parametrize("method", [{}, {"surrogate": "tpe"}, {"design": "lhs", "surrogate": "none"}])
def test_a_plate_shares_its_temperature(api, method):
    study = api.create(real("x"), real("y"), real("heat", 20, 120, per_batch=True), method=method)
    plates = [study.run(lambda params: bowl(params) + params["heat"] / 99, 1, batch=96) for _ in range(2)]
    plates += [[trial["params"] for trial in plate] for plate in at_once(*[lambda: study.ask(3)] * 2)]
    assert [len({params["heat"] for params in plate}) for plate in plates] == [1] * 4
    assert distinct(itertools.chain(*plates)) == 198
    assert plates[0][0]["heat"] != plates[1][0]["heat"]


@pytest.mark.parametrize("peak", [25, 115])
def test_a_few_plates_find_a_temperature_far_from_the_first(api, peak):
    study = api.create(real("x"), real("y"), whole("heat", 20, 120, step=5, per_batch=True))
    run = study.run(lambda params: bowl(params) + ((params["heat"] - peak) / 200) ** 2, 4, batch=12)
    heats = [params["heat"] for params in run[::12]]
    assert min(heats[:3]) < 50 < 90 < max(heats[:3])
    assert abs(heats[3] - peak) <= 15


def test_an_expired_trial_goes_out_again_only_where_it_fits(api):
    study = api.create(real("x"), real("heat", per_batch=True))
    first, second = (study.ask(1, fixed={"heat": heat})[0] for heat in (0.1, 0.2))
    study.tell(results=[{"trial": trial["id"], "state": "expired"} for trial in (first, second)])
    assert study.ask(fixed={"heat": 0.3})[0]["parent"] is None
    assert [(trial["parent"], trial["params"]["heat"]) for trial in study.ask(2)] == [(1, 0.1), (None, 0.1)]


def test_with_replicates_the_search_returns_to_the_best_and_never_to_a_failure(api):
    study, noise = api.create(categorical("c", [0, 1, 2, 9]), replicates=True), np.random.default_rng(0)
    settings = study.run(
        lambda params: None if params["c"] == 9 else params["c"] + noise.normal(0, 0.3), 6, batch=4
    )
    chosen = [params["c"] for params in settings]
    assert (sorted(chosen[:4]), chosen.count(9), max(chosen, key=chosen.count)) == ([0, 1, 2, 9], 1, 0)


def test_a_setting_that_always_comes_out_otherwise_is_asked_for_once(api):
    study, planned = api.create(whole("heat", 20, 100, step=10)), []
    while trials := study.ask():
        planned.append(heat := trials[0]["params"]["heat"])
        study.tell(trial=trials[0]["id"], value=abs(heat - 60), params={"heat": heat + 1})
        assert len(planned) <= 9
    assert sorted(planned) == [*range(20, 101, 10)]


def test_a_stepped_mixture_at_an_exact_price_is_still_searched(api):
    prices = dict(zip("abcdefg", [1.27, 2.65, 3.98, 5.61, 7.87, 8.96, 4.51], strict=True))
    constraints = [mixture(*prices), {"coefficients": prices, "min": 4.9065, "max": 4.9065}]
    study = api.create(*parts(prices, step=0.01), constraints=constraints)
    for params in study.run(blend, 3, batch=8):
        assert [sum(params.values()), sum(prices[name] * params[name] for name in prices)] == pytest.approx(
            [1, 4.9065]
        )
    assert {trial["proposed_by"] for trial in study.trials()[8:]} == {"gp"}


@pytest.mark.parametrize("slack", [1e-12, 1e-10, 1e-9, 1e-7])
def test_a_mixture_with_a_tolerance(api, slack):
    study = api.create(*parts(), constraints=mixture(*"abc") | {"min": 1 - slack, "max": 1 + slack})
    assert [sum(params.values()) for params in study.run(blend, 2, batch=5)] == pytest.approx([1] * 10)
    refused(study.post("ask", fixed={"a": 0.5, "b": 0.509, "c": 0}), 422, "breaks a constraint")
