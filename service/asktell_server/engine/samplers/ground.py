"""What the searches of one ask stand on: the best setting, the running trials, and where runs fail."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asktell_server.engine.acquisition.choice import function_of
from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import chance_below
from asktell_server.engine.acquisition.worth import Acquisition, plus, rate
from asktell_server.engine.arrays import Array, Mask, Random, Rows
from asktell_server.engine.batch import Batch
from asktell_server.engine.model import Model
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.models.warp import Scaled
from asktell_server.engine.searches.box import Box
from asktell_server.engine.searches.local import RoughRegion
from asktell_server.engine.searches.region import BoxRegion, Region
from asktell_server.engine.space import Space

MOST_BELIEVED = 512
ELBOW_ROOM = 0.03  # between settings that run at the same time; half of it once results crowd the best


@dataclass(frozen=True)
class Ground:
    model: Model
    batch: Batch
    rng: Random
    rows: Rows  # the results that are modelled
    centre: Array  # the best setting, brought within the bounds
    best: float  # its value, on the model's scale
    pending: Array
    recent: Array  # of those, the ones to keep away from
    at_once: int  # settings that will be running
    room: float  # to keep from them
    failure: Surrogate | None
    risk: float  # the failure model's mean must stay below it
    strict: bool = True  # no wish has been given up yet

    @classmethod
    def of(cls, model: Model, failure: Surrogate | None, batch: Batch, rng: Random) -> Self:
        space, trials = model.history.space, model.history.trials
        if surrogate := next(iter(model.surrogates.values()), None):
            rows, values = surrogate.rows, model.rated(surrogate)
        else:
            rows = model.history.results(0).most_telling()
            values = trials.losses[rows, 0]
        known = space.placed(trials.points[rows])
        best = np.lexsort([values, ~space.contains(known)])[0]
        centre = space.project(known[best, None])[0]
        pending = np.flatnonzero(trials.pending)[-MOST_BELIEVED:]
        # A trial that many later ones have overtaken may never end, and must not fence off the optimum.
        recent = pending[pending >= len(trials.pending) - 2 * len(pending) - 2]
        at_once = len(recent) + len(batch.choices) + batch.missing
        return cls(
            model,
            batch,
            rng,
            rows,
            centre,
            float(values[best]),
            trials.points[pending],
            trials.points[recent],
            at_once,
            _elbow_room(space, space.distances(centre[None], known)[0], at_once),
            failure,
            doomed(failure) if failure else np.inf,
        )

    def less_and_less_choosy(self) -> list[Self]:
        """When nothing is left that meets the wishes, they are given up one by one."""
        crowded = replace(self, room=self.room / 8, strict=False)
        return [self, crowded, replace(crowded, room=0, risk=np.inf)]

    @property
    def space(self) -> Space:
        return self.model.history.space

    @property
    def running(self) -> Array:
        """The pending trials and this batch's picks so far."""
        return np.vstack([self.pending, self.batch.points])[-MOST_BELIEVED:]

    @property
    def function(self) -> Function:
        options = self.model.history.definition.resolved_method.acquisition
        assert options
        return function_of(options)

    def stakes(self, scale: Scaled, noise: float) -> Stakes:
        results = len(self.model.history.results(0).rows)
        return Stakes(self.space, scale.margin(self.function.xi), noise, results, self.at_once)

    def region(self, box: Box | None = None) -> BoxRegion:
        """A circle has no edge for a box to keep to."""
        whole = Box.of(self.space)
        return BoxRegion(
            self.space, self.centre, Box(*np.where(self.space.periodic, whole, box or whole)), self.rng
        )

    def rough_region(self) -> RoughRegion:
        return RoughRegion(self.space, self.centre, Box.of(self.space), self.rng)

    def without_the_silent(self, surrogate: Surrogate) -> Posterior:
        """Trials that will never say anything count as known, or their variance lures the search back."""
        trials = self.model.history.trials
        silent = np.union1d(np.flatnonzero(trials.failed), surrogate.fit.outliers).astype(int)
        return surrogate.posterior.believing(trials.points[silent[-MOST_BELIEVED:]])

    def allows(self, points: Array) -> Mask:
        allowed = self.batch.is_new(points)
        others = np.vstack([self.recent, self.batch.points])
        if len(others) and self.room:
            allowed &= self.space.distances(points, others).min(axis=1) >= self.room
        return allowed & self.works(points)

    def works(self, points: Array) -> Mask | bool:
        """Where runs fail, no result ever corrects the model's hopes, which outweigh even a slim chance."""
        return self.failure.posterior.mean(points) < self.risk if self.failure else True

    def wary(self, acquisition: Acquisition) -> Acquisition:
        """Plus the log of the chance that the run gives a result."""
        if not self.failure:
            return acquisition
        succeeds = chance_below(doomed(self.failure), self.failure.noise)
        return plus(acquisition, Outlook.of(self.failure.posterior).marginal(succeeds))

    def take(
        self, pool: Array, values: Array, picks: int, change: Callable[[int], Array | float] = lambda _: 0
    ) -> Array:
        """The best of a pool, again and again. `change` says what a pick does to the values."""
        chosen = list[int]()
        while values.max(initial=-np.inf) > -np.inf:
            chosen.append(int(values.argmax()))
            if len(chosen) == picks:
                break
            too_near = self.space.distances(pool, pool[chosen[-1:]])[:, 0] <= self.room
            values = np.where(too_near, -np.inf, values + change(chosen[-1]))
        return pool[chosen]

    def best_in(self, region: Region, acquisition: Acquisition, picks: int) -> Array:
        pool = region.search(acquisition, self.allows, picks)
        return self.take(pool, rate(acquisition, pool), picks)

    def first_allowed(self, pool: Array, picks: int) -> Array:
        return self.take(pool, np.where(self.allows(pool), 0, -np.inf), picks)


def doomed(failure: Surrogate) -> float:
    """Halfway between sure failure and the safest setting seen, since runs may also fail anywhere."""
    succeeds, fails = failure.standardize(np.array([0.0, 1.0]))
    return float(max(failure.fitted.min(), succeeds) + fails) / 2


def neighbourhood(distances: Array, space: Space) -> float:
    """How far the best setting's neighbours reach, given its distance from each result."""
    return float(np.sort(distances)[: min(space.dimensions, 6) + 2][-1])


def _elbow_room(space: Space, distances: Array, at_once: int) -> float:
    if not space.fine.any():
        return 0
    wanted = np.clip(0.3 * neighbourhood(distances, space), ELBOW_ROOM / 2, ELBOW_ROOM)
    return float(min(wanted, 0.25 / at_once ** (1 / space.varying.sum())))
