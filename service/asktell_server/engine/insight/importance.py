"""Which parameters matter: the total effect of each on the model's mean, by Jansen's estimator."""

import numpy as np

from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.history import History
from asktell_server.engine.insight.sections import varied
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.models.training import Surrogate

PREDICTIONS = 4096  # in all


def importance(history: History, surrogate: Surrogate | Forest, rng: Random) -> dict[str, float]:
    """Shares of 1, the largest first. None at all if the mean is flat."""
    space = history.space
    count = int(np.clip(PREDICTIONS // space.dimensions, 8, 512))
    as_told = history.trials.points[rng.choice(surrogate.rows, count)]
    points = np.where(space.context, as_told, space.sample(count, rng))
    others = np.roll(points, 1, axis=0)
    others = np.where(space.applies(others), others, space.levels_at(rng.random(points.shape)))

    def excess(points: Array) -> Array:
        return surrogate.warp.inverse(surrogate.mean(points)).clip(max=surrogate.excess.ceiling)

    before, effects = excess(points), np.zeros(space.dimensions)
    for column in range(space.dimensions):
        moved = varied(history, points, [column], others[:, [column]])
        if (possible := space.contains(moved)).any():
            effects[column] = np.square(excess(moved[possible]) - before[possible]).mean()
    if effects.sum() < 1e-12:
        return {}
    order = np.argsort(-effects, kind="stable").tolist()
    return {space.parameters[column].name: float(effects[column] / effects.sum()) for column in order}
