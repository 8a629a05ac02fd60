"""An acquisition as searches see it: a function from points to their worth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asktell_server.engine.arrays import Array

POINTS_AT_ONCE = 512  # bounds the memory of rating a pool


class Worth(NamedTuple):
    """Of some points; higher is better. The gradient is worked out only when it is called for."""

    value: Array
    gradient: Callable[[], Array]


Acquisition = Callable[[Array], Worth]


def rate(acquisition: Acquisition, points: Array) -> Array:
    parts = (points[start : start + POINTS_AT_ONCE] for start in range(0, len(points), POINTS_AT_ONCE))
    return np.concatenate([np.empty(0), *(acquisition(part).value for part in parts)])


def stepwise(function: Callable[[Array], Array]) -> Acquisition:
    """An acquisition that is searched without a gradient."""
    return lambda points: Worth(function(points), lambda: np.zeros(points.shape))


def plus(first: Acquisition, second: Acquisition) -> Acquisition:
    def acquisition(points: Array) -> Worth:
        a, b = first(points), second(points)
        return Worth(a.value + b.value, lambda: a.gradient() + b.gradient())

    return acquisition
