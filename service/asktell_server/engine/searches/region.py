"""The search of a box: rate many points, and improve on the best of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from asktell_server.engine.acquisition.worth import Acquisition, rate
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.batch import SMALL_SPACE
from asktell_server.engine.searches.box import Box
from asktell_server.engine.searches.optimizer import STARTS, improve
from asktell_server.engine.space import Space

POOL = 80  # points at each of the radii; as many again are drawn from anywhere
RADII = (0.01, 0.05, 0.2)

Filter = Callable[[Array], Mask]


def anywhere(points: Array) -> Mask:
    return np.ones(len(points), bool)


class Region(Protocol):
    @property
    def space(self) -> Space: ...

    def candidates(self, each: int) -> Array:
        """Points from all over the region, and more from near its best. `each` is of every kind."""

    def search(self, acquisition: Acquisition, allowed: Filter, picks: int = 1) -> Array:
        """Allowed points to take that many picks from, which hold the best that could be found."""


@dataclass(frozen=True)
class BoxRegion:
    """The box binds only the parameters with many levels."""

    space: Space
    centre: Array
    box: Box
    rng: Random
    pool: int = POOL

    def candidates(self, each: int) -> Array:
        space, radii = self.space, np.repeat(RADII, each)
        if space.size <= SMALL_SPACE:
            return space.everything()
        pool = np.vstack([space.near(self.centre, radii, self.rng), space.sample(len(radii), self.rng)])
        return space.project(np.where(space.fine, pool.clip(*self.box), pool))

    def search(self, acquisition: Acquisition, allowed: Filter, picks: int = 1) -> Array:
        pool = self.candidates(self.pool + picks)
        pool = pool[allowed(pool)]
        if self.space.size <= SMALL_SPACE or not len(pool):
            return pool
        ranked = pool[np.argsort(-rate(acquisition, pool))]
        better = self._improve(acquisition, ranked[:STARTS], allowed)
        return np.vstack([better[allowed(better)], ranked[: 1 if picks == 1 else None]])

    def _improve(self, acquisition: Acquisition, starts: Array, allowed: Filter) -> Array:
        return improve(acquisition, self.space, starts, self.box, allowed, self.rng)
