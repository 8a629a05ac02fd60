"""Settings chosen by expected improvement, times the chance that the run gives a result.

Pending trials and the batch's earlier picks are believed to come out as predicted, which leaves
nothing to gain by running them again. Under the robust GP, searches take turns: one stays near the
best setting to finish the descent, and the next looks everywhere.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from asktell_server.engine.acquisition.optimizer import STARTS, Acquisition, Box, improve
from asktell_server.engine.acquisition.rules import (
    Rule,
    augmented_improvement,
    chance_below,
    expected_improvement,
)
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.batch import SMALL_SPACE, Batch
from asktell_server.engine.model import Model
from asktell_server.engine.models.gp import LEAST_VARIANCE, Posterior
from asktell_server.spec.method import GaussianProcess

MOST_SEARCHES = 8  # in one ask; a larger batch takes several settings from each
MOST_BELIEVED = 512
POOL = 80  # points at each of the radii; as many again are drawn from anywhere
RADII = (0.01, 0.05, 0.2)
ELBOW_ROOM = 0.03  # between settings that run at the same time; half of it once results crowd the best
CROWD_CAUTION = 0.2  # n settings at once explore anyway, so each sees the deviation over n to this power
MARGIN = 0.25  # that the first searches keep from the bounds
WIDEST = 0.3  # the radius of a search near the best
REACH = 3.0  # that radius, in distances to the best setting's neighbours
STALLED, CONVERGED = 5e-4, 1e-6  # gains too small for a search everywhere, and for one near the best
LEAP = 0.2  # the least improvement that counts then. All three are in standard deviations of the results.


@dataclass(frozen=True)
class _Aim:
    """What one search is after."""

    posterior: Posterior
    level: float  # to improve on
    boldness: float
    box: Box
    room: float  # to keep from running trials
    risk: float  # the failure model's mean must stay below it


class Guided:
    def __init__(self, model: Model, batch: Batch, rng: Random) -> None:
        self._model, self._batch, self._rng = model, batch, rng
        self._space, trials = model.history.space, model.history.trials
        options = model.history.definition.resolved_method.surrogate
        self._robust = isinstance(options, GaussianProcess) and options.robust
        self._everywhere = Box(np.zeros(self._space.dimensions), np.ones(self._space.dimensions))
        [self._surrogate] = model.surrogates.values()

        pending = np.flatnonzero(trials.pending)[-MOST_BELIEVED:]
        self._pending = trials.points[pending]
        # A trial that many later ones have overtaken may never end, and must not fence off the optimum.
        self._running = trials.points[pending[pending >= len(trials.pending) - 2 * len(pending) - 2]]
        silent = np.union1d(np.flatnonzero(trials.failed), self._surrogate.fit.outliers).astype(int)
        self._posterior = self._surrogate.posterior.believing(trials.points[silent[-MOST_BELIEVED:]])

        known, means = self._surrogate.posterior.known.x, self._surrogate.posterior.fitted
        best = np.lexsort([means, ~self._space.contains(known)])[0]
        self._centre, self._level = self._space.project(known[best, None])[0], float(means[best])

        self._success, self._doomed = [], np.inf
        if failure := model.failure:
            # Halfway between sure failure and the safest setting seen, since runs may also fail anywhere.
            succeeds, fails = failure.standardize(np.array([0.0, 1.0]))
            self._doomed = float(max(failure.posterior.fitted.min(), succeeds) + fails) / 2
            self._success = [(failure.posterior, chance_below(self._doomed, failure.noise))]

    def fill(self) -> None:
        batch = self._batch
        picks = math.ceil(batch.missing / MOST_SEARCHES)
        at_once = len(self._running) + len(batch.choices) + batch.missing
        room, turn = self._elbow_room(at_once), len(self._model.history) + len(batch.choices)
        # When nothing is left that meets the wishes, they are given up one by one.
        for wishes in ((room, self._doomed), (room / 8, self._doomed), (0, np.inf)):
            inland = self._robust and wishes == (room, self._doomed)
            while batch.missing:
                believed = np.vstack([self._pending, batch.points])[-MOST_BELIEVED:]
                posterior = self._posterior.believing(believed)
                level = float(posterior.mean(believed).min(initial=self._level))
                box = self._inland(turn) if inland else self._everywhere
                aim = _Aim(posterior, level, at_once**-CROWD_CAUTION, box, *wishes)
                if not self._add(aim, min(picks, batch.missing), near=turn % 2 == 1):
                    break
                turn += 1

    def _elbow_room(self, at_once: int) -> float:
        space = self._space
        if not space.fine.any():
            return 0
        [distances] = space.distances(self._centre[None], self._surrogate.posterior.known.x)
        wanted = np.clip(0.3 * self._neighbourhood(distances), ELBOW_ROOM / 2, ELBOW_ROOM)
        return float(min(wanted, 0.25 / at_once ** (1 / space.varying.sum())))

    def _neighbourhood(self, distances: Array) -> float:
        """How far the best setting's neighbours reach, given its distance from each result."""
        return float(np.sort(distances)[: min(self._space.dimensions, 6) + 2][-1])

    def _inland(self, turn: int) -> Box:
        """An uncertain GP goes for the corners, which teach least. They wait, unless the best leads there."""
        margin = MARGIN * max(1 - turn / (13 + 5 * self._space.dimensions), 0) * self._space.fine
        low, high = np.minimum(margin, self._centre - margin), np.maximum(1 - margin, self._centre + margin)
        return Box(low.clip(0, 1), high.clip(0, 1))

    def _add(self, aim: _Aim, picks: int, near: bool) -> bool:
        """Add some settings, and say whether there were any."""
        if self._robust and self._space.fine.any():
            first = replace(aim, box=self._near_the_best()) if near else aim
            pool = self._search(first, picks)
            if len(pool) and self._acquisition(aim)(pool).max() > math.log(CONVERGED if near else STALLED):
                return self._pick(aim, pool, picks)
            aim = replace(aim, level=aim.level - LEAP)  # this basin has no more to give
        return self._pick(aim, self._search(aim, picks), picks)

    def _rule(self, level: float, boldness: float) -> Rule:
        if self._robust:
            return augmented_improvement(level, self._surrogate.noise, boldness)
        return expected_improvement(level)

    def _acquisition(self, aim: _Aim) -> Acquisition:
        return Acquisition([(aim.posterior, self._rule(aim.level, aim.boldness)), *self._success])

    def _near_the_best(self) -> Box:
        """A box in the proportions of the length scales, which shrinks as results gather around the best."""
        posterior, fine = self._surrogate.posterior, self._space.fine
        scales = posterior.process.length_scales(posterior.theta)
        shape = scales / np.exp(np.log(scales[fine]).mean())
        offsets = ((posterior.known.x - self._centre) / shape)[:, fine]
        radius = np.clip(REACH * self._neighbourhood(np.sqrt(np.square(offsets).mean(axis=1))), 0.01, WIDEST)
        reach = np.where(fine, radius * shape, np.inf)
        return Box((self._centre - reach).clip(0, 1), (self._centre + reach).clip(0, 1))

    def _search(self, aim: _Aim, picks: int) -> Array:
        """Points to pick from, which hold the best that could be found."""
        space = self._space
        if space.size <= SMALL_SPACE:
            pool = space.everything()
            return pool[self._allowed(aim, pool)]
        radii = np.repeat(RADII, POOL + picks)
        pool = np.vstack([space.near(self._centre, radii, self._rng), space.sample(len(radii), self._rng)])
        pool = space.project(np.where(space.fine, pool.clip(*aim.box), pool))
        pool = pool[self._allowed(aim, pool)]
        if not len(pool):
            return pool
        acquisition = self._acquisition(aim)
        ranked = pool[np.argsort(-acquisition(pool))]
        better = improve(
            acquisition, space, ranked[:STARTS], aim.box, lambda x: self._allowed(aim, x), self._rng
        )
        return np.vstack([better[self._allowed(aim, better)], ranked[: 1 if picks == 1 else None]])

    def _allowed(self, aim: _Aim, points: Array) -> Mask:
        allowed = self._batch.is_new(points)
        running = np.vstack([self._running, self._batch.points])
        if len(running) and aim.room:
            allowed &= self._space.distances(points, running).min(axis=1) >= aim.room
        # Where runs fail, no result ever corrects the model's hopes, which outweigh even a slim chance.
        if failure := self._model.failure:
            allowed &= failure.posterior.mean(points) < aim.risk
        return allowed

    def _pick(self, aim: _Aim, pool: Array, picks: int) -> bool:
        """Take the best of the pool again and again. Each pick lowers the variance of those like it."""
        if not len(pool):
            return False
        moments, level, chosen = aim.posterior.at(pool), aim.level, list[int]()
        variance, success = moments.variance, Acquisition(self._success)(pool)
        explained = np.zeros((picks, len(pool)))
        while success.max() > -np.inf:
            best = int((self._rule(level, aim.boldness)(moments.mean, variance).value + success).argmax())
            chosen.append(best)
            if len(chosen) == picks:
                break
            success[self._space.distances(pool, pool[best, None])[:, 0] <= aim.room] = -np.inf
            covariance = moments.covariance_with(best) - explained[:, best] @ explained
            explained[len(chosen)] = covariance / np.sqrt(variance[best] + 1e-6)
            variance = np.maximum(variance - explained[len(chosen)] ** 2, LEAST_VARIANCE)
            level = min(level, moments.mean[best])
        return len(self._batch.add(pool[chosen], "gp")) > 0
