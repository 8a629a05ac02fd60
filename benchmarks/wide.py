"""A second family of problems: noisy, glitchy, rotated, stepped, rugged, categorical and crashing ones.

Most optima lie anywhere in the box, also near its faces.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import ortho_group

from problems import H6, Params, Problem, hartmann6, on_box, on_table, read_table

Function = Callable[[np.ndarray], float]


def anywhere(f: Function, dims: int, seed: int, rotated: bool = False, **rest: Any) -> Problem:
    """f has its minimum of 0 at the origin, which the seed places in the unit box."""
    rng = np.random.default_rng([seed, 4])
    optimum = rng.uniform(0.05, 0.95, dims)
    rotation = ortho_group.rvs(dims, random_state=rng) if rotated else np.eye(dims)
    return on_box(lambda x: f(rotation @ (x - optimum)), 0, 1, dims, seed, optimum=0, **rest)


def ellipsoid(x: np.ndarray) -> float:
    return float(np.sum(np.geomspace(1, 100, len(x)) * x**2))


def ridge(x: np.ndarray) -> float:
    return float(4 * x[0] ** 2 + 5 * np.linalg.norm(x[1:]))


def powers(x: np.ndarray) -> float:
    return float(np.sqrt(np.sum(abs(3 * x) ** np.linspace(2, 6, len(x)))))


def terraces(x: np.ndarray) -> float:
    return float(np.sum(np.geomspace(1, 4, len(x)) * np.rint(10 * x) ** 2))


def rastrigin(x: np.ndarray) -> float:
    return float(np.sum((8 * x) ** 2 + 5 - 5 * np.cos(16 * np.pi * x)))


def griewank(x: np.ndarray) -> float:
    return float(
        1 + np.sum((60 * x) ** 2) / 400 - np.prod(np.cos(60 * x / np.sqrt(np.arange(1, len(x) + 1))))
    )


def hill(x: np.ndarray) -> float:
    """A yield: flat at its worst far from one broad peak."""
    return float(1 - np.exp(-np.sum(np.geomspace(2, 10, len(x)) * x**2)))


def peaks(seed: int) -> Problem:
    rng = np.random.default_rng([seed, 5])
    centres, widths = rng.uniform(0.05, 0.95, (6, 3)), rng.uniform(0.12, 0.35, (6, 3))
    heights = np.r_[1, rng.uniform(0.3, 0.8, 5)]

    def f(x: np.ndarray) -> float:
        return float(1 - np.max(heights * np.exp(-0.5 * np.sum(((x - centres) / widths) ** 2, axis=1))))

    return on_box(f, 0, 1, 3, seed, optimum=0, budget=45, floor=0.003)


def on_faces(seed: int) -> Problem:
    """Half of the parameters are best at a bound."""
    inner = np.random.default_rng([seed, 6]).uniform(0.1, 0.9, 4)

    def f(x: np.ndarray) -> float:
        return float(
            np.sum(np.sqrt(0.01 + (x[:4] - inner) ** 2) - 0.1) * (1 + x[4]) + np.sum(np.log1p(2 * x[4:]))
        )

    return on_box(f, 0, 1, 8, seed, optimum=0, budget=50, floor=0.005)


def cliff(seed: int) -> Problem:
    """Runs fail just beyond the optimum."""
    rng = np.random.default_rng([seed, 7])
    optimum, normal = rng.uniform(0.25, 0.75, 4), ortho_group.rvs(4, random_state=rng)[0]

    def f(x: np.ndarray) -> float | None:
        margin = float(normal @ (optimum - x))
        return None if margin < 0 else 0.5 * margin + 2 * float(np.sum((x - optimum) ** 2))

    return on_box(f, 0, 1, 4, seed, optimum=0, budget=50, floor=0.003)


def recipe(seed: int) -> Problem:
    """Six choices of four, with main effects and some pairs that interact."""
    rng = np.random.default_rng([seed, 8])
    main = rng.normal(size=(6, 4)) * rng.uniform(0.3, 1.5, (6, 1))
    pairs = {pair: 0.6 * rng.normal(size=(4, 4)) for pair in [(0, 1), (1, 2), (3, 4), (0, 5)]}

    def f(levels: tuple[int, ...]) -> float:
        together = sum(effect[levels[a], levels[b]] for (a, b), effect in pairs.items())
        return float(main[range(6), levels].sum() + together)

    def truth(params: Params) -> float:
        return f(tuple("abcd".index(params[f"c{i}"]) for i in range(6)))

    parameters = [{"name": f"c{i}", "type": "categorical", "values": list("abcd")} for i in range(6)]
    return Problem(
        parameters, truth, min(map(f, itertools.product(range(4), repeat=6))), budget=40, floor=0.05
    )


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "rotated_ellipsoid_6": lambda s: anywhere(ellipsoid, 6, s, rotated=True, budget=60, floor=0.003),
    "rotated_ridge_4": lambda s: anywhere(ridge, 4, s, rotated=True, budget=50, floor=0.01),
    "rotated_powers_10": lambda s: anywhere(powers, 10, s, rotated=True, budget=72, floor=0.01, batch=3),
    "terraces_5": lambda s: anywhere(terraces, 5, s, rotated=True, budget=50, floor=0.3),
    "rastrigin_3": lambda s: anywhere(rastrigin, 3, s, budget=50, floor=0.1),
    "griewank_5": lambda s: anywhere(griewank, 5, s, rotated=True, budget=50, floor=0.02),
    "noisy_hill_5": lambda s: anywhere(hill, 5, s, rotated=True, budget=60, floor=0.005, noise=0.05),
    "noisy_hartmann_6": lambda s: on_box(hartmann6, 0, 1, 6, s, optimum=H6, budget=70, floor=0.02, noise=0.1),
    "glitchy_hill_4": lambda s: replace(
        anywhere(hill, 4, s, budget=50, floor=0.002, noise=0.005), outlier_rate=0.12, outlier_size=3
    ),
    "peaks_3": peaks,
    "on_faces_8": on_faces,
    "cliff_4": cliff,
    "recipe_6": recipe,
    "lda_grid": lambda s: on_table(
        read_table("lda_grid"), ["kappa", "tau0", "batch_size"], "perplexity", s,
        log=("tau0", "batch_size"), budget=20, floor=1.0,
    ),
}  # fmt: skip
