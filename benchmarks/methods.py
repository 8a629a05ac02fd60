"""Compares every named method against private servers. docs/benchmarks.md has the method."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy and torch load

import argparse
import warnings
from pathlib import Path

import numpy as np

import many_parameters
import named
from families import FAMILIES
from record import private_servers, record
from rounds import Timed, in_turns
from score import Runs, load, print_regret, print_table, typical

HERE = Path(__file__).parent
BEST_SUITED = {
    "levy_50": ["trust_region"],
    "branin_in_200": ["rembo", "rembo_2"],
    "branins_50": ["additive", "additive_given"],
}


def print_times() -> None:
    studies = [Timed(f"asktell_{name}", 100, dims=6) for name in named.ONE_AT_A_TIME]
    times = in_turns(studies, 12)
    rows = [
        [name, f"{ms:.0f}", f"{ms / times[0]:.1f}"]
        for name, ms in zip(named.ONE_AT_A_TIME, times, strict=True)
    ]
    print_table(["100 results in 6 dimensions", "ms", "Times the default"], rows)
    rows = []
    for name in ("kg", "pes", "mes"):
        pair = [Timed(f"{library}_{name}", 100, dims=6) for library in ("asktell", "botorch")]
        (ours, theirs), fitting = in_turns(pair, 5), 1e3 * np.mean(pair[1].optimizer.fitting[1:])
        rows.append([name, *(f"{ms:.0f}" for ms in (ours, theirs, fitting)), f"{theirs / ours:.1f}"])
    print_table(["", "asktell, ms", "BoTorch, ms", "Of that, fitting", "Times faster"], rows)


def print_regrets(runs: Runs, methods: list[str], problems: list[str]) -> None:
    def figures(some: list[dict]) -> list[str]:
        simple = np.exp([typical(some)[-1], *(run["curve"][-1] for run in some)])
        cumulative, ms = np.mean([[sum(run["regrets"]), run["ms"]] for run in some], axis=0)
        rounded = [float(f"{regret:.2g}") for regret in (simple[0], simple[1:].mean())]
        return [*(f"{regret:g}" for regret in rounded), f"{cumulative:,.0f}", f"{ms:.0f}"]

    header = [word for name in problems for word in (f"`{name}`: simple", "Its mean", "Cumulative", "ms")]
    rows = [
        [m, *(cell for name in problems for cell in figures(runs[f"asktell_{m}"][name]))] for m in methods
    ]
    print_table(["", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "regret", "tpe", "many"])
    parser.add_argument(
        "--seeds", type=int, default=20, help="at least 4; the slower problems get a half or a quarter"
    )
    parser.add_argument("--jobs", type=int, default=1, help="runs at the same time")
    parser.add_argument(
        "--out", type=Path, default=HERE / "results/methods", help="runs found there are kept"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with private_servers(options.jobs) as servers:

        def recorded(methods: list[str], problems: list[str], seeds: int = options.seeds) -> Runs:
            for method in methods:
                record(f"asktell_{method}", problems, seeds, options.out, [server.url for server in servers])
            return load(options.out)

        if options.only in (None, "speed"):
            print_times()
        if options.only in (None, "regret"):
            methods = list(named.ONE_AT_A_TIME)
            recorded(methods, ["branin_2"])
            print_regrets(
                recorded(methods, ["hartmann_6"], options.seeds // 2), methods, ["branin_2", "hartmann_6"]
            )
            methods = list(named.BATCH_RULES)
            print_regrets(recorded(methods, ["branin_in_fives"]), methods, ["branin_in_fives"])
        if options.only in (None, "tpe"):
            for family in (FAMILIES["standard"], FAMILIES["held_out"]):
                ours = recorded(["tpe"], list(family))["asktell_tpe"]
                print_regret({"asktell": ours, "optuna_tpe": load(HERE / "curves")["optuna_tpe"]}, family)
        if options.only in (None, "many"):
            for problem in many_parameters.PROBLEMS:
                methods = ["random", "default", *BEST_SUITED[problem]]
                seeds = options.seeds // (1 if problem == "branin_in_200" else 4)
                print_regrets(recorded(methods, [problem], seeds), methods, [problem])


if __name__ == "__main__":
    main()
