"""Max-value entropy search (Wang and Jegelka 2017), in logs."""

import numpy as np
from scipy.special import log_ndtr

from asktell_server.engine.acquisition.draws import Draws
from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import SCENARIOS, Outlook
from asktell_server.engine.acquisition.rules import LOG_ROOT_TWO_PI, Rule, Score, hazard
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.searches.region import Region


class MaxValueEntropySearch(Function):
    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        minima = Draws.of_contenders(outlook, region, rng).values(SCENARIOS, rng).min(axis=0)
        return outlook.marginal(max_value_entropy(minima))


def max_value_entropy(minima: Array) -> Rule:
    """What a value says about each sampled minimum: g phi(g) / (2 Phi(g)) - ln Phi(g)."""

    def rule(mean: Array, variance: Array) -> Score:
        sd = np.sqrt(variance)
        g = np.maximum((mean - minima) / sd, -50)
        # Far above the minimum both terms underflow, so the density is taken out of them.
        near, ratio = np.minimum(g, 8), hazard(g)
        rest = g / 2 + np.where(g < 8, -log_ndtr(near) / hazard(near), 1 / hazard(-g.clip(8)))
        slope = -(1 + g * (g + ratio)) / (2 * rest)
        value = -0.5 * g * g - LOG_ROOT_TWO_PI - log_ndtr(g) + np.log(rest)
        return Score(value, slope / sd, -slope * g / (2 * variance))

    return rule
