"""One outcome of a study's trials, and the samples of them that large studies are modelled by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Rows
from asktell_server.engine.space import Space

MOST_MODELLED = 600  # results that a model is conditioned on


@dataclass(frozen=True)
class Results:
    """A row for every trial. A loss of NaN marks one that says nothing about this outcome."""

    space: Space
    points: Array
    keys: Keys
    losses: Array
    sd: Array
    demerits: Callable[[], Array] | None = None  # which results are best, where the loss alone does not say

    @cached_property
    def rows(self) -> Rows:
        return np.flatnonzero(~np.isnan(self.losses))

    def most_telling(self, most: int = MOST_MODELLED, without: Sequence[int] = ()) -> Rows:
        """The best, those around the very best, the latest, and an even sample of the rest."""
        rows = np.setdiff1d(self.rows, without, assume_unique=True) if without else self.rows
        if len(rows) <= most:
            return rows
        losses = (self.demerits() if self.demerits else self.losses)[rows]
        distances = self.space.distances(self.points[rows[[losses.argmin()]]], self.points[rows])[0]
        priority = self.keys[rows] | np.uint64(1)  # hashes: a sample that stays the same as the study grows
        priority[_lowest(losses, most // 8)] = priority[_lowest(distances, most // 4)] = 0
        priority[-most // 8 :] = 0
        return np.sort(rows[_lowest(priority, most)])


def _lowest(values: Array | Keys, count: int) -> Rows:
    return np.argpartition(values, count)[:count]
