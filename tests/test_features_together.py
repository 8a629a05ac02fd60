"""Features in combination: a study is refused with a reason, or suggests valid settings and can be shown."""

import html
import json
import random
import re
from itertools import combinations

import pytest
from pydantic import ValidationError

import direct
from asktell_server.dashboard import panels
from asktell_server.spec.requests import Correct, Create, Update
from asktell_server.spec.roles import Grant, Role
from asktell_server.studies import catalogue, telling, updating
from asktell_server.studies.snapshots import Snapshots
from helpers import LONG, categorical, definition, goals, mixture, ordinal, real, whole

TAG = "<u>"  # in every name, where it must stay text
X, Y, KIND, LOSS = (f"{name}{TAG}" for name in ("x", "y", "kind", "loss"))
KINDS = [TAG, 7, True]
PARTS = ["a", "b", "c"]


def method(**parts):
    return {"method": parts}


FEATURES = {
    "log": {"parameters": [real("rate", 1e-9, 1, log=True)]},
    "steps": {"parameters": [real("heat", 20, 120, step=0.5), whole("layers", 1, 64, log=True)]},
    "ordinals": {"parameters": [ordinal("size", ["S", "M", "L"]), ordinal("nozzle", [0.2, 0.8], log=True)]},
    "constants": {"parameters": [real("one", 1, 1), categorical("only", ["it"])]},
    "conditions": {"parameters": [real("dose", when={KIND: [7]}), whole("turns", 1, 3, when={KIND: [TAG]})]},
    "periodic": {"parameters": [real("angle", 0, 360, periodic=True)]},
    "per_batch": {"parameters": [real("oven", 100, 200, per_batch=True)]},
    "drift": {"parameters": [{"name": "hours", "type": "float", "context": True}]},
    "lots": {"parameters": [{"name": "lot", "type": "categorical", "context": True}]},
    "descriptors": {"parameters": [categorical("base", ["p", "q"], descriptors={"p": [1, 2], "q": [2, 0]})]},
    "mixture": {"parameters": [real(part, step=0.1) for part in PARTS], "constraints": [mixture(*PARTS)]},
    "inequality": {"constraints": [{"coefficients": {X: 1, Y: 2}, "max": 1.2}]},
    "forbidden": {"forbidden": [{KIND: True}]},
    "candidates": {},
    "two objectives": {"objectives": goals(gain="maximize")},
    "target": {"objectives": [{"name": "pH", "goal": "target", "target": 0.7}]},
    "limits": {"limits": [{"name": "cost", "max": 1.0}]},
    "preference": {"feedback": "preference"},
    "fidelity": {"fidelity": {"name": "epochs", "low": 1, "high": 3}},
    "hyperband": {"fidelity": {"name": "epochs", "low": 1, "high": 3}, **method(scheduler="hyperband")},
    "replicates": {"replicates": True},
    "budget": {"budget": 7},
    "forest": method(surrogate="forest"),
    "tpe": method(surrogate="tpe"),
    "design alone": method(surrogate="none"),
    "greedy": method(batch="greedy"),
    **{name: method(acquisition=name) for name in ("thompson", "ucb", "kg")},
    **{name: method(search=name) for name in ("trust_region", "rembo", "additive")},
    **{
        name: {}
        for name in ("failures", "expiries", "equal results", "absurd result", "correction", "update")
    },
}


def study_with(features, rng):
    fields = definition(real(X), real(Y), categorical(KIND, KINDS), name=TAG, method={})
    fields["objectives"] = goals(**{LOSS: "minimize"})
    for field, more in (each for feature in features for each in FEATURES[feature].items()):
        joined = {list: lambda a, b: (a or []) + b, dict: lambda a, b: (a or {}) | b}
        fields[field] = joined.get(type(more), lambda _, b: b)(fields.get(field), more)
    fields["method"] |= {"design": {"type": "sobol", "size": 3}}
    if "preference" in features:
        del fields["objectives"][0]
    if "candidates" in features:
        fields["candidates"] = [any_setting(fields, rng) for _ in range(200)]
    return fields


def any_setting(study, rng):
    setting = {}
    for each in (each for each in study["parameters"] if not each.get("context")):
        if applies(each, setting):
            ends = [each.get("low"), each.get("high")]
            free = each["name"] in (X, Y)
            setting[each["name"]] = rng.random() if free else rng.choice(each.get("values", ends[:1]))
    return setting | (dict(zip(PARTS, rng.sample([0.2, 0.3, 0.5], 3), strict=True)) if "a" in setting else {})


def applies(parameter, setting):
    return all(setting[name] in values for name, values in parameter.get("when", {}).items())


