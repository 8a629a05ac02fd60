"""Generated lab campaigns: each is refused at creation with a reason, or suggests only what may be run."""

import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import LONG, Study, categorical, definition, goals, mixture, ok, ordinal, real, refused, whole

SOLVENTS = ["water", "oil", "DMSO"]
DESCRIBED = {"descriptors": {"water": [1, 5], "oil": [2, 0], "DMSO": [4, 1]}}


def either(*choices):
    return st.sampled_from(choices)


parameters = st.tuples(
    either(real("a"), real("a", step=0.1), real("a", 0.01, 1, log=True), ordinal("a", [0, 0.25, 0.5, 1])),
    either(
        real("b"), real("b", step=0.25), whole("b", 0, 1), real("b", per_batch=True), real("b", periodic=True)
    ),
    either({}, DESCRIBED, {"per_batch": True}).map(lambda options: categorical("s", SOLVENTS, **options)),
    either(
        real("t", context=True),
        categorical("t", [], context=True),
        whole("t", 1, 3, when={"s": "oil"}),
        real("t", 2, 2),
    ),
)
terms = st.fixed_dictionaries(
    {},
    optional={
        "constraints": either(
            [mixture("a", "b")], [{"coefficients": {"a": 2, "b": -1}, "min": 0.2, "max": 0.6}]
        ),
        "forbidden": either([{"s": "water"}], [{"s": "oil", "b": 0}, {"a": 0.5}]),
        "candidates": st.just(
            [{"a": a, "b": b, "s": s} for a, b in [(1, 0), (0.25, 0), (0.5, 0.5)] for s in SOLVENTS]
        ),
        "replicates": st.booleans(),
    },
)
wishes = either(
    {},
    {"objectives": goals(loss="minimize", cost="maximize")},
    {"objectives": {"name": "loss", "goal": "target", "target": 1}, "limits": {"name": "cost", "min": 0.5}},
    {"objectives": None, "feedback": "preference"},
    {"method": {"surrogate": "forest"}},
    {"method": {"surrogate": "tpe", "design": {"type": "grid", "size": 3}}},
    {"method": {"acquisition": "mes", "search": "trust_region", "batch": "greedy"}},
)
outcomes = st.floats(-1e300, 1e300) | st.floats(0, 2) | st.none()


def assert_allowed(body, params):
    for constraint in body.get("constraints", ()):
        total = sum(weight * params[name] for name, weight in constraint["coefficients"].items())
        assert constraint["min"] - 1e-12 <= total <= constraint["max"] + 1e-12
    assert not any(combination.items() <= params.items() for combination in body.get("forbidden", ()))
    assert any(row.items() <= params.items() for row in body.get("candidates", [{}]))
    assert all(0 <= params[name] <= 1 for name in "ab")


@settings(max_examples=400 if LONG else 30)
@given(parameters=parameters, terms=terms, wishes=wishes, results=st.lists(outcomes, min_size=7, max_size=7))
def test_features_combine(api, parameters, terms, wishes, results):
    body, results, seen = definition(*parameters, **terms, **wishes), itertools.cycle(results), []
    if (response := api.post("/studies", json=body)).status_code != 201:
        refused(response, 422)
        return
    study, tasting = Study(api, body["name"]), "feedback" in body
    for turn, fixed in enumerate([{}, {}, {"s": "DMSO"}, {}]):
        listed = study.ask(4, fixed=fixed)
        new = [trial for trial in listed if trial["state"] == "pending"]
        for trial in new:
            assert_allowed(body, trial["params"] | fixed)
            assert fixed.items() <= trial["params"].items()
            seen.append(
                json.dumps(
                    trial["params"] | ({"t": 0} if parameters[3].get("context") else {}), sort_keys=True
                )
            )
        for shared in (each["name"] for each in parameters if each.get("per_batch")):
            assert len({trial["params"][shared] for trial in new}) <= 1
        for first, second in zip(listed[::2], listed[1::2], strict=True) if tasting else ():
            study.tell(winner=second["id"], loser=first["id"])
        for trial in () if tasting else new:
            values = {"loss": (loss := next(results)), "cost": next(results)}
            context = {"params": {"t": turn}} if parameters[3].get("context") else {}
            study.tell(
                trial=trial["id"], **context, **({"state": "failed"} if loss is None else {"values": values})
            )
    assert tasting or body.get("replicates") or len(set(seen)) == len(seen)
    for recommendation in ok(api.get(f"{study.path}/best?scope=domain"))["recommended"]:
        assert_allowed(body, recommendation["params"])
    assert study.load(study.export())[0] == 0
