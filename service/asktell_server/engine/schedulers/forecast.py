"""The default scheduler. A run goes on while it promises nearly as much as a new setting would.

A run's hope is the log of its expected improvement at full fidelity, under the GP of all curves.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from asktell_server.engine.acquisition.rules import expected_improvement, log_h
from asktell_server.engine.arrays import Array
from asktell_server.engine.model import Model
from asktell_server.engine.models.curves import curves_at
from asktell_server.engine.models.gp import LEAST_VARIANCE
from asktell_server.engine.models.results import MOST_MODELLED
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.orders import Order, never_waiting, paused
from asktell_server.spec.replies import Mark

SHARE = 0.5  # of a new setting's expected improvement, that a run must promise
OUTSIDE_CHANCE = 1.0  # standard deviations behind the best, up to which runs go on once no new setting can
PATIENCE = 3.0  # full runs' worth of short ones, after which the favourite is run to the end
SURPRISE = 4.0  # standard deviations above its forecast, past which a report stops any run
LEADS = np.linspace(-12, 12, 241)  # over the best, in standard deviations


class Forecast:
    def __init__(self, model: Model, fresh: Array) -> None:
        """`fresh` holds the new settings that could go out."""
        assert model.curves
        history, runs, [at_full_fidelity] = model.history, model.history.runs, model.surrogates.values()
        self._history, self._curves, self._fresh = history, model.curves, fresh
        self._rungs, self._high = history.definition.rungs, history.definition.rungs[-1]
        self._finishing = history.trials.pending & (runs.goals == self._high)
        self.watches = bool(runs.finished.any() and runs.reporting.any())  # whether runs go out with bars

        rivals = np.append(np.flatnonzero(self._finishing)[-MOST_MODELLED:], at_full_fidelity.rows)
        self._best = float(self._ends(history.trials.points[rivals])[0].min())
        self._paused = paused(history)[:MOST_MODELLED]
        self._mean, self._variance = self._ends(history.trials.points[self._paused])
        self.favourite = int(self._paused[self._mean.argmin()]) if len(self._paused) else None

    def orders(self, purse: Purse) -> Iterator[Order]:
        """Jobs that report are sent all the way, since they can be stopped."""
        new = Order(self._high if self.watches else self._rungs[0])
        return never_waiting(self._promotions(), new, self._high, purse)

    def _promotions(self) -> Iterator[Order]:
        hopes, passed = self._hopes(self._mean, self._variance), self._history.runs.passed[self._paused]
        if len(self._fresh):
            worthy = hopes > self._hope_of_fresh + np.log(SHARE)
        else:
            worthy = self._mean - OUTSIDE_CHANCE * self._variance**0.5 < self._best
        if self._overdue is not None:
            worthy &= self._paused != self._overdue
            yield Order(self._high, self._overdue)
        # One more rung would hardly turn back a run that leads already.
        all_the_way = self.watches | ((self._mean < self._best) & (passed > 0))
        for index in np.flatnonzero(worthy)[np.argsort(-hopes[worthy])]:
            fidelity = self._high if all_the_way[index] else self._rungs[passed[index] + 1]
            yield Order(fidelity, int(self._paused[index]))

    @cached_property
    def _overdue(self) -> int | None:
        """The favourite, if it is time for a full run. Short ones alone never show where curves end."""
        runs, pending = self._history.runs, self._history.trials.pending
        full = np.flatnonzero(runs.finished | (self._finishing & ~runs.watched))
        since = np.where(pending, 0, runs.costs)[full[-1] + 1 :].sum() if len(full) else np.inf
        return self.favourite if since > PATIENCE * self._high else None

    @cached_property
    def _hope_of_fresh(self) -> float:
        return float(np.median(self._hopes(*self._ends(self._fresh)))) if len(self._fresh) else np.inf

    def with_bars(self, orders: list[Order], points: Array) -> list[Order]:
        """The orders for these settings, each with bars beyond where it has been."""
        levels = self._checkpoints()

        def barred(order: Order, values: list[float]) -> Order:
            behind = 0 if order.parent is None else self._history.runs.reached[order.parent]
            bars = [
                Mark(fidelity=at, value=value)
                for at, value in zip(levels, values, strict=True)
                if at > behind
            ]
            return replace(order, bars=bars) if order.new or order.parent != self._overdue else order

        return list(map(barred, orders, self._bars(points, levels).tolist(), strict=True))

    def _checkpoints(self) -> list[float]:
        """The rungs below the last, and the fidelities halfway between rungs."""
        rungs = np.array(self._rungs, float)
        halfway = np.sqrt(rungs[:-1] * rungs[1:])
        return np.union1d(
            rungs[:-1], np.floor(halfway) if isinstance(self._rungs[0], int) else halfway
        ).tolist()

    def _bars(self, points: Array, levels: list[float]) -> Array:
        """For each setting and fidelity, the report that would leave too little hope."""
        mean, covariance = curves_at(self._curves.posterior, points, self._history.brevity(np.array(levels)))
        variance = covariance.diagonal(axis1=1, axis2=2).clip(LEAST_VARIANCE)
        end, end_variance, report_variance = (
            mean[:, -1:],
            variance[:, -1:],
            variance[:, :-1] + self._curves.noise,
        )
        link = covariance[:, -1, :-1].clip(LEAST_VARIANCE)
        sd_after = (end_variance - link**2 / report_variance).clip(LEAST_VARIANCE) ** 0.5
        least_hope = np.minimum(self._hopes(end, end_variance), self._hope_of_fresh) + np.log(SHARE)
        worst_end = self._best - sd_after * np.interp(least_hope - np.log(sd_after), log_h(LEADS)[0], LEADS)
        slack = np.minimum((worst_end - end) * report_variance / link, SURPRISE * report_variance**0.5)
        losses = self._curves.excess.inverse(
            self._curves.warp.inverse((mean[:, :-1] + slack).clip(self._best))
        )
        return self._history.definition.objectives[0].sign * losses

    def _hopes(self, mean: Array, variance: Array) -> Array:
        return expected_improvement(self._best)(mean, variance).value

    def _ends(self, points: Array) -> tuple[Array, Array]:
        """The mean and the variance of how runs of these settings end."""
        mean, covariance = curves_at(self._curves.posterior, points, np.empty(0))
        return mean[:, 0], covariance[:, 0, 0].clip(LEAST_VARIANCE)
