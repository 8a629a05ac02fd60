"""Trains the GP of one outcome: which results it sees, and when its hyperparameters are fitted again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Rows
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import SHAPES, Kernel, Stationary, Sum, Trend
from asktell_server.engine.models.warp import Excess, Warp
from asktell_server.engine.space import Space
from asktell_server.engine.state import Fit
from asktell_server.spec.method import GaussianProcess

MOST_FITTED = 192  # results that hyperparameters are fitted to
MOST_MODELLED = 768  # results that the posterior is conditioned on
GROWTH = 1.04  # of the results, between two fits
SURPRISE = 2.3  # standard deviations from the prediction, past which a result may be an outlier
OUTLIER_COST = 4.0  # in log evidence
NEARBY = 0.1  # the root mean square difference of coordinates, within which results can contradict


@dataclass(frozen=True)
class Results:
    """One outcome of every trial. NaN marks a trial that says nothing about it."""

    space: Space
    points: Array
    keys: Keys
    losses: Array
    sd: Array

    @cached_property
    def rows(self) -> Rows:
        return np.flatnonzero(~np.isnan(self.losses))

    def most_telling(self, rows: Rows, most: int) -> Rows:
        """The best, those around the very best, the latest, and an even sample of the rest."""
        if len(rows) <= most:
            return rows
        by_loss = np.argsort(self.losses[rows], kind="stable")
        by_distance = np.argsort(self.space.distances(self.points[rows[by_loss[:1]]], self.points[rows])[0])
        priority = self.keys[rows] | np.uint64(1)  # hashes: a sample that stays the same as the study grows
        priority[by_loss[: most // 8]] = priority[by_distance[: most // 4]] = priority[-most // 8 :] = 0
        return np.sort(rows[np.argpartition(priority, most)[:most]])


@dataclass(frozen=True)
class Surrogate:
    """A posterior on the warped scale, and the way back to losses."""

    posterior: Posterior
    rows: Rows
    excess: Excess
    warp: Warp
    fit: Fit

    @property
    def noise(self) -> float:
        return float(np.exp(self.fit.theta[-2]))

    def standardize(self, losses: Array) -> Array:
        return self.warp(self.excess(losses))

    def quantiles(self, points: Array, deviations: Array) -> Array:
        """Losses at some standard deviations from the posterior's centre: a column for each."""
        moments = self.posterior.at(points)
        z = moments.mean[:, None] + np.sqrt(moments.variance)[:, None] * deviations
        return self.excess.inverse(self.warp.inverse(z))


def train(results: Results, options: GaussianProcess, previous: Fit | None) -> Surrogate:
    trainer = _Trainer(results, options)
    if previous is not None and not trainer.can_use(previous):
        previous = None
    if previous is not None and len(results.rows) < GROWTH * previous.results:
        surrogate = trainer.surrogate(previous)
        if not trainer.surprised(surrogate):
            return surrogate
    return trainer.surrogate(trainer.refit(previous))


@dataclass(frozen=True)
class _Candidate:
    fit: Fit
    cost: float


