"""What the GP believes before any result: a mean, and a sum of kernels."""

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.kernels import Covariance, Kernel, Offsets, Points, Trend
from asktell_server.engine.models.prior import Prior

BOWL = 0.45  # the standard deviation of the prior mean over the space


class Process:
    """The kernels' sum has an unknown constant added, of the mean `level` and the variance `offset`.

    theta holds the kernels' in order, and so starts with the length scales and the signal variance.
    A robust process expects a bowl, since people put their bounds around what they think is good.
    """

    def __init__(
        self, main: Kernel, features: Features, robust: bool = False, offset: float = 1.0, level: float = 0.0
    ) -> None:
        self.main, self.features, self.offset, self._level = main, features, offset, level
        self.categorical = categorical = features.categorical
        kernels = [main]
        if robust and not categorical.all():
            kernels.append(Trend())
        if robust and categorical.any():
            kernels.append(Offsets())
        self.prior = Prior.join(*(kernel.prior for kernel in kernels))
        ends = np.cumsum([len(kernel.prior) for kernel in kernels])
        self.kernels = [(k, slice(end - len(k.prior), end)) for k, end in zip(kernels, ends, strict=True)]
        self._bowl = robust * BOWL / len(categorical) ** 0.5 * features.bowled[~categorical]

    def points(self, x: Array) -> Points:
        return Points(x, self.categorical, self.features(x))

    def length_scales(self, theta: Array) -> Array:
        return np.exp(theta[: self.features.columns])

    def widened(self, by_ordered: Array | float, a: Points) -> Array:
        """A gradient in the ordered features, as one in all the coordinates."""
        gradient = np.zeros((len(a.x), a.width))
        gradient[:, ~self.categorical] = by_ordered
        return self.features.pull_back(gradient, a.x)

    def mean(self, a: Points) -> Array:
        return self._level + a.bowls @ self._bowl

    def mean_gradient(self, a: Points) -> Array:
        return a.pull_back(0.0, self._bowl)

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        parts = [kernel.covariance(theta[own], a, b) for kernel, own in self.kernels]
        value = parts[0].value + self.offset
        for part in parts[1:]:
            value += part.value
        return Covariance(
            value,
            lambda weights: np.concatenate([part.by_theta(weights) for part in parts]),
            lambda weights: sum(part.by_points(weights) for part in parts),
        )

    def variance(self, theta: Array, a: Points) -> tuple[Array | float, Array | float]:
        values, gradients = zip(
            *(kernel.variance(theta[own], a) for kernel, own in self.kernels), strict=True
        )
        return self.offset + sum(values), sum(gradients)
