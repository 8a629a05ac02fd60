"""The settings chosen for one ask. Only what the space admits gets in, and nothing that has been tried."""

from dataclasses import dataclass

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Mask, Random, Rows
from asktell_server.engine.space import Space
from asktell_server.spec.fields import Params

SMALL_SPACE = 4096  # settings; a space this small is searched whole
MOST_DRAWN = 2**19  # coordinates, in a last search for a setting that is left


@dataclass(frozen=True)
class Choice:
    params: Params
    proposed_by: str


class Batch:
    def __init__(self, space: Space, taken: Keys, count: int) -> None:
        self._space, self._taken, self._count = space, np.sort(taken), count
        self._repeats = False
        self.choices: list[Choice] = []
        self.points: Array = np.empty((0, self._space.dimensions))

    @property
    def missing(self) -> int:
        return self._count - len(self.choices)

    def allow_repeats(self, but: Keys) -> None:
        """From now on any setting but those may enter, and more than once."""
        self._taken, self._repeats = np.sort(but), True

    def is_new(self, points: Array) -> Mask:
        return self._is_free(self._space.keys(points)) & self._space.admits(points)

    def _is_free(self, keys: Keys) -> Mask:
        """np.isin would sort the taken keys again at every call."""
        return self._taken.searchsorted(keys, "left") == self._taken.searchsorted(keys, "right")

    def add(self, points: Array, proposed_by: str, most: int | None = None) -> Rows:
        """Add the first new points that fit, and say which. They are judged as stored, after rounding."""
        settings = self._space.decode(points)
        stored = self._space.encode(settings)
        keys, firsts = np.unique(self._space.keys(stored), return_index=True)
        fitting = firsts[self._is_free(keys) & self._space.admits(stored)[firsts]]
        added = np.sort(fitting)[: self.missing][:most]
        keys = keys[np.isin(firsts, added) & (not self._repeats)]
        self._taken = np.insert(self._taken, self._taken.searchsorted(keys), keys)
        self.choices += [Choice(settings[row], proposed_by) for row in added]
        self.points = np.vstack([self.points, stored[added]])
        return added

    def fill_at_random(self, rng: Random) -> None:
        """Leaves the batch short only if the space is exhausted."""
        spare, most = 64, max(MOST_DRAWN // self._space.dimensions, 64)
        while self.missing and spare <= most:
            if listed := self._space.size <= 2 * len(self._taken) + SMALL_SPACE:
                points = rng.permutation(self._space.everything())
            else:  # at least half of the space is new, though it may admit little of that
                points = self._space.sample_levels(self.missing + spare, rng)
            if not len(self.add(points[self.is_new(points)][: self.missing + 64], "random")):
                spare = most + 1 if listed else 8 * spare
