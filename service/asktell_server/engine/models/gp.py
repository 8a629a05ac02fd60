"""The Gaussian process posterior, for given hyperparameters.

x, z    the points observed, and their standardized results
root    the inverse of the Cholesky factor of their covariance, so that K^-1 = root.T @ root
alpha   K^-1 (z - the prior mean)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from asktell_server.engine.arrays import Array
from asktell_server.engine.models.kernels import Points
from asktell_server.engine.models.process import Process

JITTER = 1e-10  # of a point's prior variance: keeps a covariance positive definite despite rounding
BELIEF_JITTER = 1e3 * JITTER  # for believed points, whose covariance is a difference and so less exact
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
class Expansion:
    """Weighted sums of a point's prior covariances with some anchors: a column of weights each."""

    process: Process
    theta: Array
    anchors: Points
    weights: Array

    def at(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Their values, and the way from derivatives in those to the points'."""
        points = self.process.points(x)
        cross = self.process.covariance(self.theta, points, self.anchors)

        def by_points(by_values: Array) -> Array:
            return self.process.widened(cross.by_points(by_values @ self.weights.T), points)

        return cross.value @ self.weights, by_points


@dataclass(frozen=True)
class Posterior:
    process: Process
    theta: Array
    known: Points
    root: Array
    alpha: Array
    noise: Array  # its variance at each known point
    fitted: Array  # the mean at each result

    @classmethod
    def given(cls, process: Process, theta: Array, x: Array, z: Array, noise: Array) -> Self:
        known = process.points(x)
        mean, covariance = process.mean(known), process.covariance(theta, known, known).value
        root = inverse_root(covariance, noise)
        alpha = root.T @ (root @ (z - mean))
        return cls(
            process,
            theta,
            known,
            root,
            alpha,
            noise + JITTER * covariance.diagonal(),
            mean + covariance @ alpha,
        )

    def mean(self, x: Array) -> Array:
        points = self.process.points(x)
        return self.process.mean(points) + self._between(points, self.known) @ self.alpha

    def at(self, x: Array) -> Moments:
        process, points = self.process, self.process.points(x)
        cross = process.covariance(self.theta, points, self.known)
        prior, prior_gradient = process.variance(self.theta, points)
        explained = self._explained(cross.value)
        variance = np.maximum(prior - np.einsum("ij,ij->i", explained, explained), LEAST_VARIANCE)

        def by_points(by_mean: Array, by_variance: Array) -> Array:
            by_mean, by_variance = by_mean[:, None], by_variance[:, None]
            by_cross = by_mean * self.alpha - 2 * by_variance * (explained @ self.root)
            by_prior = by_mean * process.mean_gradient(points) + by_variance * prior_gradient
            return process.widened(cross.by_points(by_cross) + by_prior, points)

        def covariance_with(row: int) -> Array:
            return self._between(points, process.points(x[row : row + 1]))[:, 0] - explained @ explained[row]

        return Moments(process.mean(points) + cross.value @ self.alpha, variance, by_points, covariance_with)

    def believing(self, x: Array, noise: float = 0.0) -> Self:
        """The posterior if these points came out as predicted: the same mean, with less variance.

        The root gains rows by block inversion, so the results are not factorized again.
        """
        if not len(x):
            return self
        points, before = self.process.points(x), len(self.alpha)
        explained, prior = self._explained(self._between(points, self.known)), self._between(points, points)
        noises = noise + BELIEF_JITTER * prior.diagonal()
        root = np.zeros((before + len(x),) * 2, order="F")
        root[:before, :before] = self.root
        root[before:, before:] = inverse_root(prior - explained @ explained.T, noises)
        root[before:, :before] = -root[before:, before:] @ explained @ self.root
        known = self.process.points(np.vstack([self.known.x, x]))
        alpha = np.append(self.alpha, np.zeros(len(x)))
        return replace(self, known=known, root=root, alpha=alpha, noise=np.append(self.noise, noises))

    def assuming(self, x: Array, z: float) -> Self:
        """The posterior if these points all came out at z."""
        believer = self.believing(x)
        added = believer.root[len(self.alpha) :]
        surprises = added[:, len(self.alpha) :] @ (z - self.mean(x))
        return replace(believer, alpha=believer.alpha + added.T @ surprises)

    def shifts(self, surprises: Array) -> Expansion:
        """How the mean moves if the last points believed surprise by independent standard normals."""
        return Expansion(self.process, self.theta, self.known, self.root[-len(surprises) :].T @ surprises)

    def covariance(self, x: Array) -> Array:
        points = self.process.points(x)
        explained = self._explained(self._between(points, self.known))
        return self._between(points, points) - explained @ explained.T

    def covariances(self, x: Array, mixtures: Array) -> Expansion:
        """The covariance of any point with weighted sums of the values at x: a column of weights each."""
        explained = self._explained(self._between(self.process.points(x), self.known))
        weights = np.vstack([-self.root.T @ (explained.T @ mixtures), mixtures])
        return Expansion(self.process, self.theta, self.process.points(np.vstack([self.known.x, x])), weights)

    def surprises(self) -> Array:
        """How many standard deviations each result lies above its prediction from the others."""
        return self.alpha / np.sqrt(np.einsum("ij,ij->j", self.root, self.root))

    def _between(self, a: Points, b: Points) -> Array:
        return self.process.covariance(self.theta, a, b).value

    def _explained(self, cross: Array) -> Array:
        """cross @ root.T, at half the cost since the root is triangular."""
        return blas.dtrmm(1.0, self.root, cross.T, lower=True).T
