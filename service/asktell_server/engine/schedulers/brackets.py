"""Successive halving (Jamieson and Talwalkar 2016) and Hyperband (Li et al. 2018).

A round is one bracket of successive halving, or each of Hyperband's once. Its brackets run side by side.
"""

from bisect import bisect
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from asktell_server.engine.arrays import Array, Rows
from asktell_server.engine.history import History
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.orders import Order


def bracket_orders(history: History, purse: Purse) -> Iterator[Order]:
    """The next round begins once the present one has ended."""
    scheduler, brackets = history.definition.resolved_method.scheduler, history.runs.brackets
    assert scheduler
    per_round = 1 if scheduler.type == "successive_halving" else len(history.definition.rungs)
    present = int(brackets.max(initial=0)) // per_round * per_round
    for first in (present, present + per_round):
        round_ = [_Bracket(history, scheduler.eta, first + skipped, skipped) for skipped in range(per_round)]
        for bracket in round_:
            yield from bracket.orders(purse)
        if any(bracket.busy for bracket in round_):
            return


class _Bracket:
    def __init__(self, history: History, eta: int, number: int, skipped: int) -> None:
        """It skips some of the lowest rungs."""
        runs, rungs = history.runs, history.definition.rungs
        self._history, self._eta, self._number = history, eta, number
        self._skipped, self._rungs = skipped, rungs[skipped:]
        self._full_size = -(-len(rungs) * eta ** (len(self._rungs) - 1) // len(self._rungs))
        own = history.trials.taken & (runs.brackets == number)
        self._members = [runs.last_of_each_chain(own & (runs.goals == rung)) for rung in self._rungs]
        self.busy = False  # whether it has work to hand out, or waits for some

    def orders(self, purse: Purse) -> Iterator[Order]:
        """What is due now. All that the bracket will still need is taken from the purse."""
        size, started = self._size(purse), len(self._members[0])
        affordable = purse.fidelity
        purse.settings, purse.fidelity = purse.settings - (size - started), affordable - self._cost(size)
        if size > started:
            self.busy = True
            yield from repeat(Order(self._rungs[0], None, self._number), size - started)
            return
        for step, places in enumerate([*self._places(size)[1:], 0]):
            if len(self._unfinished(step)):
                self.busy = True
                return
            if places and len(due := self._due(step, places)):
                due = due[: int(min(len(due), max(affordable, 0) / self._rungs[step + 1]))]
                self.busy = len(due) > 0
                yield from (Order(self._rungs[step + 1], row, self._number) for row in due.tolist())
                return
        purse.fidelity = affordable

    def _places(self, size: int) -> list[int]:
        """At each rung. However small the bracket, one setting goes all the way."""
        return [max(size // self._eta**step, min(size, 1)) for step in range(len(self._rungs))]

    def _cost(self, size: int) -> float:
        rungs = zip(self._places(size), self._members, self._rungs, strict=True)
        return sum(max(places - len(members), 0) * rung for places, members, rung in rungs)

    def _size(self, purse: Purse) -> int:
        """The full size, or the largest that the purse can see through."""
        started = len(self._members[0])
        if any(map(len, self._members[1:])):
            return started
        larger = range(started + 1, int(min(self._full_size, started + purse.settings)) + 1)
        return started + bisect(larger, purse.fidelity, key=self._cost)

    def _losses(self, step: int) -> Array:
        """Of a rung's members, whichever of a chain's trials gave them."""
        runs, column = self._history.runs, self._skipped + step
        by_root, told = np.full(len(runs.roots), np.nan), ~np.isnan(runs.losses[:, column] + runs.reached)
        told &= runs.goals == self._rungs[step]
        by_root[runs.roots[told]] = runs.losses[told, column]
        return by_root[runs.roots[self._members[step]]]

    def _unfinished(self, step: int) -> Rows:
        members = self._members[step]
        return members[self._history.trials.pending[members] & np.isnan(self._losses(step))]

    def _due(self, step: int, places: int) -> Rows:
        """The best of a complete rung that have yet to be promoted. Ties go to the earlier trial."""
        roots, losses, promoted = self._history.runs.roots, self._losses(step), self._members[step + 1]
        ranked = self._members[step][np.argsort(losses, kind="stable")[: np.sum(~np.isnan(losses))]]
        inside = self._history.inside[ranked]
        return ranked[inside & ~np.isin(roots[ranked], roots[promoted])][: max(places - len(promoted), 0)]
