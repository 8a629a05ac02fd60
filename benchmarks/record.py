"""Runs an optimizer on problems, and appends each run's regrets to a file of JSON lines."""

import json
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import SimpleQueue
from pathlib import Path
from typing import Any

import numpy as np

from asktell_server.process import ServerProcess
from families import EVERY_PROBLEM
from optimizers import OPTIMIZERS, Asked, Optimizer, Service
from problems import Params, Problem

FRESH_POINTS = 100

RowOf = Callable[[str, tuple[str, int]], dict[str, Any]]  # of an optimizer, on a problem with a seed


@contextmanager
def private_servers(count: int) -> Iterator[list[ServerProcess]]:
    """This process calls the first."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [stack.enter_context(ServerProcess(Path(folder, f"{job}.db"))) for job in range(count)]
        os.environ["ASKTELL_URL"] = servers[0].url
        yield servers


def record(
    optimizer: str, names: list[str], seeds: int, folder: Path, urls: list[str], row_of: RowOf | None = None
) -> None:
    """One process for each server URL. Runs that the file already holds are skipped."""
    path = folder / f"{optimizer}.jsonl"
    folder.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {(row["problem"], row["seed"]) for row in map(json.loads, path.read_text().splitlines())}
    wanted = [(name, seed) for seed in range(seeds) for name in names if (name, seed) not in done]
    unclaimed = SimpleQueue()
    for url in urls:
        unclaimed.put(url)
    with (
        ProcessPoolExecutor(len(urls), initializer=_claim, initargs=(unclaimed,)) as pool,
        path.open("a") as file,
    ):
        for row in pool.map(partial(row_of or _row, optimizer), wanted):
            print(json.dumps(row, separators=(",", ":")), file=file, flush=True)


def _claim(urls: Any) -> None:
    os.environ["ASKTELL_URL"] = urls.get()


def _row(optimizer_name: str, run: tuple[str, int]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    name, seed = run
    problem = EVERY_PROBLEM[name](seed)
    optimizer = OPTIMIZERS[optimizer_name](problem, seed)
    start = time.perf_counter()
    row = {"problem": name, "seed": seed, "regrets": _regrets(optimizer, problem, seed)}
    row["ms"] = round(1e3 * (time.perf_counter() - start) / problem.budget, 1)
    return row | (_beliefs(optimizer, problem, seed) if optimizer_name == "asktell" else {})


def _regrets(optimizer: Optimizer, problem: Problem, seed: int) -> list[float | None]:
    """The true regret of each evaluation, in the order in which they ended. None if it failed."""
    noise, order = np.random.default_rng([seed, 3]), np.random.default_rng([seed, 9])
    regrets: list[float | None] = []
    running: Asked = []
    while len(regrets) < problem.budget:
        while len(running) < problem.workers and (left := problem.budget - len(regrets) - len(running)):
            asked = optimizer.ask(min(problem.batch, left))
            if not asked:
                raise RuntimeError(f"no suggestion after {len(regrets)} evaluations")
            running += asked
        handle, params = running.pop(order.integers(len(running)) if problem.workers > 1 else 0)
        value = problem.truth(params)
        optimizer.tell(handle, None if value is None else problem.measure(value, noise))
        regrets.append(None if value is None else float(f"{value - problem.optimum:.4g}"))
    return regrets


def _beliefs(service: Service, problem: Problem, seed: int) -> dict[str, float]:
    """The true regret of both answers of `best`, and the share of fresh points that intervals cover."""
    rng = np.random.default_rng([seed, 10])
    points = [{p["name"]: _draw(p, rng) for p in problem.parameters} for _ in range(FRESH_POINTS)]
    truths = zip(map(problem.truth, points), service.predict(points), strict=True)
    covered = [ends["low"] <= truth <= ends["high"] for truth, ends in truths if truth is not None]
    regrets = {key: problem.truth(best["params"]) - problem.optimum for key, [best] in service.best().items()}
    return {"coverage": float(np.mean(covered)), **regrets}


def _draw(parameter: Params, rng: np.random.Generator) -> Any:
    if "values" in parameter:
        return parameter["values"][rng.integers(len(parameter["values"]))]
    low, high = parameter["low"], parameter["high"]
    if parameter["type"] == "int":
        return int(rng.integers(low, high + 1))
    return low * (high / low) ** rng.random() if parameter.get("log") else rng.uniform(low, high)
