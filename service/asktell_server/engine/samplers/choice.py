"""Which sampler a study's model and method call for."""

from asktell_server.engine.models.forest import Forest
from asktell_server.engine.samplers.alternating import Alternating
from asktell_server.engine.samplers.duel import Duel
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.samplers.groups import ByGroups
from asktell_server.engine.samplers.guided import ModelSampler
from asktell_server.engine.samplers.smac import Smac
from asktell_server.engine.samplers.textbook import Textbook
from asktell_server.engine.samplers.tradeoff import Tradeoff
from asktell_server.engine.searches.embedding import EmbeddedRegion, Embedding
from asktell_server.engine.searches.trust_region import Run, TrustRegion
from asktell_server.spec import parts


def sampler_of(ground: Ground, run: Run | None = None, embedding: Embedding | None = None) -> ModelSampler:
    surrogate = next(iter(ground.model.surrogates.values()))
    if isinstance(surrogate, Forest):
        return Smac(surrogate)
    if ground.model.history.definition.by_preference:
        return Duel(surrogate)
    if ground.model.history.definition.has_tradeoffs:
        return Tradeoff(ground)
    if run:
        region = TrustRegion.around_the_best(ground.model.history, run.side, surrogate.posterior, ground.rng)
        return Textbook(ground, surrogate, region)
    if embedding:
        return Textbook(ground, surrogate, EmbeddedRegion(embedding, ground.centre, ground.rng))
    match ground.model.history.definition.resolved_method.search:
        case parts.Alternating():
            return Alternating(ground, surrogate, ground.region())
        case parts.Additive():
            return ByGroups(ground, surrogate, ground.region())
        case _:
            return Textbook(ground, surrogate, ground.region())
