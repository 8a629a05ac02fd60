"""The grid design: a full grid in a shuffled order, then one of half the spacing, and so on."""

import math
import random
from bisect import bisect
from collections.abc import Iterator

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.space import Space

FINEST = 2**22  # ticks on one parameter


def grids(space: Space, size: int, seed: int, index: int) -> Iterator[Array]:
    """Each grid holds the points of the one before, which the batch then passes over."""
    counts, total = _counts(space, size), 0
    while total < math.prod(space.levels.tolist()) and min(counts) < FINEST:
        ticks = [space.ticks(column, count).tolist() for column, count in enumerate(counts)]
        total = math.prod(map(len, ticks))
        yield from _shuffled(ticks, seed, index)
        index, counts = max(index - total, 0), [2 * count - 1 for count in counts]


def _counts(space: Space, size: int) -> list[int]:
    """Both ends of each parameter, and as many more ticks as fit in the size, shared out evenly."""
    levels = space.levels

    def shared_out(ticks: int) -> list[int]:
        each, left = divmod(ticks, space.dimensions)
        return [2 + each + (column < left) for column in range(space.dimensions)]

    def settings(ticks: int) -> float:
        return math.prod(np.where(space.categorical, levels, np.minimum(shared_out(ticks), levels)).tolist())

    too_many = bisect(range(size * space.dimensions), float(size), key=settings)
    return shared_out(max(too_many - 1, 0))


def _shuffled(ticks: list[list[float]], seed: int, index: int) -> Iterator[Array]:
    """Strides through the grid, which may be far too large to list, so that any part of it is spread out."""
    total, draw = math.prod(map(len, ticks)), random.Random(seed)
    start, stride = draw.randrange(total), total * 382 // 1000 + draw.randrange(total // 50 + 1)
    while math.gcd(stride, total) != 1:
        stride += 1
    for step in range(index, total):
        place, point = (start + step * stride) % total, []
        for choices in ticks:
            place, tick = divmod(place, len(choices))
            point.append(choices[tick])
        yield np.array(point)
