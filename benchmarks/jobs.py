"""Training jobs: a setting gives a learning curve, one epoch at a time."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from asktell.parameters import declare
from problems import Params

sys.path.append(str(Path(__file__).parent.parent / "examples"))


@dataclass(frozen=True)
class Job:
    parameters: list[Params]
    epochs: int
    losses: Callable[[Params, int], Iterator[float]]  # of a setting, and a seed for its noise
    regret: Callable[[Params, float], float]  # of a setting, and the loss that it ended with


def digits(seed: int) -> Job:
    """The example's network, really trained. Its best loss is unknown, so the regret is the loss itself."""
    import digits as example

    return Job(
        [declare(*item) for item in example.SPACE.items()],
        example.EPOCHS,
        lambda params, run: example.losses(1000 * seed + run, **params),
        lambda _, loss: loss,
    )


def _synthetic(
    seed: int, dimensions: int, epochs: int, curve: Callable[..., np.ndarray], noise: float
) -> Job:
    """`curve` takes the offsets from a random optimum and the epochs. Its best end lies along the first."""
    optimum, steps = (
        np.random.default_rng([seed, 20]).uniform(0.15, 0.85, dimensions),
        np.arange(1, epochs + 1),
    )
    floor = min(curve(np.r_[x, np.zeros(dimensions - 1)], steps)[-1] for x in np.linspace(-0.15, 0.15, 301))

    def exact(params: Params) -> np.ndarray:
        return curve(np.array([*params.values()]) - optimum, steps)

    def losses(params: Params, run: int) -> Iterator[float]:
        return iter((exact(params) + noise * np.random.default_rng([seed, run]).normal(size=epochs)).tolist())

    parameters = [{"name": f"x{i}", "type": "float", "low": 0, "high": 1} for i in range(dimensions)]
    return Job(parameters, epochs, losses, lambda params, _: max(exact(params)[-1] - floor, 1e-3))


def slow_starters(seed: int) -> Job:
    """A higher rate learns faster, and settles higher."""

    def curve(offsets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        settled = 0.1 + 1 - np.exp(-1.5 * offsets @ offsets)
        return settled + (1.5 - settled) * np.exp(-steps / 12 * 20 ** offsets[0])

    return _synthetic(seed, 4, 81, curve, noise=0.005)


def overfitters(seed: int) -> Job:
    """Weakly regularized settings lead at first, and then get worse."""

    def curve(offsets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        weak, done = np.maximum(-offsets[0], 0), steps / steps[-1]
        misfit = 0.5 * abs(offsets[1:]).mean() + np.maximum(offsets[0], 0) ** 2
        return 0.1 + misfit + np.exp(-2 * weak) * (steps**-0.5 - steps[-1] ** -0.5) + weak * done**2

    return _synthetic(seed, 5, 27, curve, noise=0.01)


def late_bloomers(seed: int) -> Job:
    """In two parameters, the better a setting ends, the worse it starts."""

    def curve(offsets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        late, rest = np.square(offsets[:2]).sum(), np.square(offsets[2:]).mean()
        return 0.1 + late + rest + np.exp(-3 * late) / steps**0.7

    return _synthetic(seed, 6, 81, curve, noise=0.01)


@cache
def _lcbench() -> tuple[list[Params], np.ndarray, np.ndarray]:
    path = Path(os.environ["ASKTELL_TABLES"], "curves_lcbench_blood.csv")
    table = np.genfromtxt(path, delimiter=",", names=True)
    names = [name for name in table.dtype.names if not name.startswith("epoch_")]
    parameters = [
        {"name": name, "type": "float", "low": table[name].min(), "high": table[name].max()}
        | {"log": name in ("batch_size", "learning_rate", "max_units")}
        for name in names
    ]
    accuracies = np.column_stack([table[name] for name in table.dtype.names[len(names) :]])
    return parameters, _scaled(parameters, table).T, 1 - accuracies


def _scaled(parameters: list[Params], values: Params) -> np.ndarray:
    def unit(parameter: Params) -> np.ndarray:
        stretch = np.log if parameter["log"] else np.array
        low, high = stretch([parameter["low"], parameter["high"]])
        return (stretch(values[parameter["name"]]) - low) / (high - low)

    return np.array([unit(parameter) for parameter in parameters])


def lcbench(seed: int) -> Job:
    """The recorded curve of the nearest network. Each seed has another half of the 2,000."""
    parameters, points, errors = _lcbench()
    rows = np.random.default_rng([seed, 21]).permutation(len(points))[: len(points) // 2]
    points, errors = points[rows], errors[rows]

    def losses(params: Params, run: int) -> Iterator[float]:
        return iter(errors[np.square(points - _scaled(parameters, params)).sum(axis=1).argmin()].tolist())

    return Job(parameters, errors.shape[1], losses, lambda _, loss: loss)


JOBS = {make.__name__: make for make in (digits, slow_starters, overfitters, late_bloomers, lcbench)}
