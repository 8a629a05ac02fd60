"""Joint draws of the posterior, at the points that could be the optimum."""

from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import confidence_bound
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.models.gp import JITTER, LEAST_VARIANCE, Expansion
from asktell_server.engine.searches.region import Region, anywhere

CANDIDATES = 320  # of each kind that a region offers
CONTENDERS = 384
REPRESENTERS = 32
HOPE = 4.0  # standard deviations within which a point may turn out best


class Draws:
    """The values at the points are `means + factor @ normals`, with a column of means for each scenario."""

    def __init__(self, outlook: Outlook, points: Array) -> None:
        self._outlook, self.points, self.means = outlook, points, outlook.means(points)
        posterior = outlook.posterior
        covariance = posterior.covariance(points)
        np.fill_diagonal(covariance, covariance.diagonal().clip(LEAST_VARIANCE))
        # Close points make the covariance singular. Pivoting stops where only rounding is left.
        rounding = 10 * JITTER * np.max(posterior.process.variance(posterior.theta, posterior.known)[0])
        factor, order, self.rank, _ = lapack.dpstrf(covariance, tol=rounding, lower=True)
        self._pivots = order[: self.rank] - 1
        self.factor: Array = np.tril(factor)[np.argsort(order), : self.rank]

    @classmethod
    def of_contenders(cls, outlook: Outlook, region: Region, rng: Random) -> Self:
        """The optimum of the mean comes first, and then an even sample of the points that have a chance."""
        found = region.search(outlook.marginal(confidence_bound(beta=0)), anywhere)
        pool = np.vstack([found[outlook.posterior.mean(found).argmin()], region.candidates(CANDIDATES)])
        distinct = np.unique(region.space.keys(pool), return_index=True)[1]
        pool = pool[[0, *rng.permutation(distinct[distinct > 0])]]
        moments = outlook.posterior.at(pool)
        reach = HOPE * np.sqrt(moments.variance)
        shortfall = np.maximum(moments.mean - reach - (moments.mean + reach).min(), 0)
        count = np.clip(np.sum(shortfall == 0), REPRESENTERS, CONTENDERS)
        return cls(outlook, pool[np.argsort(shortfall, kind="stable")[:count]])

    def values(self, count: int, rng: Random) -> Array:
        """A column for each draw. They take the scenarios in turn."""
        scenarios = np.arange(count) % self.means.shape[1]
        return self.means[:, scenarios] + self.factor @ rng.normal(size=(self.rank, count))

    def representers(self, rng: Random) -> Draws:
        """At fewer points: the first, and the optima of draws."""
        winners = self.values(8 * REPRESENTERS, rng).argmin(axis=0)
        rows = list(dict.fromkeys([0, *winners.tolist(), *range(len(self.points))]))[:REPRESENTERS]
        return Draws(self._outlook, self.points[rows])

    def loadings(self) -> Expansion:
        """The covariance of any point with each of the normals."""
        weights = solve_triangular(self.factor[self._pivots], np.eye(self.rank), trans="T", lower=True)
        return self._outlook.posterior.covariances(self.points[self._pivots], weights)
