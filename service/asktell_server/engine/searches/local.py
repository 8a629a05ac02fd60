"""SMAC's local search, for acquisitions that are flat in patches and so have no gradient to climb."""

from dataclasses import dataclass

import numpy as np

from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array
from asktell_server.engine.searches.optimizer import MOST_HOPS
from asktell_server.engine.searches.region import RADII, BoxRegion, Filter

NEIGHBOURS = 12  # at each of the radii


@dataclass(frozen=True)
class RoughRegion(BoxRegion):
    def _improve(self, acquisition: Acquisition, starts: Array, allowed: Filter) -> Array:
        """Each start moves to its best neighbour, until none is better."""
        radii = np.repeat(RADII, NEIGHBOURS)
        for _ in range(MOST_HOPS):
            options = np.array([[start, *self.space.near(start, radii, self.rng)] for start in starts])
            points = options.reshape(-1, self.space.dimensions)
            values = np.where(allowed(points), acquisition(points).value, -np.inf)
            moves = values.reshape(len(starts), -1).argmax(axis=1)
            if not moves.any():
                break
            starts = options[np.arange(len(starts)), moves]
        return starts
