"""What a search knows: the posterior, once the running trials stand in for their results.

A believer or a liar settles on one scenario for them. A greedy batch draws many, and a setting's worth,
averaged over those, is what it adds to the joint acquisition (Wilson et al. 2018).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from asktell_server.engine.acquisition.rules import Rule
from asktell_server.engine.acquisition.worth import Acquisition, Worth
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.models.gp import Expansion, Posterior
from asktell_server.spec import parts

SCENARIOS = 64


class Slopes(NamedTuple):
    by_means: Array
    by_variance: Array
    by_covariances: Array


# Of the means (a column for each scenario), the variance (one column) and some covariances.
JointRule = Callable[[Array, Array, Array], tuple[Array, Callable[[], Slopes]]]


def normals(dimensions: int, count: int, rng: Random) -> Array:
    """Evenly spread draws, a column each. The count is a power of two."""
    return ndtri(qmc.Sobol(dimensions, rng=rng).random(count).T + 2**-31)


def lie_among(losses: Array, rule: parts.Liar) -> float:
    mean = 2 * float(np.sum(losses / (2 * len(losses))))  # a plain sum could overflow
    return float({"worst": losses.max(), "mean": mean, "best": losses.min()}[rule.lie])


@dataclass(frozen=True)
class Outlook:
    posterior: Posterior
    noise: float  # the variance of a result
    best: float  # the lowest mean among the results
    running: Array
    shifts: Expansion | None = None  # of the mean in each scenario, if there are several

    @classmethod
    def of(cls, posterior: Posterior, noise: float = 0.0) -> Self:
        """With nothing running."""
        return cls(posterior, noise, posterior.fitted.min(), posterior.known.x[:0])

    @classmethod
    def drawn(cls, believer: Posterior, noise: float, best: float, running: Array, rng: Random) -> Self:
        """The running trials are the last that it believes. Scenarios come in opposite pairs around that."""
        surprises = normals(len(running), SCENARIOS // 2, rng)
        return cls(believer, noise, best, running, believer.shifts(np.hstack([surprises, -surprises])))

    def means(self, points: Array) -> Array:
        return self.posterior.mean(points)[:, None] + (self.shifts.at(points)[0] if self.shifts else 0)

    @cached_property
    def levels(self) -> Array:
        """The best value in each scenario."""
        return self.means(self.running).min(axis=0, initial=self.best)

    def marginal(self, rule: Rule) -> Acquisition:
        """A rule of each point's own mean and variance. Its columns are averaged, as logarithms."""

        def averaged(means: Array, variance: Array, none: Array) -> tuple[Array, Callable[[], Slopes]]:
            score = rule(means, variance)
            if score.value.shape[1] == 1:
                return score.value[:, 0], lambda: Slopes(score.by_mean, score.by_variance, none)
            top = score.value.max(axis=1, keepdims=True)
            shares = np.exp(score.value - top)
            total = shares.sum(axis=1, keepdims=True)
            shares /= total
            value = top + np.log(total / shares.shape[1])
            return value[:, 0], lambda: Slopes(shares * score.by_mean, shares * score.by_variance, none)

        return self.joint(averaged, None)

    def joint(self, rule: JointRule, covariances: Expansion | None) -> Acquisition:
        """The rule may leave its slopes in the means and the variance as terms, to be summed along a row."""

        def acquisition(points: Array) -> Worth:
            moments, nothing = self.posterior.at(points), (np.zeros((len(points), 1)), lambda _: 0.0)
            shifts, by_shifts = self.shifts.at(points) if self.shifts else nothing
            linked, by_linked = covariances.at(points) if covariances else nothing
            value, slopes = rule(moments.mean[:, None] + shifts, moments.variance[:, None], linked)

            def gradient() -> Array:
                by_means, by_variance, by_covariances = slopes()
                own = moments.by_points(by_means.sum(axis=1), by_variance.sum(axis=1))
                return own + by_shifts(by_means) + by_linked(by_covariances)

            return Worth(value, gradient)

        return acquisition


def in_scenarios(by_some: Array, means: Array) -> Array:
    """Slopes in the first few scenarios' means, with zeros for the others."""
    return np.pad(by_some, [(0, 0), (0, max(means.shape[1] - by_some.shape[1], 0))])
