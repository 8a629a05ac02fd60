"""The Gaussian process posterior, for given hyperparameters.

x, z    the points observed, and their standardized results
root    the inverse of the Cholesky factor of their covariance, so that K^-1 = root.T @ root
alpha   K^-1 z
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, lapack

from asktell_server.engine.arrays import Array
from asktell_server.engine.models.kernels import Kernel

JITTER = 1e-10  # of a point's prior variance: keeps a covariance positive definite despite rounding
LEAST_VARIANCE = 1e-12


class Moments(NamedTuple):
    """The noise-free posterior at some points."""

    mean: Array
    variance: Array
    by_points: Callable[[Array, Array], Array]  # from derivatives in mean and variance to the points'
    covariance_with: Callable[[int], Array]  # of all the points with one of them


def inverse_root(covariance: Array, noise: Array | float) -> Array:
    matrix = covariance.copy()
    matrix.flat[:: len(matrix) + 1] += noise + JITTER * covariance.diagonal()
    factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    root: Array = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root


@dataclass(frozen=True)
class Posterior:
    kernel: Kernel
    theta: Array
    x: Array
    root: Array
    alpha: Array

    @classmethod
    def given(cls, kernel: Kernel, theta: Array, x: Array, z: Array, noise: Array) -> Self:
        root = inverse_root(kernel.covariance(theta, x, x).value, noise)
        return cls(kernel, theta, x, root, root.T @ (root @ z))

    def mean(self, points: Array) -> Array:
        return self.kernel.covariance(self.theta, points, self.x).value @ self.alpha

    def at(self, points: Array) -> Moments:
        cross = self.kernel.covariance(self.theta, points, self.x)
        prior, prior_gradient = self.kernel.variance(self.theta, points)
        explained = cross.value @ self.root.T
        variance = np.maximum(prior - np.einsum("ij,ij->i", explained, explained), LEAST_VARIANCE)

        def by_points(by_mean: Array, by_variance: Array) -> Array:
            by_cross = by_mean[:, None] * self.alpha - 2 * by_variance[:, None] * (explained @ self.root)
            return cross.by_points(by_cross) + by_variance[:, None] * prior_gradient

        def covariance_with(row: int) -> Array:
            before = self.kernel.covariance(self.theta, points, points[row : row + 1]).value[:, 0]
            return before - explained @ explained[row]

        return Moments(cross.value @ self.alpha, variance, by_points, covariance_with)

    def believing(self, points: Array) -> Self:
        """The posterior if these points came out as predicted: the same mean, with less variance."""
        if not len(points):
            return self
        explained = self.kernel.covariance(self.theta, points, self.x).value @ self.root.T
        prior = self.kernel.covariance(self.theta, points, points).value
        corner = inverse_root(prior - explained @ explained.T, 1e3 * JITTER * prior.diagonal())
        root = np.block([[self.root, np.zeros(explained.T.shape)], [-corner @ explained @ self.root, corner]])
        alpha = np.append(self.alpha, np.zeros(len(points)))
        return replace(self, x=np.vstack([self.x, points]), root=root, alpha=alpha)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each result less its prediction from the others, and the standard deviation of that."""
        precision = np.einsum("ij,ij->j", self.root, self.root)
        return self.alpha / precision, precision**-0.5
