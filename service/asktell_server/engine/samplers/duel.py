"""The challenger to a preference study's favourite: it makes the better of the two best (Lin et al. 2022)."""

from collections.abc import Callable

import numpy as np

from asktell_server.engine.acquisition.outlook import Outlook, Slopes
from asktell_server.engine.acquisition.rules import expected_improvement
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.gp import LEAST_VARIANCE, Posterior
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.samplers.ground import Ground


def gain_over(posterior: Posterior, favourite: Array) -> Acquisition:
    """The log of how much better than the favourite the better of the two is expected to be."""
    own = posterior.at(favourite[None])
    improvement = expected_improvement(own.mean)

    def rule(means: Array, variance: Array, shared: Array) -> tuple[Array, Callable[[], Slopes]]:
        score = improvement(means, np.maximum(variance + own.variance - 2 * shared, LEAST_VARIANCE))
        return score.value[:, 0], lambda: Slopes(score.by_mean, score.by_variance, -2 * score.by_variance)

    return Outlook.of(posterior).joint(rule, posterior.covariances(favourite[None], np.eye(1)))


class Duel:
    most_searches = 32

    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def acquisition(self, ground: Ground) -> Acquisition:
        posterior = ground.without_the_silent(self._surrogate).believing(ground.running)
        return ground.wary(gain_over(posterior, ground.centre))

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        return ground.best_in(ground.region(), self.acquisition(ground), picks), "gp"
