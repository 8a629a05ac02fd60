"""Whole functions drawn from the prior, mostly as sums of random waves (Rahimi and Recht 2007)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.models.kernels import SHAPES, Kernel, Offsets, Points, Stationary, Trend
from asktell_server.engine.models.periodic import Periodic
from asktell_server.engine.models.process import Process

WAVES = 1024
DEGREES = {SHAPES["matern32"]: 3, SHAPES["matern52"]: 5}  # of their frequencies' t; the RBF's are normal

Path = Callable[[Points], tuple[Array, Callable[[], Array | float]]]  # values, and the gradient of each


def prior_path(process: Process, theta: Array, rng: Random) -> Path:
    """Without the prior mean."""
    offset = process.offset**0.5 * rng.normal()
    paths = [_path(kernel, theta[own], process, rng) for kernel, own in process.kernels]

    def path(a: Points) -> tuple[Array, Callable[[], Array | float]]:
        values, gradients = zip(*(each(a) for each in paths), strict=True)
        return offset + sum(values), lambda: sum(gradient() for gradient in gradients)

    return path


def _path(kernel: Kernel, theta: Array, process: Process, rng: Random) -> Path:
    dimensions = len(process.categorical)
    match kernel:
        case Stationary():
            return _waves(kernel, theta, rng)
        case Periodic():
            return _waves_on_circles(kernel, theta, rng)
        case Trend():
            sds = np.sqrt(np.exp(theta) / dimensions)[:, None]
            slopes, bowls = sds * rng.normal(size=(2, int(np.sum(~process.categorical))))
            return lambda a: (a.lines @ slopes + a.bowls @ bowls, lambda: a.pull_back(slopes, bowls))
        case Offsets():
            sd = (np.exp(theta[0]) / dimensions) ** 0.5
            effects = _by_category(np.full(process.categorical.sum(), sd), 1, rng)
            return lambda a: (effects(a)[:, 0], lambda: 0.0)
    raise NotImplementedError(f"no path is drawn from {type(kernel).__name__}")


def _waves(kernel: Stationary, theta: Array, rng: Random) -> Path:
    degrees, rates = DEGREES.get(kernel.shape), np.exp(-theta[:-1])
    tails = np.sqrt(degrees / rng.chisquare(degrees, WAVES)) if degrees else np.ones(WAVES)
    ordered_rates = rates[~kernel.categorical, None]
    frequencies = tails * ordered_rates * rng.normal(size=(len(ordered_rates), WAVES))
    turns = _by_category(rates[kernel.categorical] / 2**0.5, WAVES, rng)
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    heights = rng.normal(0, (2 * np.exp(theta[-1]) / WAVES) ** 0.5, WAVES)

    def path(a: Points) -> tuple[Array, Callable[[], Array]]:
        angles = a.ordered @ frequencies + tails * turns(a) + phases
        return np.cos(angles) @ heights, lambda: -(np.sin(angles) * heights) @ frequencies.T

    return path


def _waves_on_circles(kernel: Periodic, theta: Array, rng: Random) -> Path:
    waves = _waves(kernel.on_circles, theta[kernel.sources], rng)

    def path(a: Points) -> tuple[Array, Callable[[], Array]]:
        wound, unwind = kernel.wind(theta, a)
        values, gradient = waves(wound)
        return values, lambda: unwind(gradient())

    return path


def _by_category(sds: Array, size: int, rng: Random) -> Callable[[Points], Array]:
    """Sums of normals, one for each parameter's category. Only those that come up are drawn."""
    seed = int(rng.integers(2**62))

    @cache
    def drawn(column: int, level: float) -> Array:
        return np.random.default_rng([seed, column, int(level) % 2**63]).normal(0, sds[column], size)

    def summed(a: Points) -> Array:
        total = np.zeros((len(a.x) if len(sds) else 1, size))
        for column, levels in enumerate(a.categories.T):
            distinct, which = np.unique(levels, return_inverse=True)
            total += np.array([drawn(column, level) for level in distinct])[which]
        return total

    return summed
