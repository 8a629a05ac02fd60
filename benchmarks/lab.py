"""Lab campaigns: experiments needed, and the time of large lists and sheets. See docs/benchmarks.md."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy loads

import argparse
import json
import time
import uuid
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import asktell
from campaigns import CAMPAIGNS, Campaign
from lab_speed import print_lab_speed
from problems import Params, hartmann3
from record import private_servers, record
from score import print_table

COMPARISONS, ERRS = 40, 0.1
Batches = Iterator[list[Params]]  # each is told before the next is asked for


def with_asktell(campaign: Campaign, seed: int) -> Batches:
    study = asktell.Client().create_study(uuid.uuid4().hex, **campaign.study(), seed=seed)
    while True:
        trials = study.ask(campaign.batch)
        for trial in trials:
            study.tell(trial, campaign.results(trial.params))
        yield [trial.params for trial in trials]


def with_optuna(campaign: Campaign, seed: int) -> Batches:
    """Its GP. It has no ordinals, so numbers go by their rank."""
    import optuna

    def suggest(trial: Any, name: str, levels: list[Any]) -> Any:
        if isinstance(levels[0], str):
            return trial.suggest_categorical(name, levels)
        return sorted(levels)[trial.suggest_int(name, 0, len(levels) - 1)]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        directions=[*campaign.goals.values()], sampler=optuna.samplers.GPSampler(seed=seed)
    )
    while True:
        trials = [study.ask() for _ in range(campaign.batch)]
        settings = [
            {name: suggest(trial, name, each) for name, each in campaign.levels.items()} for trial in trials
        ]
        for trial, params in zip(trials, settings, strict=True):
            study.tell(trial, [*campaign.results(params).values()])
        yield settings


def at_random(campaign: Campaign, seed: int) -> Batches:
    for rows in np.array_split(
        np.random.default_rng(seed).permutation(len(campaign.rows)), len(campaign.rows) // campaign.batch
    ):
        yield [campaign.rows[row] for row in rows[: campaign.batch]]


OPTIMIZERS = {"asktell": with_asktell, "optuna_gp": with_optuna, "random": at_random}


def _row(optimizer: str, run: tuple[str, int]) -> dict[str, Any]:
    """The table's rows in the order in which they were run. A list's run ends at its first top row."""
    warnings.simplefilter("ignore")
    name, seed = run
    if name == "tasting":
        return {"problem": name, "seed": seed, "shares": _tasting(seed)}
    campaign, positions = CAMPAIGNS[name], []
    for settings in islice(OPTIMIZERS[optimizer](campaign, seed), campaign.budget // campaign.batch):
        positions += map(campaign.position, settings)
        if campaign.listed and positions[-1] in campaign.top:
            break
    return {"problem": name, "seed": seed, "positions": positions}


@cache
def _hartmann_values() -> np.ndarray:
    return np.sort([hartmann3(x) for x in np.random.default_rng(0).random((100_000, 3))])


def _tasting(seed: int) -> list[float]:
    """After each comparison, the percentage of all settings that beat the favourite."""
    space, rng = dict.fromkeys("xyz", asktell.Float(0, 1)), np.random.default_rng([seed, 30])
    study, shares = (
        asktell.Client().create_study(uuid.uuid4().hex, space, feedback="preference", seed=seed),
        [],
    )

    def loss(chosen: asktell.Trial | asktell.Recommendation) -> float:
        return hartmann3(np.array([*chosen.params.values()]))

    for _ in range(COMPARISONS):
        study.compare(*sorted(study.ask(2), key=loss, reverse=bool(rng.random() < ERRS)))
        shares.append(int(_hartmann_values().searchsorted(loss(study.best().recommended[0]))) / 1000)
    return shares


def _mean(values: list[float]) -> str:
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def _summary(name: str, runs: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    if name == "tasting":
        for count in (10, 20, COMPARISONS):
            shares = np.array([run["shares"][count - 1] for run in runs])
            yield (
                f"Better settings after {count}",
                f"median {np.median(shares):.2f}%; {np.mean(shares <= 2):.0%} in the top 2%",
            )
        return
    campaign, orders = CAMPAIGNS[name], [run["positions"] for run in runs]
    if campaign.listed:
        lengths, expected = [*map(len, orders)], (len(campaign.rows) + 1) / (len(campaign.top) + 1)
        yield (
            "Experiments to a top row",
            f"{_mean(lengths)}, median {np.median(lengths):g}; by chance {expected:.0f}",
        )
    elif len(campaign.goals) > 1:
        yield "Hypervolume missing, %", _mean([*map(campaign.missing_volume, orders)])
    else:
        for count in (10, 20, 30, 50):
            yield f"Best after {count}", _mean([-campaign.losses[order[:count]].min() for order in orders])


def print_batch_times(seeds: int = 3) -> None:
    """The batches after the first ten results, with their tells. The two take turns."""
    campaign, seconds = CAMPAIGNS["yield_and_cost"], np.zeros(2)
    warnings.simplefilter("ignore")
    for seed in range(seeds + 1):
        runs = [with_asktell(campaign, seed), with_optuna(campaign, seed)]
        for batch in range(10):
            for index, run in enumerate(runs):
                start = time.perf_counter()
                next(run)
                seconds[index] += (time.perf_counter() - start) * (seed > 0 and batch >= 2)  # seed 0 warms up
    ours, theirs = 1e3 * seconds / (8 * seeds)
    print(
        f"A batch of 5 on two objectives: {ours:.0f} ms, Optuna GP {theirs:.0f} ms: {theirs / ours:.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["experiments", "speed"])
    parser.add_argument("--optimizers", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS))
    parser.add_argument("--problems", nargs="+", default=[*CAMPAIGNS, "tasting"])
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=1, help="runs at the same time")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/lab")
    options, table = parser.parse_args(), []
    with private_servers(options.jobs) as servers:
        if options.only != "experiments":
            print_batch_times()
            print_lab_speed()
        for optimizer in options.optimizers if options.only != "speed" else ():
            grids = [name for name in options.problems if name in CAMPAIGNS and not CAMPAIGNS[name].listed]
            names = options.problems if optimizer == "asktell" else grids
            record(optimizer, names, options.seeds, options.out, [server.url for server in servers], _row)
            runs = [
                json.loads(line) for line in (options.out / f"{optimizer}.jsonl").read_text().splitlines()
            ]
            for name in names:
                own = [run for run in runs if run["problem"] == name]
                table += [[name, optimizer, *figure] for figure in _summary(name, own)]
    if table:
        print_table(["Campaign", "Optimizer", "Measure", "Mean and its error"], table)


if __name__ == "__main__":
    main()
