"""The additive kernel: a sum of stationary kernels, each on its own group of parameters."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import (
    LENGTH_SCALE,
    Covariance,
    Points,
    Shape,
    Stationary,
    scales_and_signal,
)
from asktell_server.engine.models.process import Process
from asktell_server.engine.state import Groups

MOST_KEPT = 2**22  # entries of all terms together; more are worked out again for a gradient


class Additive:
    """theta is that of one stationary kernel. The groups share the signal variance by their sizes."""

    def __init__(self, shape: Shape, categorical: Mask, groups: Groups) -> None:
        self._shape, self._categorical, self.groups = shape, categorical, [list(group) for group in groups]
        sizes = np.zeros(len(categorical))
        for group in self.groups:
            sizes[group] = len(group)
        self.prior = scales_and_signal(categorical, LENGTH_SCALE * sizes**0.5)

    def _kernel(self, theta: Array, group: list[int]) -> tuple[Stationary, Array]:
        signal = theta[-1] + np.log(len(group) / len(self._categorical))
        return Stationary(self._shape, self._categorical[group]), np.append(theta[group], signal)

    def term(self, theta: Array, group: list[int], a: Points, b: Points) -> Covariance:
        """What a group adds to the sum, or would add."""
        kernel, own = self._kernel(theta, group)
        return kernel.covariance(
            own, *(Points(each.x[:, group], self._categorical[group]) for each in (a, b))
        )

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        kept: list[tuple[list[int], Covariance]] = []

        def terms() -> Iterable[tuple[list[int], Covariance]]:
            return kept or ((group, self.term(theta, group, a, b)) for group in self.groups)

        if len(self.groups) * len(a.x) * len(b.x) <= MOST_KEPT:
            kept = list(terms())

        def by_theta(weights: Array) -> Array:
            gradient = np.zeros(len(theta))
            for group, term in terms():
                gradient[[*group, -1]] += term.by_theta(weights)
            return gradient

        def by_points(weights: Array) -> Array:
            gradient = np.zeros(a.x.shape)
            for group, term in terms():
                gradient[:, np.compress(~self._categorical[group], group)] = term.by_points(weights)
            return gradient[:, ~self._categorical]

        return Covariance(np.asarray(sum(term.value for _, term in terms())), by_theta, by_points)

    def variance(self, theta: Array, a: Points) -> tuple[float, float]:
        return np.exp(theta[-1]), 0.0

    def component(self, posterior: Posterior, group: list[int]) -> Posterior:
        """The posterior of one group's term, over that group's parameters."""
        kernel, theta = self._kernel(posterior.theta, group)
        process = Process(kernel, Features(self._categorical[group]), offset=0)
        known = process.points(posterior.known.x[:, group])
        return replace(posterior, process=process, theta=theta, known=known, fitted=np.empty(0))
