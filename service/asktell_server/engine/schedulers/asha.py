"""Asynchronous successive halving (Li et al. 2020)."""

from collections.abc import Iterator

import numpy as np

from asktell_server.engine.history import History
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.orders import Order, never_waiting, paused


def asha_orders(history: History, purse: Purse) -> Iterator[Order]:
    rungs = history.definition.rungs
    return never_waiting(_promotions(history), Order(rungs[0]), rungs[-1], purse)


def _promotions(history: History) -> Iterator[Order]:
    """From the highest rung down, the best first."""
    scheduler, rungs = history.definition.resolved_method.scheduler, history.definition.rungs
    assert scheduler
    runs, rows = history.runs, paused(history)
    for rung in reversed(range(len(rungs) - 1)):
        losses = runs.latest[:, rung]
        best = np.argsort(losses, kind="stable")[: np.sum(~np.isnan(losses)) // scheduler.eta]
        yield from (
            Order(rungs[rung + 1], row)
            for row in best[np.isin(best, rows[runs.passed[rows] == rung])].tolist()
        )
