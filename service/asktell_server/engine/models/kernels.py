"""Covariance functions. Each returns its value with the two vector-Jacobian products that callers need.

a, b      points, a row each
theta     log hyperparameters
r2        squared distance, in length scales
weights   the derivative of some scalar in each entry of the covariance
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.prior import Prior

Shape = Callable[[Array], tuple[Array, Array]]  # correlation at r2, and its derivative in r2


def matern52(r2: Array) -> tuple[Array, Array]:
    r = np.sqrt(5 * r2)
    decay = np.exp(-r)
    linear = (1 + r) * decay
    return linear + 5 / 3 * r2 * decay, -5 / 6 * linear


def rbf(r2: Array) -> tuple[Array, Array]:
    correlation = np.exp(-0.5 * r2)
    return correlation, -0.5 * correlation


SHAPES: dict[str, Shape] = {"matern52": matern52, "rbf": rbf}


class Covariance(NamedTuple):
    value: Array
    by_theta: Callable[[Array], Array]  # only where a is b and the weights are symmetric
    by_points: Callable[[Array], Array]  # in a's ordered coordinates; zero in its categories


class Kernel(Protocol):
    @property
    def prior(self) -> Prior: ...

    def covariance(self, theta: Array, a: Array, b: Array) -> Covariance: ...

    def variance(self, theta: Array, a: Array) -> tuple[Array, Array]:
        """The covariance of each point with itself, and its gradient in that point."""


class Stationary:
    """A shape on scaled distance. theta holds a length scale per parameter, then the signal variance."""

    def __init__(self, shape: Shape, categorical: Mask) -> None:
        self._shape, self._ordered, self._categories = shape, ~categorical, np.flatnonzero(categorical)
        dimensions = len(categorical)
        # Few results cannot fix many length scales, so they share a part of their prior.
        scales = Prior.shared(dimensions, mean=np.log(0.35 * dimensions**0.5), sd=0.8, low=-4.5, high=5)
        self.prior = Prior.join(scales, Prior.single(mean=0, sd=1.5, low=-7, high=7))

    def covariance(self, theta: Array, a: Array, b: Array) -> Covariance:
        inverse_scales, signal = np.exp(-theta[:-1]), np.exp(theta[-1])
        stretch, apart = inverse_scales * self._ordered, inverse_scales[self._categories] ** 2
        scaled_a, scaled_b = a * stretch, b * stretch
        r2 = cdist(scaled_a, scaled_b, "sqeuclidean")
        if len(apart):
            r2 += apart.sum() * cdist(a[:, self._categories], b[:, self._categories], "hamming", w=apart)
        correlation, slope = self._shape(r2)

        def pulled(by_r2: Array) -> Array:
            return by_r2.sum(axis=1)[:, None] * scaled_a - by_r2 @ scaled_b

        def by_theta(weights: Array) -> Array:
            by_r2 = weights * slope
            by_scale = -4 * np.sum(scaled_a * pulled(by_r2), axis=0)
            for column, distance in zip(self._categories, apart, strict=True):
                by_scale[column] = -2 * distance * np.vdot(by_r2, a[:, column, None] != b[:, column])
            return signal * np.append(by_scale, np.vdot(weights, correlation))

        def by_points(weights: Array) -> Array:
            return 2 * signal * stretch * pulled(weights * slope)

        return Covariance(signal * correlation, by_theta, by_points)

    def variance(self, theta: Array, a: Array) -> tuple[Array, Array]:
        return np.full(len(a), np.exp(theta[-1])), np.zeros(a.shape)


class Trend:
    """A slope and a bowl along each ordered parameter, and an offset for each category.

    theta holds the variance of the slopes and offsets, then that of the bowls.
    """

    prior = Prior.join(*[Prior.single(mean=-1.5, sd=2, low=-12, high=5)] * 2)

    def __init__(self, categorical: Mask) -> None:
        self._ordered, self._categories = ~categorical, np.flatnonzero(categorical)
        self._share = 1 / len(categorical)

    def _features(self, a: Array) -> tuple[Array, Array]:
        """Legendre polynomials, of unit variance on [0, 1]."""
        line = (a - 0.5) * (12**0.5 * self._ordered)
        return line, 1.25**0.5 * (line * line - self._ordered)

    def covariance(self, theta: Array, a: Array, b: Array) -> Covariance:
        slopes, bowls = self._share * np.exp(theta)
        (line_a, bowl_a), (line_b, bowl_b) = self._features(a), self._features(b)
        linear, square = line_a @ line_b.T, bowl_a @ bowl_b.T
        if len(self._categories):
            linear += len(self._categories) * (
                1 - cdist(a[:, self._categories], b[:, self._categories], "hamming")
            )

        def by_theta(weights: Array) -> Array:
            return np.array([slopes * np.vdot(weights, linear), bowls * np.vdot(weights, square)])

        def by_points(weights: Array) -> Array:
            return 12**0.5 * (slopes * (weights @ line_b) + bowls * 5**0.5 * line_a * (weights @ bowl_b))

        return Covariance(slopes * linear + bowls * square, by_theta, by_points)

    def variance(self, theta: Array, a: Array) -> tuple[Array, Array]:
        slopes, bowls = self._share * np.exp(theta)
        line, bowl = self._features(a)
        value = slopes * len(self._categories) + np.sum(slopes * line * line + bowls * bowl * bowl, axis=1)
        return value, 2 * 12**0.5 * line * (slopes + bowls * 5**0.5 * bowl)


class Sum:
    """Some kernels, plus an unknown constant of unit variance. theta holds theirs in order."""

    def __init__(self, *terms: Kernel) -> None:
        self.prior = Prior.join(*(term.prior for term in terms))
        ends = np.cumsum([len(term.prior) for term in terms])
        self._terms = [
            (term, slice(end - len(term.prior), end)) for term, end in zip(terms, ends, strict=True)
        ]

    def covariance(self, theta: Array, a: Array, b: Array) -> Covariance:
        parts = [term.covariance(theta[own], a, b) for term, own in self._terms]
        return Covariance(
            np.asarray(sum((part.value for part in parts), 1.0)),
            lambda weights: np.concatenate([part.by_theta(weights) for part in parts]),
            lambda weights: np.asarray(sum(part.by_points(weights) for part in parts)),
        )

    def variance(self, theta: Array, a: Array) -> tuple[Array, Array]:
        values, gradients = zip(*(term.variance(theta[own], a) for term, own in self._terms), strict=True)
        return 1 + np.add.reduce(values), np.add.reduce(gradients)
