"""Designs: endless sequences of settings, each fixed by the study's seed and continued from an index."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice

import numpy as np
from scipy.stats import qmc

from asktell_server.engine.arrays import Array
from asktell_server.engine.batch import Batch
from asktell_server.engine.space import Space

BLOCK = 64  # a power of two, as Sobol's balance asks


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
    units = islice(chain.from_iterable(blocks), index % BLOCK, None)
    spare = 0  # more are drawn than are wanted only once some have turned out to be taken
    while wanted > 0:
        drawn = wanted + spare
        added = batch.add(space.from_unit(np.array(list(islice(units, drawn)))), name, most=wanted)
        wanted -= len(added)
        if not wanted:
            return index + int(added[-1]) + 1
        index += drawn
        if spare and not len(added):  # the design has run dry
            break
        spare = BLOCK
    return index
