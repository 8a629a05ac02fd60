"""How much is left to gain: the best of joint draws of the posterior, against their value at the best."""

import numpy as np

from asktell_server.engine.acquisition.draws import CANDIDATES, Draws
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.samplers.tradeoff import FURTHEST
from asktell_server.spec.insights import Headroom

DRAWS = 512


def headroom(ground: Ground, surrogate: Surrogate, column: int) -> Headroom:
    """In one objective alone, among the settings that are expected to work and to meet the limits."""
    model, rng, region = ground.model, ground.rng, ground.region()
    goals, outlook = model.history.goals, Outlook.of(surrogate.posterior)
    pool = Draws.of_contenders(outlook, region, rng).points
    if model.history.definition.has_tradeoffs:  # the lowest values need not be the wanted ones
        pool = np.vstack([pool, rng.permutation(region.candidates(CANDIDATES))[:CANDIDATES]])
        if len(model.surrogates) == len(goals.low):
            pool = pool[goals.met(model.expected(pool))]
    pool = pool[ground.space.admits(pool) & ground.works(pool)]

    draws = Draws(outlook, np.vstack([ground.centre, pool]))
    values = draws.means + model.doubt * (draws.values(DRAWS, rng) - draws.means)
    excesses = surrogate.warp.inverse(values).clip(max=surrogate.excess.ceiling)
    if not np.isnan(target := goals.targets[column]):
        excesses = abs(excesses - surrogate.excess.uncut(target).clip(-FURTHEST, FURTHEST))
    # A mean would follow the few draws in which some far corner is best.
    gains = np.quantile(excesses[0] - excesses.min(axis=0), [0.5, 0.95])
    expected, high = surrogate.excess.amount(gains)
    return Headroom(expected=expected, high=high, share=gains[1])
