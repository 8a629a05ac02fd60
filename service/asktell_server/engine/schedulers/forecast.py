"""The default scheduler. A run goes on while it promises about as much as a new setting would.

A run's hope is the log of its expected improvement at full fidelity, under the GP of all curves.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from asktell_server.engine.acquisition.rules import expected_improvement, log_h
from asktell_server.engine.arrays import Array
from asktell_server.engine.model import Model
from asktell_server.engine.models.gp import LEAST_VARIANCE
from asktell_server.engine.models.results import MOST_MODELLED
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.orders import Order, never_waiting, paused
from asktell_server.spec.replies import Mark

SHARE = 0.6  # of a new setting's expected improvement, that a run must promise
OUTSIDE_CHANCE = 1.0  # standard deviations behind the best, up to which runs go on once no new setting can
PATIENCE = 3.0  # full runs' worth of short ones, after which the favourite is run to the end
SURPRISE = 4.0  # standard deviations above its forecast, past which a report stops any run
POINTS_AT_ONCE = 256
Z = np.linspace(-12, 12, 241)


class Forecast:
    def __init__(self, model: Model, fresh: Array) -> None:
        """`fresh` holds the new settings that could go out."""
        assert model.curves
        history, self._curves, self._fresh = model.history, model.curves, fresh
        self._history, self._rungs, runs = history, history.definition.rungs, history.runs
        self._finishing = history.trials.pending & (runs.goals == self._rungs[-1])
        self.watches = bool(runs.finished.any() and runs.reporting.any())

        rivals = np.flatnonzero(self._finishing)[-MOST_MODELLED:]
        rivals = np.append(rivals, next(iter(model.surrogates.values())).rows)
        self._best = float(self._ends(history.trials.points[rivals])[0].min())
        rows, passed = paused(history)
        kept = np.lexsort([runs.losses[rows, passed], -passed])[:MOST_MODELLED]
        self._paused, self._passed = rows[kept], passed[kept]
        self._mean, self._variance = self._ends(history.trials.points[self._paused])

    @property
    def favourite(self) -> int | None:
        return int(self._paused[self._mean.argmin()]) if len(self._paused) else None

    def orders(self, purse: Purse) -> Iterator[Order]:
        """Jobs that report are sent all the way, since they can be stopped."""
        high = self._rungs[-1]
        return never_waiting(self._promotions(), Order(high if self.watches else self._rungs[0]), high, purse)

    def _promotions(self) -> Iterator[Order]:
        hopes, high = self._hopes(self._mean, self._variance), self._rungs[-1]
        if len(self._fresh):
            worthy = hopes > self._hope_of_fresh + np.log(SHARE)
        else:
            worthy = self._mean - OUTSIDE_CHANCE * self._variance**0.5 < self._best
        if self._overdue and self.favourite is not None:
            worthy &= self._paused != self.favourite
            yield Order(high, self.favourite)
        for index in np.argsort(-hopes):
            if worthy[index]:
                next_rung = self._rungs[self._passed[index] + 1]
                yield Order(high if self.watches else next_rung, int(self._paused[index]))

    @cached_property
    def _overdue(self) -> bool:
        """Whether a full run is, since short ones alone say nothing of where curves end."""
        runs = self._history.runs
        full = np.flatnonzero(runs.finished | (self._finishing & ~runs.watched))
        if not len(full):
            return True
        since = np.where(self._history.trials.pending, 0, runs.costs)[full[-1] + 1 :]
        return bool(since.sum() > PATIENCE * self._rungs[-1])

    @cached_property
    def _hope_of_fresh(self) -> float:
        return float(np.median(self._hopes(*self._ends(self._fresh)))) if len(self._fresh) else np.inf

    def with_bars(self, orders: list[Order], points: Array) -> list[Order]:
        """A bar is the report after which a run's hope would be too small."""
        levels = self._checkpoints()
        mean, covariance = self._curves_at(points, self._history.brevity(levels))
        end, variance = mean[:, -1:], covariance.diagonal(axis1=1, axis2=2).clip(LEAST_VARIANCE)
        spread, link = variance[:, :-1] + self._curves.noise, covariance[:, -1, :-1].clip(LEAST_VARIANCE)
        left = (variance[:, -1:] - link**2 / spread).clip(LEAST_VARIANCE) ** 0.5
        least = np.minimum(self._hopes(end, variance[:, -1:]), self._hope_of_fresh) + np.log(SHARE)
        worst_end = self._best - left * np.interp(least - np.log(left), log_h(Z)[0], Z)
        bars = mean[:, :-1] + np.minimum((worst_end - end) * spread / link, SURPRISE * spread**0.5)
        losses = self._curves.excess.inverse(self._curves.warp.inverse(bars.clip(self._best)))
        values = (self._history.definition.objectives[0].sign * losses).tolist()

        def barred(order: Order, own: list[float]) -> Order:
            if order.parent is None:
                behind = 0.0
            elif self._overdue and order.parent == self.favourite:
                return order
            else:
                behind = self._history.runs.reached[order.parent]
            pairs = zip(levels.tolist(), own, strict=True)
            return replace(order, bars=[Mark(fidelity=at, value=value) for at, value in pairs if at > behind])

        return list(map(barred, orders, values))

    def _checkpoints(self) -> Array:
        """The rungs below the last, and the fidelities halfway between rungs."""
        rungs = np.array(self._rungs, float)
        halfway = np.sqrt(rungs[:-1] * rungs[1:])
        return np.unique([*rungs[:-1], *(np.floor(halfway) if isinstance(self._rungs[0], int) else halfway)])

    def _hopes(self, mean: Array, variance: Array) -> Array:
        return expected_improvement(self._best)(mean, variance).value

    def _ends(self, points: Array) -> tuple[Array, Array]:
        """The mean and the variance of how runs of these settings end."""
        mean, covariance = self._curves_at(points, np.empty(0))
        return mean[:, 0], covariance[:, 0, 0].clip(LEAST_VARIANCE)

    def _curves_at(self, points: Array, brevities: Array) -> tuple[Array, Array]:
        """For each setting, the mean and the covariance of its curve at some brevities and at its end."""
        posterior, length = self._curves.posterior, len(brevities) + 1
        means, covariances = np.empty((len(points), length)), np.empty((len(points), length, length))
        step = max(POINTS_AT_ONCE // length, 1)
        for start in range(0, len(points), step):
            some, rows = points[start : start + step], slice(start, start + step)
            x = np.column_stack([some.repeat(length, axis=0), np.tile([*brevities, 0], len(some))])
            means[rows] = posterior.mean(x).reshape(-1, length)
            covariances[rows] = np.einsum(
                "iaib->iab", posterior.covariance(x).reshape(2 * (len(some), length))
            )
        return means, covariances
