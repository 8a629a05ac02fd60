"""The additive GP's choice: each group is searched alone, on its own term (Kandasamy et al. 2015)."""

from dataclasses import replace

import numpy as np

from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.worth import rate
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.additive import Additive
from asktell_server.engine.samplers.ground import Ground
from asktell_server.engine.samplers.textbook import Textbook
from asktell_server.engine.searches.box import Box
from asktell_server.engine.searches.region import POOL, BoxRegion, anywhere
from asktell_server.engine.space import Space


class ByGroups(Textbook):
    most_searches = 8

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        """The groups' winners make the first setting, and their runners-up any others."""
        outlook, kernel = self._outlook(ground), self._surrogate.posterior.process.main
        assert isinstance(kernel, Additive)
        pool = np.empty((2 * picks, ground.space.dimensions))
        for group in kernel.groups:
            ranked = self._ranked(ground, outlook, kernel, group, picks)
            runners_up = ground.rng.integers(min(len(ranked), len(pool)), size=len(pool) - 1)
            pool[:, group] = ranked[[0, *runners_up]]
        chosen = ground.first_allowed(ground.space.project(pool), picks)
        # The groups cannot see which whole settings are taken or fail, so all of theirs may be.
        return (chosen, "gp") if len(chosen) else super().choose(ground, turn, picks)

    def _ranked(
        self, ground: Ground, outlook: Outlook, kernel: Additive, group: list[int], picks: int
    ) -> Array:
        space = Space([ground.space.parameters[column] for column in group])
        term = kernel.component(outlook.posterior, group)
        region = BoxRegion(space, ground.centre[group], Box.of(space), ground.rng, min(POOL, 20 * len(group)))
        own = replace(
            outlook, posterior=term, best=term.mean(term.known.x).min(), running=outlook.running[:, group]
        )
        acquisition = self._function.build(replace(self._stakes, space=space), own, region, ground.rng)
        pool = region.search(acquisition, anywhere, picks)
        return pool[np.argsort(-rate(acquisition, pool))]
