"""The recommendation over the whole domain: the optimum of the model's mean, or its Pareto set."""

from dataclasses import replace

import numpy as np

from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import confidence_bound
from asktell_server.engine.acquisition.worth import rate, stepwise
from asktell_server.engine.arrays import Rows
from asktell_server.engine.batch import Batch
from asktell_server.engine.model import Model
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.samplers.tradeoff import Tradeoff
from asktell_server.spec.fields import Params

WORTHWHILE = 1e-9  # on the model's scale: any less is rounding
NEARLY_SURE = 1e-4  # of a variance, so that an expected improvement is that of the mean
UNTRIED = 8  # settings that may join a Pareto set


def over_the_domain(model: Model) -> tuple[Rows, list[Params]]:
    """The trials that still stand, and the settings without a result that beat the others."""
    history, tried = model.history, model.recommend()
    if not model.predicts or len(model.surrogates) < len(history.definition.outcomes):
        return tried, []
    trials, count = history.trials, UNTRIED if history.goals.objectives > 1 else 1
    batch = Batch(history.space, history.settings_of(trials.taken & ~trials.pending), count)
    ground = replace(Ground.of(model, model.failure, batch, np.random.default_rng(0)), room=0)
    if history.definition.has_tradeoffs:
        return _pareto_set(replace(ground, pending=ground.pending[:0]), tried)
    return (tried[:0], [better]) if (better := _optimum(ground, bool(len(tried)))) else (tried, [])


def _pareto_set(ground: Ground, tried: Rows) -> tuple[Rows, list[Params]]:
    model, batch, sampler = ground.model, ground.batch, Tradeoff(ground, doubt=NEARLY_SURE)
    for turn in range(batch.missing):
        batch.add(*sampler.choose(ground, turn, picks=1))
    points = np.vstack([ground.space.placed(model.history.trials.points[tried]), batch.points])
    if not len(front := model.history.goals.front(model.expected(points), np.ones(len(points), bool))):
        return tried, []
    return tried[front[front < len(tried)]], [
        batch.choices[row].params for row in front - len(tried) if row >= 0
    ]


def _optimum(ground: Ground, has_rival: bool) -> Params | None:
    """Outside the places that fail."""
    space, region, [surrogate] = ground.space, ground.region(), ground.model.surrogates.values()
    if isinstance(surrogate, Forest):
        region, acquisition = ground.rough_region(), stepwise(lambda points: -surrogate.mean(points))
    else:
        acquisition = Outlook.of(surrogate.posterior).marginal(confidence_bound(beta=0))
    pool = region.search(acquisition, ground.allows)
    values = rate(acquisition, pool)
    if not len(pool) or (has_rival and -values.max() > ground.best - WORTHWHILE):
        return None
    return space.decode(pool[[values.argmax()]])[0]
