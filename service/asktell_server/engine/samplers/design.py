"""Designs: sequences of points, each fixed by the study's seed and continued from an index."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.batch import Batch
from asktell_server.engine.history import History
from asktell_server.engine.samplers.grid import grids
from asktell_server.engine.searches.embedding import Embedding
from asktell_server.engine.space import Space
from asktell_server.spec import parts
from asktell_server.spec.method import DESIGN_SIZE

BITS = 30
BLOCK = 64  # a power of two, as Sobol's balance asks
OPENING = 16  # points that a central design reorders
CENTRAL_RADIUS = 0.19  # the root mean square of the coordinates' distances from the centre
MOST_HYPERCUBES = 256  # to choose from
EFFORT = 4e7  # squared differences that the choice may cost


def _sobol(space: Space, seed: int, first_block: int, central: bool) -> Iterator[Array]:
    """Scrambled, and shifted to start near the centre. A shift by XOR keeps the sequence even."""
    sequence = qmc.Sobol(space.dimensions, bits=BITS, rng=np.random.default_rng(seed))
    [first] = sequence.random(1)
    start = np.where(space.categorical, first, 0.45 + 0.1 * first)
    shift = _digits(first) ^ _digits(start)
    sequence.reset()
    if first_block:  # scipy cannot skip 0 points
        sequence.fast_forward(first_block * BLOCK)
    for number in count(first_block):
        block = (_digits(sequence.random(BLOCK)) ^ shift) / 2**BITS
        reordered = central and number == 0 and not space.categorical.all()
        yield _start_centrally(block, ~space.categorical) if reordered else block


def _digits(unit: Array) -> NDArray[np.int64]:
    return (unit * 2**BITS).astype(np.int64)


def _start_centrally(block: Array, ordered: Mask) -> Array:
    """From the centre outwards. In many dimensions no point is near it, so the first few are drawn in."""
    offsets = block[:OPENING, ordered] - 0.5
    radii = np.sqrt(np.square(offsets).mean(axis=1))
    order = np.argsort(radii)
    offsets = offsets[order]
    offsets[:DESIGN_SIZE] *= CENTRAL_RADIUS / np.maximum(radii[order[:DESIGN_SIZE], None], CENTRAL_RADIUS)
    block[:OPENING, ordered] = offsets + 0.5
    return block


@lru_cache(2)
def _hypercube(size: int, dimensions: int, seed: int, block: int) -> Array:
    """Of many Latin hypercubes, the one whose closest points lie furthest apart."""
    rng = np.random.default_rng([seed, block, 1])
    tries = int(np.clip(EFFORT / (size**2 * dimensions), 1, min(size**3, MOST_HYPERCUBES)))
    slices = rng.random((tries, size, dimensions)).argsort(axis=1)
    cubes = (slices + rng.random(slices.shape)) / size
    if tries == 1:
        return cubes[0]
    return max(cubes, key=lambda cube: pdist(cube, "sqeuclidean").min())


def _points(design: parts.Design, space: Space, seed: int, index: int) -> Iterator[Array]:
    size = (design.size or 1) if isinstance(design, parts.LatinHypercube | parts.Grid) else BLOCK
    first, skipped = divmod(index, size)
    match design:
        case parts.Grid():
            return grids(space, size, seed, index)
        case parts.Sobol():
            blocks = _sobol(space, seed, first, design.central)
        case parts.LatinHypercube():
            blocks = (_hypercube(size, space.dimensions, seed, block) for block in count(first))
        case parts.RandomDesign():
            shape = (size, space.dimensions)
            blocks = (np.random.default_rng([seed, block, 1]).random(shape) for block in count(first))
    settings = map(space.at_random if isinstance(design, parts.RandomDesign) else space.from_unit, blocks)
    return islice(chain.from_iterable(settings), skipped, None)


def continue_design(
    batch: Batch, history: History, seed: int, index: int, embedding: Embedding | None, wanted: int
) -> int:
    """Add up to `wanted` settings from `index` on, and return the index to go on from."""
    design, space, trials = history.definition.resolved_method.design, history.space, history.trials
    if design.type in ("grid", "lhs") and (holes := ~(trials.taken | trials.expired | trials.steered)).any():
        cancelled = trials.points[holes & history.inside]
        wanted -= len(batch.add(cancelled, design.type, most=wanted))
    # A sequence runs dry in a finite space. Elsewhere it misses only where it retraces the study's trials.
    retraces = design.type == "grid" or space.size == np.inf
    patience = BLOCK + retraces * (len(history) + len(batch.choices) + wanted)
    points, misses = _points(design, embedding.inner if embedding else space, seed, index), 0
    while wanted > 0 and misses <= patience:
        drawn = np.array(list(islice(points, wanted + BLOCK if misses else wanted)))
        if not len(drawn):
            break
        added = batch.add(
            embedding.lift(drawn) if embedding else space.project(drawn), design.type, most=wanted
        )
        wanted -= len(added)
        index += len(drawn) if wanted else int(added[-1]) + 1
        misses = 1 if len(added) else misses + len(drawn)
    return index
