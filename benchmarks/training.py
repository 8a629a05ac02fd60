"""Epochs needed on training jobs, and the time of a report. docs/benchmarks.md has the method."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy loads

import argparse
import json
import math
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

import asktell
from jobs import JOBS, Job
from problems import Params
from record import private_servers, record
from score import print_table

FULL_RUNS = 30  # the budget
PEERS = ("optuna", "random")
Runs = Iterator[tuple[int, Params, float]]  # the epochs of each run, its setting and its last loss


def _trained(job: Job, params: Params, run: int, epochs: int, stop: Any = None) -> tuple[int, float]:
    for epoch, loss in enumerate(islice(job.losses(params, run), epochs), 1):
        if stop and stop(epoch, loss):
            break
    return epoch, loss


def with_asktell(job: Job, seed: int, reports: bool = False, scheduler: str | None = None) -> Runs:
    """A promotion trains from the start, and pays for all its epochs."""
    study = asktell.Client().create_study(
        uuid.uuid4().hex,
        {parameter["name"]: parameter for parameter in job.parameters},
        minimize="loss",
        fidelity=asktell.Fidelity("epochs", 1, job.epochs, budget=FULL_RUNS * job.epochs),
        method={"scheduler": scheduler},
        seed=seed,
    )
    for trial in study:
        stop = partial(study.report, trial) if reports else None
        epochs, loss = _trained(job, trial.params, trial.root, trial.fidelity, stop)
        study.tell(trial, loss)
        yield epochs, trial.params, loss


def with_optuna(job: Job, seed: int, prunes: bool = True) -> Runs:
    """TPE with Hyperband pruning, or else random search with full runs."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name=f"seed {seed}",  # Hyperband's brackets follow from it
        sampler=(optuna.samplers.TPESampler if prunes else optuna.samplers.RandomSampler)(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(min_resource=1, max_resource=job.epochs, reduction_factor=3),
    )

    def should_prune(trial: Any, epoch: int, loss: float) -> bool:
        trial.report(loss, epoch)
        return trial.should_prune()

    for run in count(1):
        trial, params = study.ask(), {}
        for p in job.parameters:
            if all(params[name] in values for name, values in (p.get("when") or {}).items()):
                options = {"log": bool(p.get("log"))} if "low" in p else {}
                arguments = (p["low"], p["high"]) if "low" in p else (p["values"],)
                params[p["name"]] = getattr(trial, f"suggest_{p['type']}")(p["name"], *arguments, **options)
        epochs, loss = _trained(
            job, params, run, job.epochs, partial(should_prune, trial) if prunes else None
        )
        study.tell(trial, *([loss] if epochs == job.epochs else [None, optuna.trial.TrialState.PRUNED]))
        yield epochs, params, loss


TUNERS = {
    "optuna": with_optuna,
    "random": partial(with_optuna, prunes=False),
    "reports": partial(with_asktell, reports=True),
    "promotions": with_asktell,
    **{name: partial(with_asktell, scheduler=name) for name in ("asha", "hyperband", "bohb")},
}


def _row(tuner: str, run: tuple[str, int]) -> dict[str, Any]:
    """The regret of the full run with the best measured loss, each time that changes."""
    warnings.simplefilter("ignore")
    name, seed = run
    job, spent, best, steps = JOBS[name](seed), 0, math.inf, []
    for epochs, params, loss in TUNERS[tuner](job, seed):
        if (spent := spent + epochs) > FULL_RUNS * job.epochs:
            break
        if epochs == job.epochs and loss < best:
            best = loss
            steps.append([spent, float(job.regret(params, loss))])
    return {"problem": name, "seed": seed, "budget": FULL_RUNS * job.epochs, "steps": steps}


def _typical(folder: Path, tuner: str, name: str) -> np.ndarray | None:
    """The geometric mean of the regret after each epoch. It is infinite until every seed has a full run."""
    rows = [json.loads(line) for line in (folder / f"{tuner}.jsonl").read_text().splitlines()]
    curves = []
    for row in (row for row in rows if row["problem"] == name):
        curves.append(np.full(row["budget"], np.inf))
        for spent, regret in row["steps"]:
            curves[-1][spent - 1 :] = regret
    return np.exp(np.log(curves).mean(axis=0)) if curves else None


def print_epochs(folder: Path, tuners: list[str], names: list[str]) -> None:
    def share(ours: np.ndarray, theirs: np.ndarray) -> str:
        reached = np.flatnonzero(ours <= theirs[-1])
        return f"{(reached[0] + 1) / len(ours):.2f}" if len(reached) else "over 1"

    rows = []
    for name in names:
        curves = {tuner: _typical(folder, tuner, name) for tuner in tuners}
        for tuner, curve in curves.items():
            shares = [share(curve, curves[peer]) if peer in curves else "" for peer in PEERS]
            rows.append([name, tuner, f"{curve[-1]:.4g}", *shares])
    print_table(
        ["Job", "Tuner", "Final regret", *(f"Share of epochs to match {peer}" for peer in PEERS)], rows
    )


def print_report_times(trials: int = 1000, epochs: int = 100) -> None:
    """One call at a time, after every trial but the last few has sent its whole curve."""
    job, client = JOBS["slow_starters"](0), asktell.Client()
    study = client.create_study(
        uuid.uuid4().hex,
        {parameter["name"]: parameter for parameter in job.parameters},
        minimize="loss",
        fidelity=asktell.Fidelity("epochs", 1, epochs),
    )
    asked, seconds = study.ask(trials), {"report": [], "tell": [], "ask": []}

    def timed(call: str, *arguments: Any) -> None:
        start = time.perf_counter()
        getattr(study, call)(*arguments)
        seconds[call].append(time.perf_counter() - start)

    def run(trial: asktell.Trial) -> None:
        level = job.regret(trial.params, 0)
        for epoch in range(1, epochs + 1):
            timed("report", trial, epoch, level + 1 / epoch)
        timed("tell", trial, level + 1 / epochs - 1e-6)

    def measure(label: str, some: list[asktell.Trial]) -> list[str]:
        for times in seconds.values():
            times.clear()
        for trial in some:
            run(trial)
            timed("ask")
        return [label, *(f"{1e3 * np.mean(times):.1f}" for times in seconds.values())]

    rows = [measure("The first 30 trials", asked[:30])]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(run, asked[30:-30]))
    rows.append(measure(f"The last 30 of {trials:,}", asked[-30:]))
    print_table(["Mean ms", *seconds], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["epochs", "speed"])
    parser.add_argument("--tuners", nargs="+", choices=TUNERS, default=[*PEERS, "reports", "promotions"])
    parser.add_argument("--problems", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1, help="runs at the same time")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/training")
    options = parser.parse_args()
    with private_servers(options.jobs) as servers:
        if options.only != "epochs":
            print_report_times()
        if options.only != "speed":
            urls = [server.url for server in servers]
            for tuner in options.tuners:
                record(tuner, options.problems, options.seeds, options.out, urls, _row)
            print_epochs(options.out, options.tuners, options.problems)


if __name__ == "__main__":
    main()
