"""Generated studies with generated results: whatever happens, suggestions are valid and new."""

import math
from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_server.engine.history import History
from asktell_server.engine.model import fit
from asktell_server.engine.propose import propose
from asktell_server.engine.state import State
from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import Trial
from helpers import categorical, definition, ordinal, real, whole
from legal import legal_methods

numbers = st.floats(-1e300, 1e300)
positive = st.floats(1e-300, 1e300)


def bounds(values):
    return st.tuples(values, values).map(sorted)


parameters = st.one_of(
    bounds(numbers).map(lambda ends: real("", *ends)),
    bounds(positive).map(lambda ends: real("", *ends, log=True)),
    st.builds(
        lambda ends, step: real("", ends[0] / 100, ends[1] / 100, step=step / 100),
        bounds(st.integers(-500, 500)),
        st.integers(1, 200),
    ),
    st.builds(
        lambda ends, step, log: whole("", *ends, step=step, log=log),
        bounds(st.integers(1, 2**53)),
        st.integers(10, 20),
        st.booleans(),
    ),
    bounds(st.integers(-3, 3)).map(lambda ends: whole("", *ends)),
    st.lists(numbers, min_size=1, max_size=4, unique=True).map(lambda values: ordinal("", values)),
    st.lists(st.text(max_size=2), min_size=1, max_size=4, unique=True).map(
        lambda values: categorical("", values)
    ),
)
results = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(0, 1)
    | st.sampled_from(["failed", "pending"])
)
fixed = st.fixed_dictionaries(
    {"type": st.just("gp")},
    optional={
        "kernel": st.just("rbf"),
        "length_scale": st.floats(1e-6, 1e6),
        "signal_sd": positive,
        "noise_sd": st.just(0) | positive,
    },
)
acquisitions = st.one_of(
    st.sampled_from(["thompson", "kg", "es", "pes", "mes"]),
    st.fixed_dictionaries({"type": st.sampled_from(["ei", "pi"]), "xi": st.floats(0, 1e300)}),
    st.fixed_dictionaries({"type": st.just("ucb"), "beta": st.floats(0, 1e12) | st.just("schedule")}),
)
methods = st.one_of(
    st.just({}),
    st.sampled_from(list(legal_methods())),
    st.fixed_dictionaries(
        {
            "surrogate": fixed,
            "acquisition": acquisitions,
            "batch": st.sampled_from(["greedy", "believer", "liar"]),
        }
    ),
)


def assert_valid(parameter, value):
    if "values" in parameter:
        assert value in parameter["values"]
        return
    assert type(value).__name__ == parameter["type"]
    assert parameter["low"] <= value <= parameter["high"]
    if "step" in parameter:
        assert (Decimal(repr(value)) - Decimal(repr(parameter["low"]))) % Decimal(
            repr(parameter["step"])
        ) == 0


@settings(max_examples=60)
@given(
    st.lists(parameters, min_size=1, max_size=4),
    methods,
    st.lists(st.lists(results, min_size=1, max_size=5), min_size=4, max_size=6),
)
def test_suggestions_are_valid_and_new(unnamed, method, batches):
    declared = [parameter | {"name": f"p{index}"} for index, parameter in enumerate(unnamed)]
    history, state, seen = History.empty(Definition(**definition(*declared, method=method))), State(), set()
    for batch in batches:
        proposal = propose(fit(history, state), seed=0, count=len(batch))
        state, trials = State.model_validate_json(proposal.state.model_dump_json()), []
        for choice, prediction, result in zip(proposal.choices, proposal.predictions, batch, strict=False):
            for parameter in declared:
                assert_valid(parameter, choice.params[parameter["name"]])
            assert tuple(choice.params.values()) not in seen
            seen.add(tuple(choice.params.values()))
            for interval in (prediction or {}).values():
                assert -math.inf < interval.low <= interval.mean <= interval.high < math.inf
            outcome = (
                {"state": result}
                if isinstance(result, str)
                else {"state": "completed", "values": {"loss": result}}
            )
            trials.append(
                Trial(
                    id=len(seen),
                    root=len(seen),
                    params=choice.params,
                    proposed_by=choice.proposed_by,
                    created_at=datetime.now(UTC),
                    **outcome,
                )
            )
        history = history.updated(trials)
        if len(trials) < len(batch) and history.space.size < math.inf:
            assert len(seen) == history.space.size
