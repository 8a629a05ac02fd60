"""Shared rules of a normal posterior, in logs so that they never flatten to zero.
Only the confidence bound, which never does, is left as it is.

z     how far the mean is below the level, in standard deviations
h(z)  phi(z) + z Phi(z): the expected improvement of a standard normal
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from asktell_server.engine.arrays import Array

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Score(NamedTuple):
    value: Array
    by_mean: Array
    by_variance: Array


Rule = Callable[[Array, Array], Score]  # of the posterior's mean and variance


def density(z: Array) -> Array:
    return np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)


def hazard(z: Array) -> Array:
    """phi(z) / Phi(z)"""
    return (2 / np.pi) ** 0.5 / erfcx(-z / 2**0.5)


def log_h(z: Array) -> tuple[Array, Array]:
    """ln h(z) and its derivative."""
    size = abs(z)
    mills = (np.pi / 2) ** 0.5 * erfcx(size / 2**0.5)  # Phi / phi, at -|z|
    # h / phi at -|z|. Far out the subtraction cancels, and the series takes over.
    far = np.maximum(size, 1e3) ** -2.0
    ratio = np.where(size < 1e3, 1 - size * mills, far * (1 - 3 * far))
    log_density = -0.5 * z * z - LOG_ROOT_TWO_PI
    phi = np.exp(log_density)
    above = size + phi * ratio  # h(z) = z + h(-z)
    value = np.where(z < 0, log_density + np.log(ratio), np.log(above))
    return value, np.where(z < 0, mills / ratio, (1 - phi * mills) / above)


def expected_improvement(level: Array | float) -> Rule:
    def rule(mean: Array, variance: Array) -> Score:
        sd = np.sqrt(variance)
        z = (level - mean) / sd
        value, slope = log_h(z)
        return Score(np.log(sd) + value, -slope / sd, (1 - slope * z) / (2 * variance))

    return rule


def chance_below(level: Array | float, noise: float) -> Rule:
    """That a result, with noise of the given variance, comes out below the level."""

    def rule(mean: Array, variance: Array) -> Score:
        sd = np.sqrt(variance + noise)
        z = (level - mean) / sd
        slope = hazard(z)
        return Score(log_ndtr(z), -slope / sd, -slope * z / (2 * sd * sd))

    return rule


def chance_between(low: float, high: float) -> Rule:
    """That the value lies between two levels, of which one may be infinite."""

    def rule(mean: Array, variance: Array) -> Score:
        sd = np.sqrt(variance)
        way = np.where(mean - low > high - mean, 1, -1)  # mirrored so that the far end is the lower
        near, far = np.sort(way * (np.reshape([low, high], (2,) + (1,) * mean.ndim) - mean) / sd, axis=0)[
            ::-1
        ]
        near, far = near.clip(max=1e6), far.clip(near.clip(max=0) - 40)
        share = np.exp(np.minimum(log_ndtr(far) - log_ndtr(near), -1e-15))
        of_near, of_far = hazard(near) / (1 - share), share * hazard(far) / (1 - share)
        by_variance = (of_far * far - of_near * near) / (2 * variance)
        return Score(log_ndtr(near) + np.log1p(-share), way * (of_far - of_near) / sd, by_variance)

    return rule


def confidence_bound(beta: float) -> Rule:
    def rule(mean: Array, variance: Array) -> Score:
        reach = np.sqrt(beta * variance)
        return Score(reach - mean, -np.ones(mean.shape), reach / (2 * variance))

    return rule
