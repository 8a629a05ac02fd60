"""Settings chosen by expected improvement, times the chance that the run gives a result.

Pending trials and the batch's earlier picks are believed to come out as predicted, which leaves
nothing to gain by running them again.
"""

import math

import numpy as np

from asktell_server.engine.acquisition.optimizer import STARTS, Acquisition, improve
from asktell_server.engine.acquisition.rules import chance_below, expected_improvement
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.batch import SMALL_SPACE, Batch
from asktell_server.engine.model import Model
from asktell_server.engine.models.gp import LEAST_VARIANCE, Posterior

MOST_SEARCHES = 8  # in one ask; a larger batch takes several settings from each
MOST_BELIEVED = 512
ELBOW_ROOM = 0.03  # between settings that run at the same time


class Guided:
    def __init__(self, model: Model, batch: Batch, rng: Random) -> None:
        self._model, self._batch, self._rng = model, batch, rng
        self._space, trials = model.history.space, model.history.trials
        [self._surrogate] = model.surrogates.values()
        pending = np.flatnonzero(trials.pending)[-MOST_BELIEVED:]
        self._pending = trials.points[pending]
        # A trial that many later ones have overtaken may never end, and must not fence off the optimum.
        self._running = trials.points[pending[pending >= len(trials.pending) - 2 * len(pending) - 2]]
        silent = np.union1d(np.flatnonzero(trials.failed), self._surrogate.fit.outliers).astype(int)
        self._posterior = self._surrogate.posterior.believing(trials.points[silent[-MOST_BELIEVED:]])
        known = self._surrogate.posterior.x
        means = self._posterior.mean(known)
        best = np.lexsort([means, ~self._space.contains(known)])[0]
        self._centre, self._level = known[best], float(means[best])
        self._success, self._doomed = [], np.inf
        self._room, self._risk = 0.0, np.inf
        if failure := model.failure:
            # Halfway between sure failure and the safest setting seen, since runs may also fail anywhere.
            safest = max(
                failure.posterior.mean(failure.posterior.x).min(), failure.standardize(np.array(0.0))
            )
            self._doomed = float(safest + failure.standardize(np.array(1.0))) / 2
            self._success = [(failure.posterior, chance_below(self._doomed, failure.noise))]

    def fill(self) -> None:
        picks = math.ceil(self._batch.missing / MOST_SEARCHES)
        at_once = len(self._running) + len(self._batch.choices) + self._batch.missing
        room = min(ELBOW_ROOM, 0.25 / at_once ** (1 / max(self._space.varying.sum(), 1)))
        room *= self._space.continuous.any()  # steps keep settings apart by themselves
        # When nothing is left that meets the wishes, they are given up one by one.
        for self._room, self._risk in ((room, self._doomed), (room / 8, self._doomed), (0, np.inf)):  # noqa: B020
            while self._batch.missing and self._search(min(picks, self._batch.missing)):
                pass

    def _search(self, picks: int) -> bool:
        """Add some settings, and say whether there were any."""
        believed = np.vstack([self._pending, self._batch.points])[-MOST_BELIEVED:]
        posterior = self._posterior.believing(believed)
        level = float(posterior.mean(believed).min(initial=self._level))
        acquisition = Acquisition([(posterior, expected_improvement(level)), *self._success])
        pool = self._pool(picks)
        if not len(pool):
            return False
        if self._space.size > SMALL_SPACE:
            ranked = pool[np.argsort(-acquisition(pool))]
            better = improve(acquisition, self._space, ranked[:STARTS], self._allowed, self._rng)
            pool = np.vstack([better[self._allowed(better)], ranked[: 1 if picks == 1 else None]])
        return self._pick(pool, posterior, level, picks)

    def _pool(self, picks: int) -> Array:
        if self._space.size <= SMALL_SPACE:
            pool = self._space.everything()
        else:
            radii = np.repeat([0.01, 0.05, 0.2], 128 + picks)
            anywhere = self._space.sample(512 + 2 * picks, self._rng)
            pool = np.vstack([self._space.near(self._centre, radii, self._rng), anywhere])
        return pool[self._allowed(pool)]

    def _allowed(self, points: Array) -> Mask:
        allowed = self._batch.is_new(points)
        running = np.vstack([self._running, self._batch.points])
        if len(running) and self._room:
            allowed &= self._space.distances(points, running).min(axis=1) >= self._room
        # Where runs fail, no result ever corrects the model's hopes, which outweigh even a slim chance.
        if failure := self._model.failure:
            allowed &= failure.posterior.mean(points) < self._risk
        return allowed

    def _pick(self, pool: Array, posterior: Posterior, level: float, picks: int) -> bool:
        """Take the best of the pool again and again. Each pick lowers the variance of those like it."""
        moments = posterior.at(pool)
        variance, success = moments.variance, Acquisition(self._success)(pool)
        explained = np.zeros((picks, len(pool)))
        chosen = []
        for pick in range(picks):
            scores = expected_improvement(level)(moments.mean, variance).value + success
            best = int(scores.argmax())
            if scores[best] == -np.inf:
                break
            chosen.append(best)
            success[self._space.distances(pool, pool[best, None])[:, 0] <= self._room] = -np.inf
            covariance = moments.covariance_with(best) - explained[:, best] @ explained
            explained[pick] = covariance / np.sqrt(variance[best] + 1e-6)
            variance = np.maximum(variance - explained[pick] ** 2, LEAST_VARIANCE)
            level = min(level, moments.mean[best])
        return len(self._batch.add(pool[chosen], "gp")) > 0
