"""A space that is a list: a study's candidates, or the few settings that its restrictions leave."""

from collections.abc import Callable

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Mask, Random, Rows
from asktell_server.engine.restricted.polytope import Empty
from asktell_server.engine.space import MOST_NEIGHBOURS, Layout, Space
from asktell_server.spec.fields import Params

MOST_PAIRS = 2**20  # of points and listed settings, that a projection compares
FEWEST_COMPARED = 2048


class ListedSpace(Space):
    def __init__(
        self, layout: Layout, whole: Space, points: Array, given: Callable[[int], Params] | None = None
    ) -> None:
        """Of the points, it holds those that `whole` admits. `given` has a candidate as the user wrote it."""
        super().__init__(*layout)
        self._whole, self._given, self.tied = whole, given, whole.tied
        rows = np.flatnonzero(whole.admits(points))
        self._keys, firsts = np.unique(self.keys(points[rows]), return_index=True)
        self._rows, self.size = rows[firsts], len(firsts)
        self._points = self.placed(points[self._rows])
        if not self.size:
            raise Empty

    def _find(self, keys: Keys) -> tuple[Rows, Mask]:
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return places, self._keys[places] == keys

    def _closest(self, points: Array) -> Rows:
        """For many points, among a part of a long list. Its order is that of hashes, so any part is even."""
        points = super().project(points)
        keys = self.keys(points)
        places, found = self._find(keys)
        others = np.flatnonzero(~found)
        count = min(max(MOST_PAIRS // max(len(others), 1), FEWEST_COMPARED), len(self._keys))
        start, at_once = int(keys.sum()) % (len(self._keys) - count + 1), max(MOST_PAIRS // count, 1)
        for first in range(0, len(others), at_once):
            some = others[first : first + at_once]
            distances = self.distances(points[some], self._points[start : start + count])
            places[some] = start + distances.argmin(axis=1)
        return places

    def decode(self, points: Array) -> list[Params]:
        places = self._closest(points)
        settings = super().decode(self._points[places])
        if given := self._given:
            return [setting | given(row) for setting, row in zip(settings, self._rows[places], strict=True)]
        return settings

    def contains(self, points: Array, exactly: bool = False) -> Mask:
        return self._whole.contains(points, exactly)

    def admits(self, points: Array) -> Mask:
        return self._find(self.keys(points))[1]

    def are_candidates(self, keys: Keys) -> Mask:
        return self._find(keys)[1] if self._given else super().are_candidates(keys)

    def project(self, points: Array) -> Array:
        return self._points[self._closest(points)]

    def from_unit(self, unit: Array) -> Array:
        return self.project(self._whole.from_unit(unit))

    def at_random(self, unit: Array) -> Array:
        return self._points[(unit[:, 0] * len(self._points)).astype(int)]

    def sample_levels(self, count: int, rng: Random) -> Array:
        return self.sample(count, rng)

    def everything(self) -> Array:
        return self._points

    def neighbours(self, point: Array, rng: Random) -> Array:
        distances = self.distances(point[None], self._points)[0]
        count = min(MOST_NEIGHBOURS, len(distances) - 1)
        return self._points[np.argpartition(distances, count)[: count + 1]]
