"""A Parzen density: a mixture of one bump around each of some points, and an even part as the prior."""

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.space import Space


class Parzen:
    """Bumps are normals, cut off at the bounds. `stray` is the chance that a category is drawn anew.

    A bump is even in the parameters that do not apply at its centre.
    """

    def __init__(self, space: Space, points: Array, weights: Array, widths: Array, stray: float) -> None:
        self._space, self._points, self._widths, self._stray = space, space.project(points), widths, stray
        self._weights = np.append(weights, weights.mean()) / (weights.sum() + weights.mean())
        self._applies = space.applies(self._points)
        middles = np.where(space.periodic, 0.5, self._points)  # on a circle, a bump ends opposite its centre
        self._below, self._above = (ndtr((bound - middles) / widths) for bound in (0, 1))

    def sample(self, count: int, rng: Random) -> Array:
        space, bumps = self._space, rng.choice(len(self._weights), count, p=self._weights)
        rows, shape = np.minimum(bumps, len(self._points) - 1), (count, space.dimensions)
        centres, anywhere = self._points[rows], space.levels_at(rng.random(shape))
        offsets = ndtri(rng.uniform(self._below[rows], self._above[rows]))
        drawn_anew = space.categorical & (rng.random(shape) < self._stray)
        even = drawn_anew | (bumps != rows)[:, None] | ~self._applies[rows]
        moved = np.where(space.categorical, centres, centres + self._widths * offsets)
        return space.project(np.where(even, anywhere, moved))

    def log_density(self, points: Array) -> Array:
        """Relative to the even density."""
        applies, logs = self._space.applies(points), np.zeros((len(points), len(self._weights)))
        for column in range(self._space.dimensions):
            both = applies[:, column, None] & self._applies[:, column]
            logs[:, :-1] += both * self._log_bumps(column, points[:, column, None] - self._points[:, column])
        return logsumexp(logs, b=self._weights, axis=1)

    def _log_bumps(self, column: int, offsets: Array) -> Array:
        if self._space.categorical[column]:
            same = self._stray + (1 - self._stray) * self._space.levels[column]
            return np.where(offsets == 0, np.log(same), np.log(self._stray))
        offsets = offsets - self._space.periodic[column] * np.rint(offsets)
        width, mass = self._widths[column], self._above[:, column] - self._below[:, column]
        return -0.5 * np.square(offsets / width) - np.log((2 * np.pi) ** 0.5 * width * mass)
