"""One contract for every legal method. A quick run takes a sample that holds every part."""

import json
from itertools import product

from asktell_server.process import ServerProcess
from helpers import LONG, Api, categorical, ok, ordinal, real, whole
from legal import legal_methods

MIXED = [
    real("rate", 1e-4, 1, log=True),
    real("heat", 20, 120, step=0.5),
    whole("layers", 1, 6),
    ordinal("nozzle", [0.2, 0.4, 0.8]),
    categorical("solvent", ["water", 7, True]),
]
TINY = [whole("a", 0, 1), ordinal("b", [1, 10]), categorical("c", ["x", "yy"])]


def loss(params):
    return sum(
        len(value) if isinstance(value, str) else value / rank
        for rank, value in enumerate(params.values(), 1)
    )


def assert_valid(parameters, trials):
    assert len({json.dumps(trial["params"]) for trial in trials}) == len(trials)
    for trial, parameter in product(trials, parameters):
        value = trial["params"][parameter["name"]]
        if "values" in parameter:
            assert json.dumps(value) in map(json.dumps, parameter["values"])
        else:
            assert type(value).__name__ == parameter["type"]
            assert parameter["low"] <= value <= parameter["high"]
            assert "step" not in parameter or (value - parameter["low"]) % parameter["step"] == 0


def tell_with_a_failure(study, trials):
    told = [{"trial": trial["id"], "value": loss(trial["params"])} for trial in trials[1:]]
    study.tell(results=[{"trial": trials[0]["id"], "state": "failed"}, *told])


def a_campaign(api, method):
    """It yields where the server restarts, with trials out."""
    mixed, tiny = api.create(*MIXED, method=method), api.create(*TINY, method=method)
    tell_with_a_failure(mixed, mixed.ask(4))
    tell_with_a_failure(tiny, tiny.ask(5))
    batch = mixed.ask(2)
    assert len(batch) == 2
    yield
    mixed.tell(trial=batch[0]["id"], value=loss(batch[0]["params"]))
    [last] = mixed.ask()
    assert_valid(MIXED, mixed.trials())
    assert mixed.states() == ["failed", *["completed"] * 4, "pending", "pending"]
    resolved = mixed.get()["method"]
    surrogate = resolved["surrogate"]["type"]
    assert last["proposed_by"] == (resolved["design"]["type"] if surrogate == "none" else surrogate)
    assert ("prediction" in last) == (surrogate in ("gp", "forest"))
    assert_valid(MIXED, mixed.get("best", scope="domain")["recommended"])

    rest = ok(tiny.post("ask", count=5))
    assert (len(rest["trials"]), "exhausted" in rest["reason"]) == (3, True)
    assert_valid(TINY, tiny.trials())
    assert ok(tiny.post("ask"))["status"] == "done"
    yield


def sample(methods):
    seen = set()
    for index, method in enumerate(methods):
        parts = set(map(json.dumps, method.items()))
        if LONG or index % 9 == 0 or parts - seen:
            seen |= parts
            yield method


def test_every_method_keeps_the_contract(url, subtests):
    with ServerProcess(url) as server, Api(server.url) as api:
        campaigns = {json.dumps(method): a_campaign(api, method) for method in sample(legal_methods())}

        def advance():
            for method, campaign in campaigns.items():
                with subtests.test(method):
                    next(campaign)

        advance()
        server.kill()
        server.start()
        advance()
