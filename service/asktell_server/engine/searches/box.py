"""The bounds of a search."""

from typing import NamedTuple, Self

import numpy as np

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.space import Space


class Box(NamedTuple):
    low: Array
    high: Array

    @classmethod
    def of(cls, space: Space) -> Self:
        return cls(np.where(space.periodic, -1.0, 0.0), np.where(space.periodic, 2.0, 1.0))

    @classmethod
    def around(cls, centre: Array, reach: Array) -> Self:
        return cls((centre - reach).clip(0, 1), (centre + reach).clip(0, 1))


def proportions(posterior: Posterior, among: Mask) -> Array:
    """The length scales, over their geometric mean among some parameters."""
    scales = posterior.process.length_scales(posterior.theta)
    return scales / np.exp(np.log(scales[among]).mean()) if among.any() else scales
