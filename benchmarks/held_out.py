"""Problems that the default is checked on and never tuned on.

There are two each of noisy, glitchy, rotated, stepped, rugged and all-categorical ones.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from problems import H3, Params, Problem, ackley, hartmann3, on_box, rosenbrock
from wide import anywhere


def camel(v: np.ndarray) -> float:
    x, y = v
    return float((4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2)


def partial_sums(x: np.ndarray) -> float:
    return float(np.sum(np.cumsum(3 * x) ** 2))


def lopsided(x: np.ndarray) -> float:
    """Gentle on one side of the optimum, and ten times steeper on the other."""
    return float(np.sum(np.where(x > 0, 10 * x, x) ** 2) ** 0.9)


def stairs(x: np.ndarray) -> float:
    return float(np.sum(np.floor(abs(12 * x) + 0.5)))


def grades(x: np.ndarray) -> float:
    """A smooth response that is read off a coarse scale."""
    return float(np.floor(20 * np.tanh(2 * np.sum(x**2) + np.sum(x[1:] * x[:-1]))))


def styblinski_tang(x: np.ndarray) -> float:
    return float(np.sum(x**4 - 16 * x**2 + 5 * x) / 2)


def schaffer(x: np.ndarray) -> float:
    pairs = 20 * np.hypot(x[1:], x[:-1])
    return float(np.mean(np.sqrt(pairs) * (1 + np.sin(50 * pairs**0.2) ** 2)) ** 2)


def on_choices(losses: np.ndarray, budget: int, floor: float, batch: int = 1) -> Problem:
    """One categorical parameter for each axis of the table."""
    values = [[f"v{level}" for level in range(size)] for size in losses.shape]
    parameters = [{"name": f"c{i}", "type": "categorical", "values": each} for i, each in enumerate(values)]

    def truth(params: Params) -> float:
        return float(losses[tuple(each.index(params[f"c{i}"]) for i, each in enumerate(values))])

    return Problem(parameters, truth, float(losses.min()), budget, floor, batch)


def chain(seed: int) -> Problem:
    """Nine choices of three, each of which interacts with the next."""
    links = np.random.default_rng([seed, 11]).random((8, 3, 3))
    levels = np.indices((3,) * 9)
    return on_choices(sum(link[levels[i], levels[i + 1]] for i, link in enumerate(links)), 60, floor=0.03)


def screen(seed: int) -> Problem:
    """Reagents whose effects multiply, so that most yields are near zero."""
    rng, sizes = np.random.default_rng([seed, 12]), (12, 8, 6, 4)
    levels = np.indices(sizes)
    odds = sum(rng.normal(size=size)[level] for size, level in zip(sizes, levels, strict=True))
    for a, b in itertools.combinations(range(len(sizes)), 2):
        odds += 0.4 * rng.normal(size=(sizes[a], sizes[b]))[levels[a], levels[b]]
    return on_choices(-100 / (1 + np.exp(4 - 0.8 * odds)), 48, floor=1, batch=4)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "noisy_camel_2": lambda s: on_box(
        camel, [-2, -1], [2, 1], 2, s, optimum=-1.031628, budget=40, floor=0.005, noise=0.1
    ),
    "noisy_ackley_4": lambda s: anywhere(lambda x: ackley(16 * x), 4, s, budget=50, floor=0.2, noise=0.5),
    "glitchy_hartmann_3": lambda s: on_box(
        hartmann3, 0, 1, 3, s, optimum=H3, budget=45, floor=0.005, outlier_rate=0.1, outlier_size=10
    ),
    "glitchy_sums_5": lambda s: anywhere(
        partial_sums, 5, s, budget=50, floor=0.005, noise=0.02, outlier_rate=0.08, outlier_size=60
    ),
    "rotated_rosenbrock_3": lambda s: anywhere(
        lambda x: rosenbrock(1 + 4 * x), 3, s, rotated=True, budget=50, floor=0.02
    ),
    "rotated_lopsided_7": lambda s: anywhere(lopsided, 7, s, rotated=True, budget=60, floor=0.005),
    "stairs_6": lambda s: anywhere(stairs, 6, s, budget=50, floor=0.3),
    "grades_4": lambda s: replace(anywhere(grades, 4, s, budget=32, floor=0.3), batch=4),
    "styblinski_tang_4": lambda s: on_box(
        styblinski_tang, -5, 5, 4, s, optimum=-156.6647, budget=60, floor=0.1
    ),
    "schaffer_4": lambda s: anywhere(schaffer, 4, s, rotated=True, budget=50, floor=0.05),
    "chain_9": chain,
    "screen_4": screen,
}  # fmt: skip
