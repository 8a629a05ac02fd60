"""The forest's choice, as in SMAC: a local search of the acquisition, with random settings in between."""

from asktell_server.engine.acquisition.function import Marginal
from asktell_server.engine.acquisition.outlook import lie_among
from asktell_server.engine.acquisition.worth import Acquisition, stepwise
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.samplers.ground import Ground
from asktell_server.spec import parts

RANDOM_TURN = 5  # every such turn is left to chance, since trees agree wherever they have no results


class Smac:
    most_searches = 32

    def __init__(self, forest: Forest) -> None:
        self._forest = forest

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        if (turn + 1) % RANDOM_TURN == 0:
            pool = ground.space.sample(8 * picks, ground.rng)
            if len(chosen := ground.first_allowed(pool, picks)):
                return chosen, "random"
        return ground.best_in(ground.rough_region(), self.acquisition(ground), picks), "forest"

    def acquisition(self, ground: Ground) -> Acquisition:
        forest, running, function = self._forest, ground.running, ground.function
        assert isinstance(function, Marginal)
        stand_ins = forest.mean(running)
        if isinstance(batch_rule := ground.model.history.definition.resolved_method.batch, parts.Liar):
            stand_ins[:] = lie_among(forest.z, batch_rule)
        trees = forest.assuming(running, stand_ins)
        rule = function.rule(stand_ins.min(initial=ground.best), ground.stakes(forest, noise=0))
        return ground.wary(stepwise(lambda points: rule(*trees.at(points)).value))
