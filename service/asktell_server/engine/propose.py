"""Chooses the next settings: by the design at first, then by the model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.batch import Batch, Choice
from asktell_server.engine.model import Model
from asktell_server.engine.samplers.design import continue_design
from asktell_server.engine.samplers.guided import Guided
from asktell_server.engine.samplers.spread import spread_out
from asktell_server.engine.state import State
from asktell_server.spec.replies import Prediction

FEWEST_RESULTS = 3  # that a model may steer by, unless the design is smaller still


@dataclass(frozen=True)
class Proposal:
    """Fewer choices than were asked for mean that the space is exhausted."""

    choices: list[Choice]
    points: Array
    predictions: Sequence[Prediction | None]
    state: State


def propose(model: Model, seed: int, count: int) -> Proposal:
    history, method = model.history, model.history.definition.resolved_method
    trials, batch, state = history.trials, Batch(history, count), model.state
    rng = np.random.default_rng([seed, len(history) + 1])
    size = method.design.size or 0
    losses = trials.losses[~np.isnan(trials.losses)]
    enough = len(losses) >= min(size, FEWEST_RESULTS)
    guided = bool(model.surrogates) and enough and losses.min() < losses.max()
    clueless = (enough and bool(model.surrogates)) or trials.failed.any()
    lost = method.surrogate.type != "none" and not guided and clueless

    designed = min(count, size - int(trials.taken.sum())) if guided or lost else count
    index = continue_design(batch, history.space, method.design, seed, state.design_index, designed)
    state = state.model_copy(update={"design_index": index})
    if batch.missing and guided:
        Guided(model, batch, rng).fill()
        state = state.model_copy(update={"failure_fit": model.failure and model.failure.fit})
    elif batch.missing and lost:
        spread_out(batch, history, rng)
    batch.fill_at_random(rng)
    predictions = model.predict(batch.points) if guided else [None] * len(batch.choices)
    return Proposal(batch.choices, batch.points, predictions, state)
