"""TuRBO (Eriksson et al. 2019). The region's size is replayed from the trials, so nothing is stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.batch import SMALL_SPACE
from asktell_server.engine.history import History
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.searches.box import Box, proportions
from asktell_server.engine.searches.region import RADII, BoxRegion, Filter

FIRST_SIDE, LONGEST_SIDE, SHORTEST_SIDE = 0.8, 1.6, 2**-7
SUCCESSES = 3  # rounds in a row, that double the side
MOVED = 20  # parameters in which a candidate differs from the centre, on average


class Run(NamedTuple):
    start: int  # the row from which results count
    side: float


def _rounds(history: History) -> Iterator[tuple[int, bool, float, int]]:
    """For each ask: its first row, whether it was steered, its best loss, and how many trials ended."""
    trials = history.trials
    firsts = np.flatnonzero(np.diff([trials.created, trials.steered], prepend=np.nan).any(axis=0))
    told = ~np.isnan(trials.losses[:, 0])
    within_reach = np.where(told & history.inside, trials.losses[:, 0], np.inf)
    lowest = np.minimum.reduceat(within_reach, firsts)
    ended = np.add.reduceat(told | trials.failed, firsts, dtype=int)
    return zip(firsts.tolist(), trials.steered[firsts].tolist(), lowest.tolist(), ended.tolist(), strict=True)


def current_run(history: History) -> Run:
    """Counting failures by the trial gives the ceil(max(4, d) / q) rounds of the authors' code."""
    patience = max(4, int(history.space.varying.sum()))
    start, side, best, successes, failures = 0, FIRST_SIDE, np.inf, 0, 0
    for first, steered, lowest, count in _rounds(history):
        if side < SHORTEST_SIDE:
            if steered:  # handed out before the region collapsed
                continue
            start, side, best = first, FIRST_SIDE, np.inf
        if steered and count:
            successes, failures = (successes + 1, 0) if lowest < best else (0, failures + count)
        if successes == SUCCESSES:
            side, successes = min(2 * side, LONGEST_SIDE), 0
        if failures >= patience:
            side, failures = side / 2, 0
        best = min(best, lowest)
    return Run(len(history), FIRST_SIDE) if side < SHORTEST_SIDE else Run(start, side)


@dataclass(frozen=True)
class TrustRegion(BoxRegion):
    """The box binds every ordered parameter, to the nearest level. Categories are free."""

    @classmethod
    def around_the_best(cls, history: History, side: float, posterior: Posterior, rng: Random) -> Self:
        """A box with the volume of a cube of that side, in the proportions of the length scales."""
        space, points = history.space, history.trials.points
        best = [*history.best_measured(among=history.inside), *history.best_measured()]
        [centre], bound = space.project(points[best[:1]]), space.varying & ~space.categorical
        reach = np.where(bound, side / 2 * proportions(posterior, bound), np.inf)
        return cls(space, centre, Box.around(centre, reach), rng)

    def candidates(self, each: int) -> Array:
        space, (low, high) = self.space, self.box
        if space.size <= SMALL_SPACE:
            return (pool := space.everything())[self._holds(pool)]
        radii = np.repeat(RADII, each) * (high - low).min()
        inside = space.sample(len(radii), self.rng)
        inside = np.where(space.categorical, inside, low + self.rng.random(inside.shape) * (high - low))
        moved = np.where(self.rng.random(inside.shape) < MOVED / space.dimensions, inside, self.centre)
        return self._clipped(np.vstack([space.near(self.centre, radii, self.rng), moved]))

    def search(self, acquisition: Acquisition, allowed: Filter, picks: int = 1) -> Array:
        return super().search(acquisition, lambda points: allowed(points) & self._holds(points), picks)

    def _clipped(self, points: Array) -> Array:
        return self.space.project(np.where(self.space.categorical, points, points.clip(*self.box)))

    def _holds(self, points: Array) -> Mask:
        return np.all(self._clipped(points) == points, axis=1)
