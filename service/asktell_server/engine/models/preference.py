"""A GP that learns from comparisons (Chu and Ghahramani 2005), by Laplace's approximation.

contrasts   a row for each comparison: +1 at the loser and -1 at the winner, since the engine minimizes
gaps        contrasts @ values. A comparison has the likelihood Phi(sharpness gap / sqrt 2).

At the mode, each comparison acts like a normal measurement of its gap. A tie is half a win for each.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky

from asktell_server.engine.acquisition.rules import hazard
from asktell_server.engine.arrays import Array, Rows
from asktell_server.engine.descent import descend
from asktell_server.engine.history import History
from asktell_server.engine.models.evidence import STEPS
from asktell_server.engine.models.family import Family
from asktell_server.engine.models.gp import Posterior, inverse_root
from asktell_server.engine.models.process import Process
from asktell_server.engine.models.training import MOST_FITTED, Surrogate
from asktell_server.engine.models.warp import Excess, Warp
from asktell_server.engine.state import Fit

SHARPNESS = 2.0  # the prior's standard deviation is about this many times a judge's noise
MOST_COMPARISONS = 400  # the latest
NEWTON_STEPS = 30
ROUNDS = 2  # of finding the mode, and then the hyperparameters for it
AS_IT_IS = Excess(best=0, half_typical=0.5, ceiling=np.inf), Warp(width=1e12, centre=0, spread=1e-12)


@dataclass(frozen=True)
class Verdicts:
    """Of some points, by their rows."""

    x: Array
    winners: Rows
    losers: Rows
    weights: Array
    sharpness: float = SHARPNESS

    @property
    def contrasts(self) -> Array:
        identity = np.eye(len(self.x))
        return identity[self.losers] - identity[self.winners]

    def latest(self, count: int) -> Self:
        rows, pairs = np.unique([self.winners[-count:], self.losers[-count:]], return_inverse=True)
        winners, losers = pairs.reshape(2, -1)
        return replace(self, x=self.x[rows], winners=winners, losers=losers, weights=self.weights[-count:])

    def prior(self, process: Process, theta: Array) -> tuple[Array, Array]:
        """The mean and the covariance of the gaps."""
        points, contrasts = process.points(self.x), self.contrasts
        return contrasts @ process.mean(points), contrasts @ process.covariance(
            theta, points, points
        ).value @ contrasts.T

    def as_measurements(self, mean: Array, covariance: Array) -> tuple[Array, Array]:
        """How far each lies from its prior mean, and its noise variance."""
        gaps, scale = np.zeros(len(mean)), self.sharpness / 2**0.5
        for _ in range(NEWTON_STEPS):
            z = (scale * gaps).clip(-30, 8)
            pull = hazard(z)
            noise = 1 / (self.weights * scale**2 * pull * (pull + z))
            residual = gaps + 1 / (scale * (pull + z)) - mean
            before, gaps = gaps, mean + covariance @ np.linalg.solve(covariance + np.diag(noise), residual)
            if abs(gaps - before).max() < 1e-6:
                break
        return residual, noise

    def posterior(self, process: Process, theta: Array) -> Posterior:
        mean, covariance = self.prior(process, theta)
        residual, noise = self.as_measurements(mean, covariance)
        root = inverse_root(covariance, noise)
        explained, known = root @ self.contrasts, process.points(self.x)
        # A posterior's root is triangular, and lower. Comparisons say nothing of the level, hence the jitter.
        precision = explained.T @ explained + 1e-10 * np.eye(len(self.x))
        lower, alpha = np.flip(cholesky(np.flip(precision))), explained.T @ (root @ residual)
        fitted = process.mean(known) + process.covariance(theta, known, known).value @ alpha
        return Posterior(
            process, theta, known, np.asfortranarray(lower), alpha, np.zeros(len(self.x)), fitted
        )

    def improved(self, process: Process, theta: Array) -> Array:
        """The hyperparameters that best explain the measurements at the present mode."""
        residual, noise = self.as_measurements(*self.prior(process, theta))
        points, contrasts, prior = process.points(self.x), self.contrasts, process.prior

        def cost(theta: Array) -> tuple[float, Array]:
            covariance = process.covariance(theta, points, points)
            root = inverse_root(contrasts @ covariance.value @ contrasts.T, noise)
            explained, surprises = root @ contrasts, root @ residual
            alpha, (penalty, by_prior) = explained.T @ surprises, prior.penalty(theta)
            gradient = covariance.by_theta(0.5 * (explained.T @ explained - np.outer(alpha, alpha)))
            return 0.5 * surprises @ surprises - np.log(root.diagonal()).sum() + penalty, gradient + by_prior

        return descend(cost, theta, prior.low, prior.high, STEPS)[0]


def train_on_comparisons(history: History, family: Family, previous: Fit | None) -> Surrogate | None:
    told, pairs = history.trials.told, list[tuple[int, int, float]]()
    for row in np.flatnonzero(told)[-2 * MOST_COMPARISONS :].tolist():
        for comparison in history.trials.comparisons[row]:
            both = [(row, comparison.against - 1), (comparison.against - 1, row)]
            won = {"won": both[:1], "lost": both[1:], "tied": both}[comparison.result]
            pairs += [(*pair, 1 / len(won)) for pair in won if told[comparison.against - 1]]
    if not pairs:
        return None
    winners, losers, weights = map(np.array, zip(*pairs[-MOST_COMPARISONS:], strict=True))
    verdicts = Verdicts(history.trials.points, winners, losers, weights).latest(MOST_COMPARISONS)
    process = family.process(family.options.kernel, ())
    theta = np.array(previous.theta) if previous else process.prior.mean
    if not previous or previous.results != len(pairs):
        for _ in range(ROUNDS):
            theta = verdicts.latest(MOST_FITTED).improved(process, theta)
    fit = Fit(theta=theta.tolist(), shape=family.options.kernel, outliers=[], results=len(pairs))
    rows = np.union1d(winners, losers)
    return Surrogate(*AS_IT_IS, verdicts.posterior(process, theta), rows, fit, noise=2 / SHARPNESS**2)
