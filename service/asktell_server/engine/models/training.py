"""Trains the GP of one outcome: when its hyperparameters are fitted again, and which results it trusts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asktell_server.engine.arrays import Array, Rows
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import SHAPES
from asktell_server.engine.models.process import Process
from asktell_server.engine.models.results import Results
from asktell_server.engine.models.warp import Excess, Warp
from asktell_server.engine.state import Fit
from asktell_server.spec.method import GaussianProcess

MOST_FITTED = 160  # results that hyperparameters are fitted to
MOST_MODELLED = 600  # results that the posterior is conditioned on
REFIT_GROWTH = 1.08  # of the results, between two fits
RETHINK_GROWTH = 1.2  # between two fits that also try a fresh start and the other shapes
SHOCK = 4.0  # standard deviations from its prediction, past which a new result calls for a fit at once
SURPRISE = 2.3  # past which a result may be an outlier
MOST_SIFTS = 12
OUTLIER_COST = 4.7  # in log evidence
NEARBY = 0.1  # the root mean square difference of coordinates, within which results can contradict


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

    def quantiles(self, points: Array, deviations: Array, noise: float = 0.0) -> Array:
        """Losses at some standard deviations from the posterior's centre: a column for each."""
        moments = self.posterior.at(points)
        z = moments.mean[:, None] + np.sqrt(moments.variance + noise)[:, None] * deviations
        return self.excess.inverse(self.warp.inverse(z))


def train(results: Results, options: GaussianProcess, previous: Fit | None) -> Surrogate:
    if np.nanmin(results.losses) == np.nanmax(results.losses):  # nothing to scale a bowl or a warp by
        options = options.model_copy(update={"robust": False})
    trainer = _Trainer(results, options)
    if previous is not None and not trainer.can_use(previous):
        previous = None
    if previous is not None and len(results.rows) < REFIT_GROWTH * previous.results:
        surrogate, recent = trainer.surrogate(previous), len(results.rows) - previous.results
        if not recent or abs(surrogate.posterior.surprises()[-recent:]).max() < SHOCK:
            return surrogate
    return trainer.refit(previous)


@dataclass(frozen=True)
class _Candidate:
    trainer: "_Trainer"
    fit: Fit
    cost: float

    @cached_property
    def surrogate(self) -> Surrogate:
        return self.trainer.surrogate(self.fit)


