"""Acquisition functions of a normal posterior, in logs so that they never flatten to zero.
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


def augmented_improvement(level: Array | float, noise: float, boldness: float) -> Rule:
    """Expected improvement with a scaled deviation, times the share of a result that is not noise.

    That share, 1 - sqrt(noise / (noise + variance)), stops the search from measuring one spot for ever.
    """
    plain = expected_improvement(level)

    def rule(mean: Array, variance: Array) -> Score:
        score, total_sd = plain(mean, boldness**2 * variance), np.sqrt(variance + noise)
        scale = total_sd * (total_sd + noise**0.5)  # the share is variance / scale, without cancellation
        by_variance = boldness**2 * score.by_variance + 1 / variance - 0.5 / total_sd**2 - 0.5 / scale
        return Score(score.value + np.log(variance / scale), score.by_mean, by_variance)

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


def max_value_entropy(minima: Array) -> Rule:
    """What a value says about each sampled minimum: g phi(g) / (2 Phi(g)) - ln Phi(g)."""

    def rule(mean: Array, variance: Array) -> Score:
        sd = np.sqrt(variance)
        g = np.maximum((mean - minima) / sd, -50)
        # Far above the minimum both terms underflow, so the density is taken out of them.
        near, ratio = np.minimum(g, 8), hazard(g)
        rest = g / 2 + np.where(g < 8, -log_ndtr(near) / hazard(near), 1 / hazard(-g.clip(8)))
        slope = -(1 + g * (g + ratio)) / (2 * rest)
        value = -0.5 * g * g - LOG_ROOT_TWO_PI - log_ndtr(g) + np.log(rest)
        return Score(value, slope / sd, -slope * g / (2 * variance))

    return rule
