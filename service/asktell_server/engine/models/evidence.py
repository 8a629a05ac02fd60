"""How well hyperparameters explain results, and the search for the best ones.

theta is one flat vector of logs: the process's, then the noise variance, then the warp's width.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.descent import descend
from asktell_server.engine.models.gp import Posterior, inverse_root
from asktell_server.engine.models.kernels import Points
from asktell_server.engine.models.prior import Prior
from asktell_server.engine.models.process import Process
from asktell_server.engine.models.warp import Warp

STEPS = 25
NOISE = Prior.single(mean=-7.5, sd=5, low=-19, high=0.5)
WIDTH = Prior.single(mean=1, sd=2, low=-3.5, high=8)
NO_WARP = Prior.single(mean=30, sd=1, low=30, high=30)


@dataclass(frozen=True)
class Evidence:
    process: Process
    warped: bool
    x: Array
    excess: Array
    sd: Array  # in the units of the excess; NaN where the noise is to be fitted
    fixed: Array  # of theta; NaN where it is to be fitted
    least_spread: float = 0.0  # of the excess: results that happen to be alike do not shrink a given signal

    @cached_property
    def prior(self) -> Prior:
        prior = Prior.join(self.process.prior, NOISE, WIDTH if self.warped else NO_WARP)
        return prior.fixing(self.fixed)

    def fixing(self, theta: Array) -> Array:
        return np.where(np.isnan(self.fixed), theta, self.fixed)

    @cached_property
    def _unknown(self) -> Array:
        return np.isnan(self.sd).astype(float)

    @cached_property
    def _known_variance(self) -> Array:
        return np.nan_to_num(self.sd) ** 2

    @cached_property
    def _points(self) -> Points:
        return self.process.points(self.x)

    def _noise(self, theta: Array, slope: Array) -> tuple[Array, Array]:
        """The fitted and the known part of each result's noise variance."""
        return np.exp(theta[-2]) * self._unknown, self._known_variance * slope**2

    def warp(self, theta: Array) -> Warp:
        return Warp.of(self.excess, np.exp(theta[-1]), self.least_spread)

    def posterior(self, theta: Array, warp: Warp) -> Posterior:
        return Posterior.given(self.process, theta[:-2], self.x, warp(self.excess), self.noise(theta, warp))

    def standardized(self, theta: Array) -> tuple[Array, Array]:
        """The results as the GP sees them, and their noise variances."""
        warp = self.warp(theta)
        return warp(self.excess), self.noise(theta, warp)

    def noise(self, theta: Array, warp: Warp) -> Array:
        return np.add(*self._noise(theta, warp.slope(self.excess)))

    def cost(self, theta: Array) -> tuple[float, Array]:
        """The negative log of prior times likelihood, and its gradient."""
        warp = self.warp(theta)
        z, slope = warp(self.excess), warp.slope(self.excess)
        residual = z - self.process.mean(self._points)
        fitted, known = self._noise(theta, slope)
        covariance = self.process.covariance(theta[:-2], self._points, self._points)
        root = inverse_root(covariance.value, fitted + known)
        precision = root.T @ root
        alpha = precision @ residual
        penalty, by_prior = self.prior.penalty(theta)
        cost = 0.5 * residual @ alpha - np.log(root.diagonal() * slope).sum() + penalty

        by_covariance = 0.5 * (precision - alpha[:, None] * alpha)
        by_noise = by_covariance.diagonal()
        z_by_width, log_slope_by_width = warp.by_log_width(self.excess, z)
        by_width = alpha @ z_by_width + (2 * by_noise * known - 1) @ log_slope_by_width
        gradient = np.concatenate([covariance.by_theta(by_covariance), [by_noise @ fitted, by_width]])
        return float(cost), gradient + by_prior

    def best(self, start: Array | None) -> tuple[Array, float]:
        """The most probable hyperparameters near a start, or near the prior mean, and their cost."""
        return descend(
            self.cost, self.prior.mean if start is None else start, self.prior.low, self.prior.high, STEPS
        )