class _Trainer:
    def __init__(self, results: Results, options: GaussianProcess) -> None:
        self._results, self._options = results, options
        self._processes: dict[str, Process] = {}

    def _process(self, shape: str) -> Process:
        if shape not in self._processes:
            self._processes[shape] = Process(shape, self._results.space.categorical, self._options.robust)
        return self._processes[shape]

    def _evidence(self, shape: str, rows: Rows, excess: Excess) -> Evidence:
        results = self._results
        losses, sd = excess(results.losses[rows]), excess.deviation(results.sd[rows])
        return Evidence(self._process(shape), self._options.robust, results.points[rows], losses, sd)

    def can_use(self, fit: Fit) -> bool:
        size = len(self._process(fit.shape).prior) + 2
        return len(fit.theta) == size and 0 < fit.results <= len(self._results.rows)

    def surrogate(self, fit: Fit) -> Surrogate:
        results, theta = self._results, np.array(fit.theta)
        fitted = results.losses[results.most_telling(MOST_FITTED, without=fit.outliers)]
        excess = Excess.of(fitted, self._options.robust)
        warp = Warp.of(excess(fitted), np.exp(theta[-1]))
        rows = results.most_telling(MOST_MODELLED, without=fit.outliers)
        return Surrogate(
            self._evidence(fit.shape, rows, excess).posterior(theta, warp), rows, excess, warp, fit
        )

    def refit(self, previous: Fit | None) -> Surrogate:
        count, robust = len(self._results.rows), self._options.robust
        if previous is None:
            best = self._fit(self._options.kernel, [], None)
        else:
            best = self._fit(previous.shape, previous.outliers, previous.theta)
        if previous is None or _era(count) > _era(previous.results):
            fit = best.fit
            rivals = [self._fit(fit.shape, fit.outliers, None)] if previous else []
            rivals += [
                self._fit(shape, fit.outliers, fit.theta) for shape in SHAPES if robust and shape != fit.shape
            ]
            best = min([best, *rivals], key=lambda candidate: candidate.cost)
        return (self._sift(best) if robust and count >= 8 else best).surrogate

    def _fit(self, shape: str, outliers: list[int], start: list[float] | None) -> _Candidate:
        """Costs are in the losses' own units, so that fits with different outliers compare."""
        losses = self._results.losses
        sample = self._results.most_telling(MOST_FITTED, without=outliers)
        excess = Excess.of(losses[sample], self._options.robust)
        theta, cost = self._evidence(shape, sample, excess).best(None if start is None else np.array(start))
        # An outlier is as likely at any order of magnitude from the typical result, up to the ceiling.
        middle, unit = excess.best / 2 + excess.half_typical, np.log(excess.half_typical)
        halves = np.minimum(losses[outliers] / 2 - middle, excess.ceiling * excess.half_typical)
        away = np.log(abs(halves) / 2 + excess.half_typical / 2)
        # Not len(sample): in a large study a result left out is replaced, which must not count against it.
        trusted = min(len(self._results.rows), MOST_FITTED) - len(outliers)
        cost += trusted * unit + np.sum(OUTLIER_COST + away)
        fit = Fit(theta=theta.tolist(), shape=shape, outliers=outliers, results=len(self._results.rows))
        return _Candidate(self, fit, float(cost))

    def _sift(self, best: _Candidate) -> _Candidate:
        """Trust or distrust more results, while that explains them all better."""
        for doubts in (self._forgiven, self._suspects):
            for _ in range(MOST_SIFTS):
                rows = doubts(best.surrogate)
                # Several glitches pass for noise, so that leaving out only one gains nothing.
                rival = (rows and self._changed(best, rows[:1])) or (rows[1:] and self._changed(best, rows))
                if not rival:
                    break
                best = rival
        return best

    def _changed(self, best: _Candidate, rows: list[int]) -> _Candidate | None:
        """The fit with the opposite verdict on these rows, if it is better."""
        rival = self._fit(best.fit.shape, sorted({*best.fit.outliers} ^ {*rows}), best.fit.theta)
        if rival.cost > best.cost or any(self._replicates_scatter(rival.surrogate, row) for row in rows):
            return None
        return rival

    def _forgiven(self, surrogate: Surrogate) -> list[int]:
        """The outliers that the model has come to expect, the closest first."""
        rows = np.array(surrogate.fit.outliers, np.intp)
        if not len(rows):
            return []
        losses, reach = self._results.losses[rows], (SURPRISE + 1) * np.array([0, -1, 1])
        centre, low, high = surrogate.quantiles(self._results.points[rows], reach, surrogate.noise).T
        expected = (low <= losses) & (losses <= high)
        return rows[expected][np.argsort(abs(losses / 2 - centre / 2)[expected])].tolist()

    def _suspects(self, surrogate: Surrogate) -> list[int]:
        """The results far from their prediction by the others, the furthest first."""
        surprises, x = surrogate.posterior.surprises(), surrogate.posterior.known.x
        far = np.argsort(-abs(surprises))[: np.sum(abs(surprises) > SURPRISE)]
        # A lone good result may be a discovery. It stands until its neighbours speak against it.
        nearby = self._results.space.distances(x[far], x) < NEARBY * x.shape[1] ** 0.5
        suspects = surrogate.rows[far[(surprises[far] > 0) | (nearby.sum(axis=1) > 2)]]
        room = len(self._results.rows) // 5 - len(surrogate.fit.outliers)
        return suspects[: max(room, 0)].tolist()

    def _replicates_scatter(self, surrogate: Surrogate, row: int) -> bool:
        """Whether an outlier has replicates, and they surprise too. That is noise, not a glitch."""
        twins = self._results.keys == self._results.keys[row]
        if row not in surrogate.fit.outliers or twins[self._results.rows].sum() == 1:
            return False
        return bool(np.all(abs(surrogate.posterior.surprises()[twins[surrogate.rows]]) > SURPRISE))


def _era(results: int) -> int:
    return int(np.log(results) / np.log(RETHINK_GROWTH))
