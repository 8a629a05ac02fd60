"""The recommendation over the whole domain: the optimum of the model's mean."""

from dataclasses import replace

import numpy as np

from asktell_server.engine.acquisition.outlook import Outlook, stepwise
from asktell_server.engine.acquisition.rules import confidence_bound
from asktell_server.engine.batch import Batch
from asktell_server.engine.model import Model
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.searches.local import RoughRegion
from asktell_server.engine.searches.optimizer import Box, rate
from asktell_server.spec.fields import Params

WORTHWHILE = 1e-9  # on the model's scale: any less is rounding


def better_than_any_tried(model: Model) -> Params | None:
    """A setting without a result that the model rates above all with one, outside the places that fail."""
    history, surrogate = model.history, next(iter(model.surrogates.values()), None)
    if surrogate is None or not model.predicts:
        return None
    space, trials = history.space, history.trials
    batch = Batch(space, trials.keys[trials.taken & ~trials.pending], count=1)
    ground = replace(Ground.of(model, model.failure, batch, np.random.default_rng(0)), room=0)
    region = ground.region()
    if isinstance(surrogate, Forest):
        trees, region = surrogate.trees, RoughRegion(space, ground.centre, Box.of(space), ground.rng)
        acquisition = stepwise(lambda points: -trees.at(points)[0])
    else:
        acquisition = Outlook.of(surrogate.posterior).marginal(confidence_bound(beta=0))
    pool = region.search(acquisition, ground.allows)
    values = rate(acquisition, pool)
    tried = space.contains(trials.points[surrogate.rows]).any()
    if not len(pool) or (tried and -values.max() > ground.best - WORTHWHILE):
        return None
    return space.decode(pool[[values.argmax()]])[0]
