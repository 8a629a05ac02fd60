"""The default's searches take turns: one finishes the descent near the best, the next looks everywhere."""

import math
from dataclasses import replace

import numpy as np

from asktell_server.engine.acquisition.function import Marginal
from asktell_server.engine.acquisition.worth import rate
from asktell_server.engine.arrays import Array
from asktell_server.engine.samplers.ground import Ground, neighbourhood
from asktell_server.engine.samplers.textbook import Textbook, take_believing
from asktell_server.engine.searches.box import Box, proportions

MARGIN = 0.25  # that the first searches keep from the bounds
WIDEST = 0.3  # the radius of a search near the best
REACH = 3.0  # that radius, in distances to the best setting's neighbours
STALLED, CONVERGED = 5e-4, 1e-6  # gains too small for a search everywhere, and for one near the best
LEAP = 0.2  # the least improvement that counts then. All three are in standard deviations of the results.


class Alternating(Textbook):
    most_searches = 8

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        outlook, stakes, near = self._outlook(ground), self._stakes, turn % 2 == 1
        everywhere = ground.region(_inland(ground, turn) if ground.strict else None)
        acquisition = self._acquisition(ground, outlook, stakes, everywhere)
        first = ground.region(self._near_the_best(ground)) if near and ground.space.fine.any() else everywhere
        pool, least = first.search(acquisition, ground.allows, picks), CONVERGED if near else STALLED
        if ground.space.fine.any() and rate(acquisition, pool).max(initial=-np.inf) <= math.log(least):
            stakes = replace(stakes, margin=stakes.margin + LEAP)  # this basin has no more to give
            acquisition = self._acquisition(ground, outlook, stakes, everywhere)
            pool = everywhere.search(acquisition, ground.allows, picks)

        def appeal(mean: Array, variance: Array, best: float) -> Array:
            assert isinstance(self._function, Marginal)
            return self._function.rule(best, stakes)(mean, variance).value

        return take_believing(ground, outlook, acquisition, pool, picks, appeal), "gp"

    def _near_the_best(self, ground: Ground) -> Box:
        """A box in the proportions of the length scales, which shrinks as results gather around the best."""
        posterior, fine = self._surrogate.posterior, ground.space.fine
        shape = proportions(posterior, fine)
        offsets = ((posterior.known.x - ground.centre) / shape)[:, fine]
        radius = REACH * neighbourhood(np.sqrt(np.square(offsets).mean(axis=1)), ground.space)
        return Box.around(ground.centre, np.where(fine, np.clip(radius, 0.01, WIDEST) * shape, np.inf))


def _inland(ground: Ground, turn: int) -> Box:
    """An uncertain GP goes for the corners, which teach least. They wait, unless the best leads there."""
    space = ground.space
    margin = MARGIN * max(1 - turn / (13 + 5 * space.dimensions), 0) * (space.fine & ~space.tied)
    low, high = np.minimum(margin, ground.centre - margin), np.maximum(1 - margin, ground.centre + margin)
    return Box(low.clip(0, 1), high.clip(0, 1))
