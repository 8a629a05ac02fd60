"""Designs: endless sequences of settings, each fixed by the study's seed and continued from an index."""

from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np
from scipy.stats import qmc

from asktell_server.engine.arrays import Array
from asktell_server.engine.batch import Batch
from asktell_server.engine.space import Space

BLOCK = 64  # a power of two, as Sobol's balance asks
PATIENCE = 64  # taken settings in a row, after which a design has run dry


def _sobol(dimensions: int, seed: int, first_block: int) -> Iterator[Array]:
    sequence = qmc.Sobol(dimensions, rng=np.random.default_rng(seed))
    if first_block:
        sequence.fast_forward(first_block * BLOCK)
    while True:
        yield sequence.random(BLOCK)


def _random(dimensions: int, seed: int, first_block: int) -> Iterator[Array]:
    for block in count(first_block):
        yield np.random.default_rng([seed, block, 1]).random((BLOCK, dimensions))


DESIGNS: dict[str, Callable[[int, int, int], Iterator[Array]]] = {"sobol": _sobol, "random": _random}


def continue_design(batch: Batch, space: Space, name: str, seed: int, index: int, wanted: int) -> int:
    """Add up to `wanted` settings from `index` on, and return the index to go on from."""
    blocks = DESIGNS[name](space.dimensions, seed, index // BLOCK)
    points = islice((point for block in blocks for point in space.from_unit(block)), index % BLOCK, None)
    misses = 0
    while wanted > 0 and misses < PATIENCE:
        added = batch.add(next(points), name)
        index, wanted, misses = index + 1, wanted - added, 0 if added else misses + 1
    return index
