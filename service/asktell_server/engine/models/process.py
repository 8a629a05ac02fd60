"""What the GP believes before any result: a mean, and a sum of kernels."""

import numpy as np

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.kernels import (
    SHAPES,
    Covariance,
    Kernel,
    Offsets,
    Points,
    Stationary,
    Trend,
)
from asktell_server.engine.models.prior import Prior

BOWL = 0.45  # the standard deviation of the prior mean over the space


class Process:
    """The kernels' sum has an unknown constant of unit variance added. theta holds theirs in order.

    A robust process expects a bowl, since people put their bounds around what they think is good.
    """

    def __init__(self, shape: str, categorical: Mask, robust: bool) -> None:
        self.categorical = categorical
        kernels: list[Kernel] = [Stationary(SHAPES[shape], categorical)]
        if robust and not categorical.all():
            kernels.append(Trend())
        if robust and categorical.any():
            kernels.append(Offsets())
        self.prior = Prior.join(*(kernel.prior for kernel in kernels))
        ends = np.cumsum([len(kernel.prior) for kernel in kernels])
        self._kernels = [(k, slice(end - len(k.prior), end)) for k, end in zip(kernels, ends, strict=True)]
        self._bowl = robust * BOWL / len(categorical) ** 0.5

    def points(self, x: Array) -> Points:
        return Points(x, self.categorical)

    def length_scales(self, theta: Array) -> Array:
        return np.exp(theta[: len(self.categorical)])

    def mean(self, a: Points) -> Array:
        return self._bowl * a.bowls.sum(axis=1)

    def mean_gradient(self, a: Points) -> Array:
        return a.pull_back(0.0, self._bowl)

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        parts = [kernel.covariance(theta[own], a, b) for kernel, own in self._kernels]
        value = parts[0].value + 1
        for part in parts[1:]:
            value += part.value
        return Covariance(
            value,
            lambda weights: np.concatenate([part.by_theta(weights) for part in parts]),
            lambda weights: sum(part.by_points(weights) for part in parts),
        )

    def variance(self, theta: Array, a: Points) -> tuple[Array | float, Array | float]:
        values, gradients = zip(
            *(kernel.variance(theta[own], a) for kernel, own in self._kernels), strict=True
        )
        return 1 + sum(values), sum(gradients)
