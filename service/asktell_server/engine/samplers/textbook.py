"""The GP's choice: the best value of an acquisition within a region."""

from collections.abc import Callable

import numpy as np

from asktell_server.engine.acquisition.function import Marginal, Stakes
from asktell_server.engine.acquisition.outlook import Outlook, lie_among
from asktell_server.engine.acquisition.worth import Acquisition, rate
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.gp import LEAST_VARIANCE
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.searches.region import Region
from asktell_server.spec import parts

Appeal = Callable[[Array, Array, float], Array]  # of a mean, a variance and the best value


class Textbook:
    most_searches = 32

    def __init__(self, ground: Ground, surrogate: Surrogate, region: Region) -> None:
        self._surrogate, self._region = surrogate, region
        self._function, self._stakes = ground.function, ground.stakes(surrogate, surrogate.noise)
        self._batch_rule = ground.model.history.definition.resolved_method.batch
        self._posterior = ground.without_the_silent(surrogate)

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        """A full region gives way to the whole space, but only after the elbow room has been given up."""
        outlook = self._outlook(ground)
        for region in [self._region] if ground.room else [self._region, ground.region()]:
            acquisition = self._acquisition(ground, outlook, self._stakes, region)
            if len(pool := region.search(acquisition, ground.allows, picks)):
                break
        return take_believing(ground, outlook, acquisition, pool, picks, _novelty), "gp"

    def acquisition(self, ground: Ground) -> Acquisition:
        return self._acquisition(ground, self._outlook(ground), self._stakes, self._region)

    def _acquisition(self, ground: Ground, outlook: Outlook, stakes: Stakes, region: Region) -> Acquisition:
        return ground.wary(self._function.build(stakes, outlook, region, ground.rng))

    def _outlook(self, ground: Ground) -> Outlook:
        surrogate, running = self._surrogate, ground.running
        if len(running) and isinstance(self._batch_rule, parts.Greedy):
            # A batch improves by its true values, but informs only through its noisy results.
            noise = 0 if isinstance(self._function, Marginal) else surrogate.noise
            believer = self._posterior.believing(running, noise)
            return Outlook.drawn(believer, surrogate.noise, ground.best, running, ground.rng)
        if len(running) and isinstance(self._batch_rule, parts.Liar):
            results = surrogate.standardize(ground.model.history.trials.losses[surrogate.rows, 0])
            posterior = self._posterior.assuming(running, lie_among(results, self._batch_rule))
        else:
            posterior = self._posterior.believing(running)
        return Outlook(posterior, surrogate.noise, ground.best, running)


def _novelty(mean: Array, variance: Array, best: float) -> Array:
    return np.log(variance)


def take_believing(
    ground: Ground, outlook: Outlook, acquisition: Acquisition, pool: Array, picks: int, appeal: Appeal
) -> Array:
    """Several picks from one pool. Each is believed, which lowers the appeal of those like it."""
    values = rate(acquisition, pool)
    if picks == 1 or not len(pool):
        return ground.take(pool, values, picks)
    moments, explained = outlook.posterior.at(pool), np.empty((0, len(pool)))
    variance, best = moments.variance, float(outlook.levels.mean())
    appeals = appeal(moments.mean, variance, best)

    def believe(row: int) -> Array:
        nonlocal explained, variance, best, appeals
        covariance = moments.covariance_with(row) - explained[:, row] @ explained
        explained = np.vstack([explained, covariance / np.sqrt(variance[row] + 1e-6)])
        variance = np.maximum(variance - explained[-1] ** 2, LEAST_VARIANCE)
        best = min(best, moments.mean[row])
        before, appeals = appeals, appeal(moments.mean, variance, best)
        return appeals - before

    return ground.take(pool, values, picks, believe)
