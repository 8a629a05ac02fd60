"""Chooses the next settings: by the design at first, then by the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Random
from asktell_server.engine.batch import Batch, Choice
from asktell_server.engine.history import History
from asktell_server.engine.model import Model
from asktell_server.engine.samplers.choice import sampler_of
from asktell_server.engine.samplers.design import continue_design
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.samplers.guided import fill
from asktell_server.engine.samplers.spread import spread_out, untried_level
from asktell_server.engine.samplers.tpe import Tpe
from asktell_server.engine.searches.embedding import Embedding
from asktell_server.engine.searches.trust_region import current_run
from asktell_server.engine.state import State
from asktell_server.spec import parts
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
    """What a whole batch is to share comes from one setting, as a rule the one that would be chosen alone."""
    history = model.history
    shared = [name for name in history.definition.per_batch if name not in history.space.pins]
    if shared and count > 1:
        leaders = untried_level(history, shared, next_rng(history, seed)) or _propose(model, seed, 1).choices
        model = model.fixing({name: leaders[0].params[name] for name in shared}) if leaders else model
    return _propose(model, seed, count)


def _propose(model: Model, seed: int, count: int) -> Proposal:
    history, method = model.history, model.history.definition.resolved_method
    batch = Batch(history.space, history.settings_of(history.trials.taken), count)
    rng = next_rng(history, seed)
    run = current_run(history) if isinstance(method.search, parts.TrustRegion) else None
    embedding = None
    if isinstance(method.search, parts.Rembo):
        embedding = Embedding(history.space, method.search.dimensions or 1, seed)
    start = run.start if run else 0
    steering = model.since(start)
    after_design = _after_the_design(steering, start)

    left = (method.design.size or 0) - history.tried(start)
    wanted = count if after_design == "design" else min(count, left)
    changes: dict[str, Any] = {"fits_since_restart": steering.state.fits if start else {}}
    if wanted > 0:
        index = model.state.design_index
        changes["design_index"] = continue_design(batch, history, seed, index, embedding, wanted)
    spent = _never_again(model)
    if batch.missing and after_design == "model":
        if spent is not None:
            batch.allow_repeats(but=spent)
        ground = Ground.of(steering, model.failure, batch, rng)
        fill(sampler_of(ground, run, embedding) if steering.surrogates else Tpe(), ground)
        changes["failure_fit"] = model.failure and model.failure.fit
    elif batch.missing and after_design == "spread":
        spread_out(batch, history, embedding, rng)
    batch.fill_at_random(rng)
    if spent is not None:
        batch.allow_repeats(but=spent)
        batch.fill_at_random(rng)

    predicts = model.predicts and (after_design == "model" or start)
    predictions = model.predict(batch.points) if predicts else [None] * len(batch.choices)
    return Proposal(batch.choices, batch.points, predictions, model.state.model_copy(update=changes))


def next_rng(history: History, seed: int) -> Random:
    return np.random.default_rng([seed, len(history) + 1])


def _never_again(model: Model) -> Keys | None:
    """Where settings may be chosen again, those that still may not: failures, and a challenger's rival."""
    definition, trials = model.history.definition, model.history.trials
    failed = trials.keys[trials.failed]
    if definition.by_preference:
        return np.append(failed, trials.keys[rival]) if len(rival := model.rival()) else None
    return np.setdiff1d(failed, trials.keys[trials.told]) if definition.replicates else None


def _after_the_design(model: Model, start: int) -> Literal["design", "spread", "model"]:
    """The design goes on until something is known. Failures and equal results give a model no direction."""
    method, trials = model.history.definition.resolved_method, model.history.trials
    if method.surrogate.type == "none":
        return "design"
    if model.history.definition.by_preference and model.surrogates:
        return "model"
    results = [losses[~np.isnan(losses)] for losses in trials.losses.T]
    enough = [
        losses for losses in results if len(losses) >= np.clip(method.design.size or 0, 2, FEWEST_RESULTS)
    ]
    if enough and (model.surrogates or method.surrogate.type == "tpe"):
        return "model" if any(losses.min() < losses.max() for losses in enough) else "spread"
    return "spread" if trials.failed[start:].any() else "design"
