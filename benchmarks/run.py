"""Runs the benchmarks against a private server. docs/benchmarks.md has the method."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy and torch load

import argparse
import warnings
from pathlib import Path

from families import FAMILIES, SCORED
from optimizers import OPTIMIZERS
from plot import plot
from record import private_servers, record
from score import US, load, print_beliefs, print_regret
from speed import print_speed

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["regret", "speed"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1, help="runs at the same time")
    parser.add_argument("--out", type=Path, default=HERE / "results", help="runs found there are kept")
    parser.add_argument("--peer", choices=OPTIMIZERS, help="record this peer's curves instead")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES), help="for --peer")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.peer:
        names = [name for family in options.families for name in FAMILIES[family]]
        record(options.peer, names, options.seeds, HERE / "curves", [""] * options.jobs)
        return

    with private_servers(options.jobs) as servers:
        if options.only != "regret":
            print_speed(servers[0])
        if options.only == "speed":
            return
        record(US, list(SCORED), options.seeds, options.out, [server.url for server in servers])
    runs = load(HERE / "curves", options.out)
    for name, family in FAMILIES.items():
        print(f"## {name}\n")
        print_regret(runs, family)
        plot(runs, family, options.out / f"{name}.png")
    print_beliefs(runs)


if __name__ == "__main__":
    main()
