"""The one optimizer that climbs every acquisition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asktell_server.engine.acquisition.rules import Rule
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.descent import descend
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.space import Space

STARTS = 5
STEPS = 20
MOST_HOPS = 8


class Box(NamedTuple):
    low: Array
    high: Array


@dataclass(frozen=True)
class Acquisition:
    """The sum of some rules, each applied to its own posterior."""

    terms: Sequence[tuple[Posterior, Rule]]

    def __call__(self, points: Array) -> Array:
        total = np.zeros(len(points))
        for posterior, rule in self.terms:
            moments = posterior.at(points)
            total += rule(moments.mean, moments.variance).value
        return total

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        total, gradient = np.zeros(len(points)), np.zeros(points.shape)
        for posterior, rule in self.terms:
            moments = posterior.at(points)
            score = rule(moments.mean, moments.variance)
            total += score.value
            gradient += moments.by_points(score.by_mean, score.by_variance)
        return total, gradient


def improve(
    acquisition: Acquisition,
    space: Space,
    starts: Array,
    box: Box,
    allowed: Callable[[Array], Mask],
    rng: Random,
) -> Array:
    """Better points than the starts: up the gradient in ordered parameters, then by steps and categories."""
    climbed = space.project(_climb(acquisition, starts, box, space.varying & ~space.categorical))
    if space.continuous[space.varying].all():
        return climbed
    point = climbed[acquisition(climbed).argmax()]
    for _ in range(MOST_HOPS):
        options = np.vstack([point, space.neighbours(point, rng)])
        best = np.where(allowed(options), acquisition(options), -np.inf).argmax()
        if best == 0:
            break
        point = options[best]
    return np.vstack([climbed, _climb(acquisition, point[None], box, space.continuous), point])


def _climb(acquisition: Acquisition, starts: Array, box: Box, free: Mask) -> Array:
    """All starts climb in one call, as the sum of their values."""
    if not free.any():
        return starts

    def placed(flat: Array) -> Array:
        points = starts.copy()
        points[:, free] = flat.reshape(len(starts), -1)
        return points

    def cost(flat: Array) -> tuple[float, Array]:
        value, gradient = acquisition.with_gradient(placed(flat))
        return -float(value.sum()), -gradient[:, free].ravel()

    low, high = (np.tile(bound[free], len(starts)) for bound in box)
    return placed(descend(cost, starts[:, free].ravel(), low, high, STEPS)[0])
