"""The one optimizer that climbs every acquisition."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag

from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.descent import Fences, descend, descend_within
from asktell_server.engine.restricted.constrained import ConstrainedSpace
from asktell_server.engine.searches.box import Box
from asktell_server.engine.space import Space

STARTS = 5
STEPS = 20
MOST_HOPS = 8
MOST_CONSTRAINED = 64  # coordinates that climb under constraints, where a step costs their cube


def improve(
    acquisition: Acquisition,
    space: Space,
    starts: Array,
    box: Box,
    allowed: Callable[[Array], Mask],
    rng: Random,
) -> Array:
    """Better points than the starts: up the gradient in ordered parameters, then by steps and categories."""
    ordered = space.varying & ~space.categorical
    climbed = space.project(_climb(acquisition, space, starts, box, ordered))
    if space.continuous[space.varying].all() and space.size == np.inf:
        return climbed
    point = climbed[acquisition(climbed).value.argmax()]
    for _ in range(MOST_HOPS):
        options = np.vstack([point, space.neighbours(point, rng)])
        best = np.where(allowed(options), acquisition(options).value, -np.inf).argmax()
        if best == 0:
            break
        point = options[best]
    refined = space.project(_climb(acquisition, space, point[None], box, space.continuous))
    return np.vstack([climbed, refined, point])


def _climb(acquisition: Acquisition, space: Space, starts: Array, box: Box, columns: Mask) -> Array:
    """All starts climb in one call, as the sum of their values."""
    free = space.applies(starts) & columns
    slack = space.slack if isinstance(space, ConstrainedSpace) and np.any(free & space.tied) else None
    if slack and free.sum() > MOST_CONSTRAINED:  # the best starts, in the steepest coordinates
        steepness = abs(acquisition(starts).gradient())
        priority = np.where(free, np.arange(len(starts))[:, None] + 1 / (1 + steepness), np.inf)
        free &= priority.argsort(axis=None).argsort().reshape(free.shape) < MOST_CONSTRAINED
    if not free.any():
        return starts

    def placed(flat: Array) -> Array:
        points = starts.copy()
        points[free] = flat
        return points

    def cost(flat: Array) -> tuple[float, Array]:
        value, gradient = acquisition(placed(flat))
        return -float(value.sum()), -gradient()[free]

    low, high = (np.broadcast_to(bound, free.shape)[free] for bound in box)
    start = starts[free]
    if not slack:
        return placed(descend(cost, start, low, high, STEPS)[0])

    def fences(flat: Array) -> Fences:
        room, gradients, equations = slack(placed(flat))
        return Fences(room.ravel(), block_diag(*gradients)[:, free.ravel()], np.tile(equations, len(starts)))

    return placed(descend_within(cost, start, np.minimum(low, start), np.maximum(high, start), STEPS, fences))
