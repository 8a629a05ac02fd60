"""Covariance functions. Each returns its value with the two vector-Jacobian products that callers need.

a, b      points, a row each
theta     log hyperparameters
r2        squared distance, in length scales
weights   the derivative of some scalar in each entry of the covariance

Gradients in points are in their ordered coordinates alone.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.prior import Prior

Shape = Callable[[Array], tuple[Array, Array]]  # correlation at r2, and its derivative in r2

LENGTH_SCALE = 0.3  # the prior's median, times the root of the number of parameters
CATEGORY_SCALE = 2.2  # two random categories lie about this much further apart than two random numbers
OWN_SD = 0.55
SHARED_SD = 0.8
TREND_VARIANCE = Prior.single(mean=-1.5, sd=2, low=-12, high=5)


def matern52(r2: Array) -> tuple[Array, Array]:
    r = np.sqrt(5 * r2)
    decay = np.exp(-r)
    linear = (1 + r) * decay
    return linear + 5 / 3 * r2 * decay, -5 / 6 * linear


def matern32(r2: Array) -> tuple[Array, Array]:
    r = np.sqrt(3 * r2)
    decay = np.exp(-r)
    return (1 + r) * decay, -1.5 * decay


def rbf(r2: Array) -> tuple[Array, Array]:
    correlation = np.exp(-0.5 * r2)
    return correlation, -0.5 * correlation


SHAPES: dict[str, Shape] = {"matern52": matern52, "matern32": matern32, "rbf": rbf}


class Points:
    """Points with their features, which are worked out once however often the points are compared."""

    def __init__(self, x: Array, categorical: Mask, features: Array | None = None) -> None:
        features = x if features is None else features
        self.x, self.width = x, len(categorical)
        self.ordered, self.categories = features[:, ~categorical], features[:, categorical]

    @cached_property
    def lines(self) -> Array:
        """With `bowls`, the first Legendre polynomials, of unit variance on [0, 1]."""
        return 12**0.5 * (self.ordered - 0.5)

    @cached_property
    def bowls(self) -> Array:
        return 1.25**0.5 * (self.lines * self.lines - 1)

    def pull_back(self, by_lines: Array | float, by_bowls: Array | float) -> Array:
        return 12**0.5 * by_lines + 60**0.5 * self.lines * by_bowls


class Covariance(NamedTuple):
    value: Array
    by_theta: Callable[[Array], Array]  # only where a is b and the weights are symmetric
    by_points: Callable[[Array], Array | float]  # in a


class Kernel(Protocol):
    @property
    def prior(self) -> Prior: ...

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance: ...

    def variance(self, theta: Array, a: Points) -> tuple[Array | float, Array | float]:
        """The covariance of each point with itself, and its gradient in that point."""


def scales_and_signal(categorical: Mask, median: Array | float, own_sd: float = OWN_SD) -> Prior:
    """Few results cannot fix many length scales, so they share a part of their prior."""
    scales = Prior.shared(len(categorical), 0, SHARED_SD, own_sd, low=-4.5, high=5)
    scales.mean[:] = np.log(median) + np.log(CATEGORY_SCALE) * categorical
    return Prior.join(scales, Prior.single(mean=0.5, sd=1, low=-7, high=7))


class Stationary:
    """A shape on scaled distance. theta holds a length scale per parameter, then the signal variance."""

    def __init__(self, shape: Shape, categorical: Mask, own_sd: float = OWN_SD) -> None:
        self.shape, self._own_sd = shape, own_sd
        self._ordered, self._categories = np.flatnonzero(~categorical), np.flatnonzero(categorical)
        self.categorical = categorical

    @cached_property
    def prior(self) -> Prior:
        return scales_and_signal(self.categorical, LENGTH_SCALE * len(self.categorical) ** 0.5, self._own_sd)

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        stretch, signal = np.exp(-theta[self._ordered]), np.exp(theta[-1])
        scaled_a, scaled_b = a.ordered * stretch, b.ordered * stretch
        r2 = cdist(scaled_a, scaled_b, "sqeuclidean")
        apart = np.exp(-2 * theta[self._categories])  # what a change of category adds to r2
        if len(apart):
            r2 += apart.sum() * cdist(a.categories, b.categories, "hamming", w=apart)
        correlation, slope = self.shape(r2)

        def pulled(by_r2: Array) -> Array:
            return by_r2.sum(axis=1)[:, None] * scaled_a - by_r2 @ scaled_b

        def by_theta(weights: Array) -> Array:
            by_r2, gradient = weights * slope, np.empty(len(theta))
            gradient[self._ordered] = -4 * (scaled_a * pulled(by_r2)).sum(axis=0)
            for index, distance, column in zip(self._categories, apart, a.categories.T, strict=True):
                gradient[index] = -2 * distance * np.vdot(by_r2, column[:, None] != column)
            gradient[-1] = np.vdot(weights, correlation)
            return signal * gradient

        def by_points(weights: Array) -> Array:
            return 2 * signal * stretch * pulled(weights * slope)

        return Covariance(signal * correlation, by_theta, by_points)

    def variance(self, theta: Array, a: Points) -> tuple[float, float]:
        return np.exp(theta[-1]), 0.0


class Trend:
    """A slope and a bowl along each ordered parameter. theta holds the variance of each kind."""

    prior = Prior.join(TREND_VARIANCE, TREND_VARIANCE)

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        slopes, bowls = np.exp(theta) / a.width
        linear, square = (slopes * a.lines) @ b.lines.T, (bowls * a.bowls) @ b.bowls.T
        return Covariance(
            linear + square,
            lambda weights: np.array([np.vdot(weights, linear), np.vdot(weights, square)]),
            lambda weights: a.pull_back(slopes * (weights @ b.lines), bowls * (weights @ b.bowls)),
        )

    def variance(self, theta: Array, a: Points) -> tuple[Array, Array]:
        slopes, bowls = np.exp(theta) / a.width
        by_lines, by_bowls = slopes * a.lines, bowls * a.bowls
        return (by_lines * a.lines + by_bowls * a.bowls).sum(axis=1), 2 * a.pull_back(by_lines, by_bowls)


class Offsets:
    """An effect of each category by itself. theta holds their variance."""

    prior = Prior.single(mean=1.2, sd=1, low=-12, high=5)

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        value = self.variance(theta, a)[0] * (1 - cdist(a.categories, b.categories, "hamming"))
        return Covariance(value, lambda weights: np.array([np.vdot(weights, value)]), lambda _: 0.0)

    def variance(self, theta: Array, a: Points) -> tuple[float, float]:
        return np.exp(theta[0]) * a.categories.shape[1] / a.width, 0.0
