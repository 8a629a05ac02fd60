"""The settings chosen for one ask. Nothing enters twice, nor does anything that the study has tried."""

from dataclasses import dataclass

import numpy as np

from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.history import History
from asktell_server.spec.fields import Params

SMALL_SPACE = 4096  # settings; a space this small is searched whole


@dataclass(frozen=True)
class Choice:
    params: Params
    proposed_by: str


class Batch:
    def __init__(self, history: History, count: int) -> None:
        self._space, self._count = history.space, count
        self._taken = np.sort(history.trials.keys[history.trials.taken])
        self.choices: list[Choice] = []
        self.points: Array = np.empty((0, self._space.dimensions))

    @property
    def missing(self) -> int:
        return self._count - len(self.choices)

    def is_new(self, points: Array) -> Mask:
        keys = self._space.keys(points)
        return self._taken.searchsorted(keys, "left") == self._taken.searchsorted(keys, "right")

    def add(self, point: Array, proposed_by: str) -> bool:
        """Add the point's setting unless it is taken. It is judged as it will be stored, after rounding."""
        params = self._space.decode(point)
        stored = self._space.encode([params])
        if not self.is_new(stored)[0]:
            return False
        [key] = self._space.keys(stored)
        self._taken = np.insert(self._taken, self._taken.searchsorted(key), key)
        self.choices.append(Choice(params, proposed_by))
        self.points = np.vstack([self.points, stored])
        return True

    def untried(self, count: int, rng: Random) -> Array:
        """Up to `count` random new points. None means that the space is exhausted."""
        if self._space.size <= 2 * len(self._taken) + SMALL_SPACE:
            points = rng.permutation(self._space.everything())
        else:  # at least half of the space is new
            points = self._space.sample_levels(2 * count + 64, rng)
        return points[self.is_new(points)][:count]
