"""Parameters that apply only under a condition."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_server.engine.history import History
from asktell_server.spec.definition import Definition
from helpers import categorical, definition, ok, ordinal, real, refused, whole
from legal import legal_methods


def when(parameter, **condition):
    return parameter | {"when": condition}


NESTED = [
    when(real("damping"), nesterov=[False]),
    categorical("solver", ["adam", "sgd", "lion"]),
    when(real("beta"), solver=["adam", "lion"]),
    when(real("momentum"), solver="sgd"),
    when(categorical("nesterov", [True, False]), solver=["sgd"]),
    real("rate"),
]


def loss(params):
    own = 0.2 + (params["beta"] - 0.5) ** 2 if "beta" in params else (params["momentum"] - 0.8) ** 2
    return (
        own
        + (params["rate"] - 0.3) ** 2
        + 0.1 * params.get("nesterov", 0)
        + (params.get("damping", 0.2) - 0.2) ** 2
    )


def assert_nested(params):
    own = {"momentum", "nesterov", *["damping"] * (params.get("nesterov") is False)}
    assert params.keys() == {"solver", "rate", *(own if params["solver"] == "sgd" else ["beta"])}


@pytest.mark.parametrize(
    ("method", "count", "goal"),
    [
        ({}, 36, 0.005),
        ({"surrogate": "gp"}, 36, 0.02),
        ({"surrogate": "forest"}, 60, 0.05),
        ({"surrogate": "tpe"}, 80, 0.05),
    ],
)
def test_each_model_finds_the_best_branch(api, method, count, goal):
    study = api.create(*NESTED, method=method)
    for params in [*study.run(loss, count), study.get("best", scope="domain")["recommended"][0]["params"]]:
        assert_nested(params)
    assert loss(study.recommended()["params"]) < goal


@pytest.mark.parametrize("method", list(legal_methods())[::7], ids=str)
def test_other_methods_keep_to_the_conditions(api, method):
    study = api.create(*NESTED, method=method)
    study.tell(results=[{"trial": trial["id"], "value": loss(trial["params"])} for trial in study.ask(6)])
    assert len(study.ask(2)) == 2
    for trial in study.trials():
        assert_nested(trial["params"])


@pytest.mark.parametrize("method", [{}, {"surrogate": "none", "design": "grid"}])
def test_a_finite_space_is_run_once_and_whole(api, method):
    switches = [when(whole(f"{m}.{i}", 0, 1), model=m) for m in range(6) for i in range(3)]
    study = api.create(whole("model", 0, 6), *switches, method=method)
    study.run(lambda params: sum(params.values()), 8)
    study.ask(100)
    assert len({json.dumps(trial["params"]) for trial in study.trials()}) == len(study.trials()) == 6 * 8 + 1
    assert ok(study.post("ask"))["status"] == "done"


def test_a_rare_branch_keeps_the_space_from_running_out(api):
    gates = [when(categorical(f"g{i}", [0, 1]), **({f"g{i - 1}": 1} if i else {})) for i in range(16)]
    study = api.create(*gates, when(real("x"), g15=1))
    assert len(study.ask(60)) == 60


@st.composite
def small_spaces(draw):
    parameters = []
    for index in range(draw(st.integers(1, 5))):
        parents = draw(st.lists(st.sampled_from(parameters), max_size=2)) if parameters else []
        condition = {
            p["name"]: [0, *draw(st.lists(st.sampled_from(p["values"]), max_size=1))] for p in parents
        }
        kind = draw(st.sampled_from([categorical, ordinal]))
        parameters.append(when(kind(f"p{index}", list(range(draw(st.integers(1, 3))))), **condition))
    return parameters


@settings(max_examples=60)
@given(small_spaces())
def test_a_space_counts_and_lists_its_settings(parameters):
    expected = set()
    for values in itertools.product(*(parameter["values"] for parameter in parameters)):
        setting = {}
        for parameter, value in zip(parameters, values, strict=True):
            if all(setting.get(name) in allowed for name, allowed in parameter["when"].items()):
                setting[parameter["name"]] = value
        expected.add(frozenset(setting.items()))
    space = History.empty(Definition(**definition(*reversed(parameters)))).space
    listed = space.decode(space.everything())
    assert (space.size, len(listed)) == (len(expected), len(expected))
    assert {frozenset(setting.items()) for setting in listed} == expected
    assert (space.encode(listed) == space.everything()).all()


def test_what_was_really_run_may_be_another_branch(api):
    study = api.create(*NESTED)
    adam, sgd = (
        {"solver": "adam", "beta": 0.5, "rate": 0.1},
        {"solver": "sgd", "momentum": 0.9, "nesterov": True},
    )
    refused(study.post("tell", params=adam | {"momentum": 0.9}, value=1), 422, '"momentum" applies only when')
    refused(
        study.post("tell", params=sgd | {"rate": 0, "nesterov": False}, value=1), 422, '"damping" is missing'
    )
    study.tell(params=adam, value=1)
    [corrected] = ok(study.post("trials/1/correct", params=sgd))["trials"]
    assert (corrected["params"], corrected["history"][0]["was"]["params"]["beta"]) == (
        sgd | {"rate": 0.1},
        0.5,
    )
    trial = next(trial for trial in study.ask(8) if trial["params"]["solver"] == "sgd")
    for _ in range(2):
        assert study.tell(trial=trial["id"], params=adam, value=2)["params"] == adam


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ([when(real("y"), slover=["sgd"])], 'did you mean "solver"'),
        ([when(real("y"), solver=["SGD"])], 'did you mean "sgd"'),
        ([when(real("y"), solver=[])], "when"),
        ([real("x"), when(real("y"), x=[0.5])], "the float"),
        ([whole("n", 0, 4, step=2), when(real("y"), n=[1])], "never is"),
        ([when(whole("a", 0, 1), b=1), when(whole("b", 0, 1), a=1)], "circle"),
        ([when(whole("a", 0, 1), a=1)], "circle"),
        ([when(whole("a", 0, 1), solver="sgd"), when(real("y"), a=1, solver="adam")], "can never hold"),
    ],
)
def test_a_condition_that_cannot_work_is_refused(api, parameters, words):
    refused(api.post("/studies", json=definition(NESTED[1], *parameters)), 422, words)