class _Trainer:
    def __init__(self, results: Results, options: GaussianProcess) -> None:
        self._results, self._options = results, options

    def _kernel(self, shape: str) -> Kernel:
        categorical = self._results.space.categorical
        stationary = Stationary(SHAPES[shape], categorical)
        return Sum(stationary, Trend(categorical)) if self._options.robust else Sum(stationary)

    def _trusted(self, outliers: list[int]) -> Rows:
        return np.setdiff1d(self._results.rows, outliers, assume_unique=True)

    def _evidence(self, shape: str, rows: Rows, excess: Excess) -> Evidence:
        results = self._results
        losses, sd = excess(results.losses[rows]), excess.deviation(results.sd[rows])
        return Evidence(self._kernel(shape), self._options.robust, results.points[rows], losses, sd)

    def can_use(self, fit: Fit) -> bool:
        return len(fit.theta) == len(self._kernel(fit.shape).prior) + 2 and fit.results <= len(
            self._results.rows
        )

    def surrogate(self, fit: Fit) -> Surrogate:
        trusted, theta = self._trusted(fit.outliers), np.array(fit.theta)
        fitted, modelled = (
            self._results.most_telling(trusted, most) for most in (MOST_FITTED, MOST_MODELLED)
        )
        excess = Excess.of(self._results.losses[fitted], self._options.robust)
        warp = Warp.of(excess(self._results.losses[fitted]), np.exp(theta[-1]))
        posterior = self._evidence(fit.shape, modelled, excess).posterior(theta, warp)
        return Surrogate(posterior, modelled, excess, warp, fit)

    def surprised(self, surrogate: Surrogate) -> bool:
        """Whether a result told since the fit is far from what the others predict."""
        residual, sd = surrogate.posterior.leave_one_out()
        recent = len(self._results.rows) - surrogate.fit.results
        return bool(recent and abs(residual / sd)[-recent:].max() > 4)

    def refit(self, previous: Fit | None) -> Fit:
        count = len(self._results.rows)
        shape = previous.shape if previous else self._options.kernel
        outliers = previous.outliers if previous else []
        best = self._fit(shape, outliers, previous.theta if previous else None)
        if previous and (count < 12 or count // 4 > previous.results // 4):
            rivals = [self._fit(shape, outliers, None)]
            if self._options.robust:
                rivals.append(
                    self._fit("rbf" if shape == "matern52" else "matern52", outliers, best.fit.theta)
                )
            best = min(best, *rivals, key=lambda candidate: candidate.cost)
        if self._options.robust and count >= 8:
            best = self._sift(best)
        return best.fit

    def _fit(self, shape: str, outliers: list[int], start: list[float] | None) -> _Candidate:
        """Costs are in the losses' own units, so that fits with different outliers compare."""
        losses = self._results.losses
        sample = self._results.most_telling(self._trusted(outliers), MOST_FITTED)
        excess = Excess.of(losses[sample], self._options.robust)
        theta, cost = self._evidence(shape, sample, excess).best(None if start is None else np.array(start))
        middle = excess.best / 2 + excess.half_typical
        away = abs(losses[outliers] / 2 - middle) / 2 + excess.half_typical / 2
        cost += len(sample) * np.log(excess.half_typical) + np.sum(OUTLIER_COST + np.log(2) + np.log(away))
        fit = Fit(theta=theta.tolist(), shape=shape, outliers=outliers, results=len(self._results.rows))
        return _Candidate(fit, float(cost))

    def _sift(self, best: _Candidate) -> _Candidate:
        """Trust or distrust one more result at a time, while that explains the results better."""
        for change in (self._forgiven, self._suspect):
            for _ in range(4):
                row = change(self.surrogate(best.fit))
                if row is None:
                    break
                rival = self._fit(best.fit.shape, sorted({*best.fit.outliers} ^ {row}), best.fit.theta)
                if rival.cost > best.cost or self._replicates_scatter(rival.fit, row):
                    break
                best = rival
        return best

    def _replicates_scatter(self, fit: Fit, row: int) -> bool:
        """Whether an outlier has replicates, and they surprise too. That is noise, not a glitch."""
        keys = self._results.keys
        if row not in fit.outliers or np.sum(keys[self._results.rows] == keys[row]) == 1:
            return False
        surrogate = self.surrogate(fit)
        residual, sd = surrogate.posterior.leave_one_out()
        return bool(np.all(abs(residual / sd)[keys[surrogate.rows] == keys[row]] > SURPRISE))

    def _forgiven(self, surrogate: Surrogate) -> int | None:
        """The outlier that the model has come closest to expecting, if it is close."""
        rows = np.array(surrogate.fit.outliers, np.intp)
        if not len(rows):
            return None
        moments = surrogate.posterior.at(self._results.points[rows])
        reach = (SURPRISE + 1) * np.sqrt(moments.variance + surrogate.noise)
        centre, low, high = (
            surrogate.excess.inverse(surrogate.warp.inverse(moments.mean + side * reach))
            for side in (0, -1, 1)
        )
        losses = self._results.losses[rows]
        expected = (low <= losses) & (losses <= high)
        return (
            int(rows[expected][abs(losses / 2 - centre / 2)[expected].argmin()]) if expected.any() else None
        )

    def _suspect(self, surrogate: Surrogate) -> int | None:
        """The result least like its prediction from the others, if it is far from it."""
        if len(surrogate.fit.outliers) >= len(self._results.rows) // 5:
            return None
        residual, sd = surrogate.posterior.leave_one_out()
        surprise, x = abs(residual / sd), surrogate.posterior.x
        for index in np.argsort(-surprise)[:4]:
            if surprise[index] < SURPRISE:
                break
            # A lone good result may be a discovery. It stands until its neighbours speak against it.
            nearby = self._results.space.distances(x[index : index + 1], x) < NEARBY * x.shape[1] ** 0.5
            if residual[index] > 0 or nearby.sum() > 2:
                return int(surrogate.rows[index])
        return None
