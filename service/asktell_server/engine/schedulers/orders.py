"""What the schedulers share: the orders that they give, and the trials that could go further."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import numpy as np

from asktell_server.engine.arrays import Rows
from asktell_server.engine.history import History
from asktell_server.engine.purse import Purse
from asktell_server.spec.replies import Mark


@dataclass(frozen=True)
class Order:
    """To run a new setting, or that of the trial in the row `parent`."""

    fidelity: float = 0
    parent: int | None = None
    bracket: int | None = None
    bars: list[Mark] = field(default_factory=list)

    @property
    def new(self) -> bool:
        return self.parent is None


def paused(history: History) -> Rows:
    """The last trials of the chains that could go further: the furthest first, and of those the best.

    A chain ends with a failure, and with a trial that gets no further than those before it.
    """
    runs, trials = history.runs, history.trials
    tips, passed_before = runs.last_of_each_chain(trials.taken), np.full(len(history), -1)
    reissued = trials.parents[trials.again] - 1  # a late result and its reissue are the same step
    earlier = np.setdiff1d(np.arange(len(history)), np.append(tips, reissued))
    np.maximum.at(passed_before, runs.roots[earlier], runs.passed[earlier])
    advanced = passed_before[runs.roots[tips]] < runs.passed[tips]
    tips = tips[advanced & ~runs.finished[tips] & history.inside[tips]]
    return tips[np.lexsort([runs.losses[tips, runs.passed[tips]], -runs.passed[tips]])]


def never_waiting(promotions: Iterable[Order], new: Order, high: float, purse: Purse) -> Iterator[Order]:
    """Promotions, and then new settings. A short run is in vain unless it leaves enough for a full one."""
    for order in chain(promotions, repeat(new)):
        if order.fidelity < high and purse.fidelity < order.fidelity + high:
            if order.new:
                return
            order = replace(order, fidelity=high)
        if not purse.affords(order.fidelity, order.new):
            return
        purse.pay(order.fidelity, order.new)
        yield order
