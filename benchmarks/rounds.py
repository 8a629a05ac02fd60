"""Times rounds of an ask and its tell. As a script, it sets the server at ASKTELL_URL beside some peers.

It needs no asktell and runs on Python 3.11, since Vizier does not install on the Python that asktell needs.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy and torch load

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np

from optimizers import OPTIMIZERS, Optimizer
from problems import Problem, levy, shifted


class Timed:
    """A study that starts with some random results."""

    def __init__(self, optimizer: str, results: int, dims: int = 8) -> None:
        problem = shifted(levy, 10, dims, results, optimum=0, budget=0, floor=0)
        self.problem: Problem = replace(problem, budget=10_000)
        self.optimizer: Optimizer = OPTIMIZERS[optimizer](self.problem, 0)
        points = np.random.default_rng(results).random((results, dims)).tolist()
        settings = [{f"x{i}": x for i, x in enumerate(point)} for point in points]
        self.values = [self.problem.truth(params) for params in settings]
        self.optimizer.add(list(zip(settings, self.values, strict=True)))
        self.first = self.round()

    def round(self) -> float:
        """Milliseconds for one ask and its tell."""
        start = time.perf_counter()
        [(handle, params)] = self.optimizer.ask(1)
        self.values.append(self.problem.truth(params))
        self.optimizer.tell(handle, self.values[-1])
        return 1e3 * (time.perf_counter() - start)


def in_turns(studies: list[Timed], rounds: int) -> np.ndarray:
    """Mean times. The studies take turns, so that they share the machine's noise."""
    return np.mean([[study.round() for study in studies] for _ in range(rounds)], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", choices=OPTIMIZERS)
    peers = parser.parse_args().peers
    warnings.simplefilter("ignore")
    for results in (30, 100):
        ours, *others = in_turns([Timed(name, results) for name in ("asktell", *peers)], 5)
        for peer, theirs in zip(peers, others, strict=True):
            print(f"{results} results: {ours:.0f} ms, {peer} {theirs:.0f} ms: {theirs / ours:.0f} times")


if __name__ == "__main__":
    main()
