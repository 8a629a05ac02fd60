"""Settings that differ from a given one in a parameter or two: what slices and contours are made of."""

from typing import cast

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.axes import Continuous
from asktell_server.engine.history import History
from asktell_server.engine.insight.progress import thinned
from asktell_server.spec.fields import Scalar

TRACE = 1e-12  # of its range: lets a part that is absent take up what the others cannot


def ticks(history: History, column: int, centre: Array, count: int) -> tuple[list[Scalar], Array]:
    """Some values of a parameter, the centre's among them, and their coordinates."""
    space, trials = history.space, history.trials
    name, own = space.parameters[column].name, centre[[column]]
    if space.context[column]:  # its range is whatever has been told
        told = trials.contexts[:, history.definition.contexts.index(name)]
        rows = np.flatnonzero([value is not None for value in told])
        rows = thinned(rows[np.unique(trials.points[rows, column], return_index=True)[1]], count)
        return told[rows].tolist(), trials.points[rows, column]
    even = space.ticks(column, count)
    if len(even) > count:  # of many categories, those with most results
        uses = np.bincount(
            trials.points[trials.told, column].clip(-1).astype(int) + 1, minlength=len(even) + 1
        )
        even = even[np.argsort(-uses[1:], kind="stable")[:count]]
    values = space.free_axes[column].decode(np.append(even, own))
    coordinates, firsts = np.unique(space.encode_column(name, values), return_index=True)
    return [values[index] for index in firsts], coordinates


def varied(history: History, points: Array, columns: list[int], coordinates: Array) -> Array:
    """The points with other coordinates in some columns. A mixture's other parts make up for it."""
    points = np.broadcast_to(points, (len(coordinates), history.space.dimensions)).copy()
    points[:, columns] = coordinates
    return history.space.settled(_balanced(history, points, columns))


def _balanced(history: History, points: Array, held: list[int]) -> Array:
    """The other parts keep their proportions. That may take them out of their bounds."""
    space, equations = history.space, [c for c in history.definition.constraints if c.min == c.max]
    if not equations or not space.tied[held].any():
        return points
    weights = np.array([[c.coefficients.get(p.name, 0) for p in space.parameters] for c in equations])
    columns = np.flatnonzero(weights.any(axis=0))
    axes, weights = [cast(Continuous, space.free_axes[column]) for column in columns], weights[:, columns]
    amounts = np.column_stack([axis.numbers(x) for axis, x in zip(axes, points[:, columns].T, strict=True)])
    least, greatest = np.transpose([axis.numbers(np.array([0, 1 - 1e-9])) for axis in axes])
    free = space.varying[columns] & ~np.isin(columns, held)
    give = free * (amounts - least + TRACE * (greatest - least))
    lacking = np.array([each.min for each in equations]) - amounts @ weights.T
    amounts += give * (lacking[:, None] @ np.linalg.pinv(give[:, None] * weights @ weights.T) @ weights)[:, 0]
    for index in np.flatnonzero(free):
        points[:, columns[index]] = axes[index].places(amounts[:, index]).round(9)
    return points