def assert_valid(study, trials):
    for params in (trial.params for trial in trials):
        for each in (each for each in study["parameters"] if not each.get("context")):
            assert (each["name"] in params) == applies(each, params)
            if (value := params.get(each["name"])) is not None and "values" in each:
                assert json.dumps(value) in map(json.dumps, each["values"])
            elif value is not None:
                assert each["low"] <= value <= each["high"]
                steps = (value - each["low"]) / each.get("step", 1)
                assert steps == pytest.approx(round(steps)) or (
                    each["type"] == "float" and "step" not in each
                )
        for each in study.get("constraints", []):
            total = sum(weight * params[name] for name, weight in each["coefficients"].items())
            assert each.get("min", 0) - 1e-9 <= total <= each["max"] + 1e-9
        assert params[KIND] is not True or "forbidden" not in study
        assert any(each.items() <= params.items() for each in study.get("candidates", [{}]))
    assert len({trial.params.get("oven") for trial in trials}) <= 1


def result_of(trial, features, rng):
    x, y = trial.params[X], trial.params[Y]
    values = {LOSS: (x - 0.3) ** 2 + y + 1 / (trial.fidelity or 1), "gain": x, "pH": y, "cost": x + y}
    if "equal results" in features:
        values = dict.fromkeys(values, 1.0)
    if "absurd result" in features and trial.id % 4 == 1:
        values[LOSS] = rng.choice([-1.7e308, 1e300])
    for feature, state in (("failures", "failed"), ("expiries", "expired")):
        if feature in features and rng.random() < 0.3:
            return {"trial": trial.id, "state": state}
    return {"trial": trial.id, "values": values}


def assert_shown(snapshots, **query):
    for name, panel in panels.PANELS.items():
        fields = {field: value for field, value in query.items() if field in panel.query.model_fields}
        page = panels.drawn(snapshots, TAG, name, panel.query(**fields), Grant(Role.admin))
        assert TAG not in page
        for figure in map(html.unescape, re.findall('data-figure="([^"]*)"', page)):
            assert TAG not in json.dumps(json.loads(figure, parse_constant=pytest.fail))


def run(database, snapshots, study, features, rng):
    contexts = [each["name"] for each in study["parameters"] if each.get("context")]
    for step in range(4):
        preference = "preference" in features
        trials = direct.ask(
            database, 2 if preference else 3, name=TAG, fixed=dict.fromkeys(contexts, step)
        ).trials
        assert trials or "budget" in features
        assert_valid(
            study, [each for each in trials if each.state == "pending" and each.proposed_by != "promotion"]
        )
        if step == 0:
            assert_shown(snapshots, trial=1)
        if preference and trials:
            winner, loser = sorted(trials, key=lambda trial: trial.params[X])
            direct.tell(database, TAG, winner=winner.id, loser=loser.id)
        elif trials:
            direct.tell(database, TAG, results=[result_of(trial, features, rng) for trial in trials])
        if step == 1 and "correction" in features:
            telling.correct(database, TAG, 2, Correct(excluded=True, params={X: 1.5}))
        if step == 1 and "update" in features:
            bounds = (-0.1, 1.1) if "candidates" in features else (0.1, 0.9)
            study["parameters"][:3] = real(X, *bounds), real(Y), categorical(KIND, [*KINDS, "new"])
            request = Update(parameters=study["parameters"])
            assert updating.commit(database, TAG, request, updating.draft(snapshots, TAG, request))


def refusal_of(features):
    try:
        Create(**study_with(features, random.Random(0)))
    except ValidationError as error:
        return error.errors()[0]["msg"]
    return None


def groups_to_run():
    """Every pair takes minutes, so the quick form runs each feature once, with up to three others."""
    if LONG:
        return [pair for pair in combinations(FEATURES, 2) if not refusal_of(pair)]
    groups = []
    for name in random.Random(0).sample(list(FEATURES), len(FEATURES)):
        fitting = (group for group in groups if len(group) < 4 and not refusal_of([*group, name]))
        if group := next(fitting, None):
            group.append(name)
        else:
            groups.append([name])
    return [*groups, ["absurd result", "log"]]  # its axes reach the largest floats


def test_a_refusal_gives_a_remedy():
    refusals = {refusal_of(pair) for pair in combinations(FEATURES.keys() - {"candidates"}, 2)} - {None}
    assert refusals
    assert [refusal for refusal in refusals if "; " not in refusal] == []


@pytest.mark.parametrize("features", groups_to_run(), ids="+".join)
def test_a_study_that_is_not_refused_runs(database, features):
    rng, snapshots = random.Random(str(features)), Snapshots(database)
    request = Create(**(study := study_with(features, rng)))
    catalogue.create_study(database, request)
    run(database, snapshots, study, features, rng)
    assert_shown(snapshots, trial=2)
    assert_shown(
        snapshots, trial=2, results=4, outcome=(request.outcomes or [None])[-1], by="params", name=KIND
    )
