"""The descent that fits hyperparameters and climbs acquisitions."""

from collections.abc import Callable

from scipy.optimize import Bounds, minimize

from asktell_server.engine.arrays import Array


def descend(
    cost: Callable[[Array], tuple[float, Array]], start: Array, low: Array, high: Array, steps: int
) -> tuple[Array, float]:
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
