"""The tree-structured Parzen estimator (Bergstra et al. 2011), with joint densities (Falkner et al. 2018)."""

import math

import numpy as np

from asktell_server.engine.acquisition.outlook import lie_among
from asktell_server.engine.acquisition.worth import stepwise
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.parzen import Parzen
from asktell_server.engine.samplers.ground import MOST_BELIEVED, Ground
from asktell_server.spec import parts

MOST_GOOD = 25
SCOTT = 0.7  # a bump's width, as a share of what Scott's rule gives
NARROWEST = 1.7  # a bump's least width, over the number of results


class Tpe:
    most_searches = 32

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        space, options = ground.space, ground.model.history.definition.resolved_method.surrogate
        assert isinstance(options, parts.Parzen)
        if options.random_share and ground.rng.random() < options.random_share:
            return ground.first_allowed(space.sample(options.samples * picks, ground.rng), picks), "random"
        ranked, results = _ranked(ground)
        count = min(math.ceil(options.good_share * results), MOST_GOOD)
        best, rest = ranked[:count], ranked[count:]
        spread = np.ma.array(best, mask=~space.applies(best)).std(axis=0).filled(0)
        scott = SCOTT * spread * count ** (-1 / (space.dimensions + 4))
        widths = np.maximum(scott, NARROWEST / max(results, 10)).clip(0.5 / space.levels)
        stray = min(2 / (count + 1), 0.8)
        good = Parzen(space, best, np.arange(count, 0, -1.0) ** 3, widths, stray)
        bad = Parzen(space, rest, np.ones(len(rest)), widths, stray)
        ratio = ground.wary(stepwise(lambda points: good.log_density(points) - bad.log_density(points)))
        for draw in (good.sample, space.sample):
            pool = draw(options.samples * picks, ground.rng)
            if len(pool := pool[ground.allows(pool)]):
                break
        return ground.take(pool, ratio(pool).value, picks), "tpe"


def _ranked(ground: Ground) -> tuple[Array, int]:
    """Settings from best to worst, the running at the lie and the failed last, and the count of results."""
    history, rows, running = ground.model.history, ground.rows, ground.running
    rule, trials = history.definition.resolved_method.batch, history.trials
    assert isinstance(rule, parts.Liar)
    losses = trials.losses[rows, 0]
    order = np.argsort(np.append(losses, np.full(len(running), lie_among(losses, rule))), kind="stable")
    told = np.vstack([trials.points[rows], running])[order]
    return np.vstack([told, trials.points[trials.failed][-MOST_BELIEVED:]]), len(rows)
