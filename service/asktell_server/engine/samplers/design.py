"""Designs: endless sequences of settings, each fixed by the study's seed and continued from an index."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.batch import Batch
from asktell_server.engine.space import Space
from asktell_server.spec.method import DESIGN_SIZE, Design

BITS = 30
BLOCK = 64  # a power of two, as Sobol's balance asks
OPENING = 16  # points that a central design reorders
CENTRAL_RADIUS = 0.19  # the root mean square of the coordinates' distances from the centre


def _sobol(space: Space, seed: int, first_block: int) -> Iterator[Array]:
    """Scrambled, and shifted to start near the centre. A shift by XOR keeps the sequence even."""
    sequence = qmc.Sobol(space.dimensions, bits=BITS, rng=np.random.default_rng(seed))
    [first] = sequence.random(1)
    start = np.where(space.categorical, first, 0.45 + 0.1 * first)
    shift = _digits(first) ^ _digits(start)
    sequence.reset()
    if first_block:
        sequence.fast_forward(first_block * BLOCK)
    while True:
        yield (_digits(sequence.random(BLOCK)) ^ shift) / 2**BITS


def _digits(unit: Array) -> NDArray[np.int64]:
    return (unit * 2**BITS).astype(np.int64)


def _random(space: Space, seed: int, first_block: int) -> Iterator[Array]:
    for block in count(first_block):
        yield np.random.default_rng([seed, block, 1]).random((BLOCK, space.dimensions))


DESIGNS: dict[str, Callable[[Space, int, int], Iterator[Array]]] = {"sobol": _sobol, "random": _random}


def _start_centrally(block: Array, ordered: Mask) -> Array:
    """From the centre outwards. In many dimensions no point is near it, so the first few are drawn in."""
    offsets = block[:OPENING, ordered] - 0.5
    radii = np.sqrt(np.square(offsets).mean(axis=1))
    order = np.argsort(radii)
    offsets = offsets[order]
    offsets[:DESIGN_SIZE] *= CENTRAL_RADIUS / np.maximum(radii[order[:DESIGN_SIZE], None], CENTRAL_RADIUS)
    block[:OPENING, ordered] = offsets + 0.5
    return block


def continue_design(batch: Batch, space: Space, design: Design, seed: int, index: int, wanted: int) -> int:
    """Add up to `wanted` settings from `index` on, and return the index to go on from."""
    blocks = DESIGNS[design.type](space, seed, index // BLOCK)
    if wanted > 0 and design.central and index < BLOCK and not space.categorical.all():
        blocks = chain([_start_centrally(next(blocks), ~space.categorical)], blocks)
    units = islice(chain.from_iterable(blocks), index % BLOCK, None)
    spare = 0  # more are drawn than are wanted only once some have turned out to be taken
    while wanted > 0:
        drawn = wanted + spare
        added = batch.add(space.from_unit(np.array(list(islice(units, drawn)))), design.type, most=wanted)
        wanted -= len(added)
        if not wanted:
            return index + int(added[-1]) + 1
        index += drawn
        if spare and not len(added):  # the design has run dry
            break
        spare = BLOCK
    return index
