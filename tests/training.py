"""Simulated training jobs for the tests of fidelity studies."""

import random

from helpers import bowl, ok


def epochs(high=27, low=1, **more):
    return {"name": "epochs", "low": low, "high": high, **more}


def curve(params, fidelity):
    return bowl(params) + 1 / fidelity


def report(study, trial, fidelity, value):
    return ok(study.post(f"trials/{trial}/report", fidelity=fidelity, value=value))["stop"]


def finish(study, trial, loss=curve, reports=False):
    """Runs a trial to its fidelity or until it is stopped, and tells. A loss of None is a failure."""
    for epoch in range(1, trial["fidelity"] + 1) if reports else [trial["fidelity"]]:
        if (value := loss(trial["params"], epoch)) is None:
            return study.tell(trial=trial["id"], state="failed")
        if reports and report(study, trial["id"], epoch, value):
            break
    return study.tell(trial=trial["id"], value=value)


def campaign(study, workers=1, end=finish, between=lambda ended: None):
    """Keeps that many trials running, which end in a random order. Returns the statuses of the asks."""
    running, statuses, order, ended = [], [], random.Random(0), 0
    while True:
        reply = ok(study.post("ask", count=workers - len(running)))
        running += reply["trials"]
        statuses.append(reply["status"])
        if not running:
            assert reply["status"] == "done", reply
            return statuses
        end(study, running.pop(order.randrange(len(running))))
        between(ended := ended + 1)
