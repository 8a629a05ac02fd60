"""Trains the GP of one outcome: when its hyperparameters are fitted again, and which results it trusts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from asktell_server.engine.arrays import Array, Rows
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.family import Family
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import SHAPES
from asktell_server.engine.models.results import MOST_MODELLED, Results
from asktell_server.engine.models.structure import regrouped, scanned_periods
from asktell_server.engine.models.warp import Excess, Scaled
from asktell_server.engine.state import Fit, Groups

MOST_FITTED = 160  # results that hyperparameters are fitted to
REFIT_GROWTH = 1.08  # of the results, between two fits
RETHINK_GROWTH = 1.2  # between two fits that also try a fresh start and the other shapes
SHOCK = 4.0  # standard deviations from its prediction, past which a new result calls for a fit at once
SURPRISE = 2.3  # past which a result may be an outlier
MOST_SIFTS = 12
OUTLIER_COST = 4.7  # in log evidence
NEARBY = 0.1  # the root mean square difference of coordinates, within which results can contradict


@dataclass(frozen=True)
class Surrogate(Scaled):
    posterior: Posterior
    rows: Rows
    fit: Fit
    noise: float  # the variance that is typical of a result, whether told or fitted

    @property
    def fitted(self) -> Array:
        return self.posterior.fitted

    def mean(self, points: Array) -> Array:
        return self.posterior.mean(points)

    def quantiles(self, points: Array, deviations: Array, noise: float = 0.0) -> Array:
        moments = self.posterior.at(points)
        return self.losses(moments.mean, moments.variance + noise, deviations)


def train(results: Results, family: Family, previous: Fit | None) -> Surrogate:
    if np.nanmin(results.losses) == np.nanmax(results.losses):  # nothing to scale a bowl or a warp by
        family = replace(family, options=family.options.model_copy(update={"robust": False}))
    trainer = _Trainer(results, family)
    if previous is not None and not trainer.can_use(previous):
        previous = None
    if previous is not None and len(results.rows) < REFIT_GROWTH * previous.results:
        surrogate, recent = trainer.surrogate(previous), len(results.rows) - previous.results
        if not recent or abs(surrogate.posterior.surprises()[-recent:]).max() < SHOCK:
            return surrogate
    return trainer.refit(previous)


@dataclass(frozen=True)
class _Candidate:
    trainer: _Trainer
    evidence: Evidence
    fit: Fit
    cost: float

    @cached_property
    def surrogate(self) -> Surrogate:
        return self.trainer.surrogate(self.fit)


class _Trainer:
    def __init__(self, results: Results, family: Family) -> None:
        self._results, self._family, self._options = results, family, family.options

    def _sample(self, outliers: list[int]) -> tuple[Rows, Excess]:
        """The results that hyperparameters are fitted to, and that set the scale."""
        rows = self._results.most_telling(MOST_MODELLED if self._family.all_fixed else MOST_FITTED, outliers)
        return rows, Excess.of(self._results.losses[rows], self._options.robust, self._options.signal_sd or 0)

    def _evidence(self, shape: str, groups: Groups, rows: Rows, excess: Excess) -> Evidence:
        results = self._results
        process = self._family.process(shape, groups)
        losses, sd = excess(results.losses[rows]), excess.deviation(results.sd[rows])
        signal = float(excess.deviation(np.array(self._options.signal_sd or 0)))
        log_unit = np.log(2 * (max(losses.std(), signal) or 1)) + np.log(excess.half_typical)
        fixed = self._family.fixed_theta(process, log_unit)
        return Evidence(process, self._options.robust, results.points[rows], losses, sd, fixed, signal)

    def can_use(self, fit: Fit) -> bool:
        size = len(self._family.process(fit.shape, fit.groups).prior) + 2
        return len(fit.theta) == size and 0 < fit.results <= len(self._results.rows)

    def surrogate(self, fit: Fit) -> Surrogate:
        sample, excess = self._sample(fit.outliers)
        scaled = self._evidence(fit.shape, fit.groups, sample, excess)
        theta = scaled.fixing(np.array(fit.theta))  # what is fixed in the user's units moves with the scale
        warp = scaled.warp(theta)
        rows = self._results.most_telling(without=fit.outliers)
        evidence = scaled if len(rows) == len(sample) else self._evidence(fit.shape, fit.groups, rows, excess)
        noise = float(np.median(evidence.noise(theta, warp)))
        return Surrogate(excess, warp, evidence.posterior(theta, warp), rows, fit, noise)

    def refit(self, previous: Fit | None) -> Surrogate:
        count, robust = len(self._results.rows), self._options.robust
        blank = Fit(theta=[], shape=self._options.kernel, groups=self._family.groups, outliers=[], results=0)
        best = self._fit(previous or blank)
        if previous is None or _era(count) > _era(previous.results):
            rivals = [self._fit(best.fit, theta=[])] if previous else []
            rivals += [
                self._fit(best.fit, shape=shape) for shape in SHAPES if robust and shape != best.fit.shape
            ]
            if best.fit.shape == "periodic" and not self._options.period:
                start = scanned_periods(best.evidence, np.array(best.fit.theta))
                rivals.append(self._fit(best.fit, theta=start.tolist()))
            best = min([best, *rivals], key=lambda candidate: candidate.cost)
        if largest := self._family.largest_group:
            groups = regrouped(best.evidence, np.array(best.fit.theta), largest)
            best = best if groups == best.fit.groups else self._fit(best.fit, groups=groups)
        sifts = robust and count >= 8 and not self._family.of_curves
        return (self._sift(best) if sifts else best).surrogate

    def _fit(self, start: Fit, **changes: Any) -> _Candidate:
        """Without a theta it starts afresh. Costs are in the losses' units, so that any two fits compare."""
        start = start.model_copy(update=changes)
        losses, outliers = self._results.losses, start.outliers
        sample, excess = self._sample(outliers)
        evidence = self._evidence(start.shape, start.groups, sample, excess)
        theta, cost = evidence.best(np.array(start.theta) if start.theta else None)
        # An outlier is as likely at any order of magnitude from the typical result, up to the ceiling.
        middle, unit = excess.best / 2 + excess.half_typical, np.log(excess.half_typical)
        halves = np.minimum(losses[outliers] / 2 - middle, excess.ceiling * excess.half_typical)
        away = np.log(abs(halves) / 2 + excess.half_typical / 2)
        # Not len(sample): in a large study a result left out is replaced, which must not count against it.
        trusted = min(len(self._results.rows), MOST_FITTED) - len(outliers)
        cost += trusted * unit + np.sum(OUTLIER_COST + away)
        fit = start.model_copy(update={"theta": theta.tolist(), "results": len(self._results.rows)})
        return _Candidate(self, evidence, fit, float(cost))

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
        rival = self._fit(best.fit, outliers=sorted({*best.fit.outliers} ^ {*rows}))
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
