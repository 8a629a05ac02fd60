"""The descent that fits hyperparameters and climbs acquisitions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.optimize import Bounds, minimize

from asktell_server.engine.arrays import Array, Mask

Cost = Callable[[Array], tuple[float, Array]]


class Fences(NamedTuple):
    """Each is to have room left, or none at all if it is an equation."""

    room: Array
    gradients: Array
    equations: Mask


def descend(cost: Cost, start: Array, low: Array, high: Array, steps: int) -> tuple[Array, float]:
    """A nearby minimum within the bounds, and its cost. A rough one is as useful as an exact one."""
    found = minimize(
        cost,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low, high),
        options={"maxiter": steps, "ftol": 1e-4},
    )
    return found.x, float(found.fun)


def descend_within(
    cost: Cost, start: Array, low: Array, high: Array, steps: int, fences: Callable[[Array], Fences]
) -> Array:
    """The same behind fences, which it may end slightly beyond."""
    first, latest = fences(start), dict[bytes, Fences]()

    def at(x: Array) -> Fences:
        if (key := x.tobytes()) not in latest:
            latest[key] = fences(x)
        return latest[key]

    def kept(kind: str, rows: Any) -> Any:
        return {"type": kind, "fun": lambda x: at(x).room[rows], "jac": lambda x: at(x).gradients[rows]}

    # SLSQP gives up on equations that repeat each other.
    equations = np.flatnonzero(first.equations)
    triangle, order = qr(first.gradients[equations].T, mode="r", pivoting=True)
    independent = equations[order[: np.sum(abs(triangle.diagonal()) > 1e-6)]]
    others = ~first.equations & first.gradients.any(axis=1)
    scale = max(float(np.linalg.norm(cost(start)[1])), 1.0)  # its first step is the whole gradient

    def scaled(x: Array) -> tuple[float, Array]:
        value, gradient = cost(x)
        return value / scale, gradient / scale

    found = minimize(
        scaled,
        start,
        jac=True,
        method="SLSQP",
        bounds=Bounds(low, high),
        constraints=[kept("eq", independent), kept("ineq", others)],
        options={"maxiter": steps, "ftol": 1e-4 / scale},
    )
    return found.x if np.isfinite(found.x).all() else start
