"""For when results give no direction, being failures or all alike: go where nothing has been."""

import numpy as np

from asktell_server.engine.arrays import Random
from asktell_server.engine.batch import Batch, Choice
from asktell_server.engine.history import History
from asktell_server.engine.searches.embedding import Embedding

CANDIDATES = 64  # for each setting; with many more, the furthest is nearly always a corner
LATEST = 1024  # trials to keep away from
FAILURE_DISTANCE = 0.4  # a failure counts as this much nearer than it is
FEWEST_LEVELS = 3  # of what a batch shares; fewer cannot show where its effect peaks
REMOTE = 0.8  # a quantile of the distances, since the furthest level is a bound


def spread_out(batch: Batch, history: History, embedding: Embedding | None, rng: Random) -> None:
    space, trials = history.space, history.trials
    rows = np.flatnonzero(trials.taken)[-LATEST:]
    count = CANDIDATES + 4 * batch.missing
    pool = embedding.lift(embedding.inner.sample(count, rng)) if embedding else space.sample(count, rng)
    gaps = space.distances(pool, trials.points[rows]) * np.where(trials.failed[rows], FAILURE_DISTANCE, 1)
    room = np.where(batch.is_new(pool), gaps.min(axis=1), 0)
    chosen: list[int] = []
    while len(chosen) < batch.missing and room.max() > 0:
        chosen.append(int(room.argmax()))
        room = np.minimum(room, space.distances(pool, pool[chosen[-1:]])[:, 0])
    batch.add(pool[chosen], "spread")


def untried_level(history: History, shared: list[str], rng: Random) -> list[Choice]:
    """A setting whose `shared` parameters lie far from the earlier batches', while those have had few values.

    However large a batch is, it is one look at such a parameter, and a model would stay where it began.
    """
    space, trials = history.space, history.trials
    columns = np.isin([parameter.name for parameter in space.parameters], shared)
    levels = np.unique(trials.points[trials.taken] * columns, axis=0)
    if history.definition.resolved_method.surrogate.type == "none" or not 0 < len(levels) < FEWEST_LEVELS:
        return []
    batch = Batch(space, history.settings_of(trials.taken), 1)
    pool = space.sample(CANDIDATES, rng)
    gaps = space.distances(pool * columns, levels).min(axis=1) * batch.is_new(pool)
    untried = np.argsort(gaps)[np.count_nonzero(gaps == 0) :]
    batch.add(pool[untried[int(REMOTE * len(untried)) :]], "spread")
    return batch.choices
