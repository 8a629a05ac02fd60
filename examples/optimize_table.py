"""Worker processes optimize a table of measurements, while the server is killed and restarted under them.

python examples/optimize_table.py reactions.csv --maximize yield --seeds 40
"""

import argparse
import random
import statistics
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from pathlib import Path

import asktell
from asktell_server.process import ServerProcess
from table import Table, read_table


def work(study: asktell.Study, table: Table) -> list[asktell.Trial]:
    """One worker. It needs no code for the crash, since the client waits and repeats its request."""
    acknowledged = []
    for trial in study:
        time.sleep(random.uniform(0.02, 0.1))  # experiments take time, so the workers overlap
        value = table.look_up(trial.params)
        acknowledged.append(
            study.fail(trial, "not in the table") if value is None else study.tell(trial, value)
        )
    return acknowledged


def run(study: asktell.Study, table: Table, server: ServerProcess, pool: Executor, workers: int) -> None:
    assert study.budget
    jobs = [pool.submit(work, study, table) for _ in range(workers)]
    while wait(jobs, timeout=0.02).not_done and sum(study.counts().values()) < study.budget / 2:
        pass
    server.kill()
    server.start()
    acknowledged = sorted((trial for job in jobs for trial in job.result()), key=lambda trial: trial.id)
    if acknowledged != study.trials():
        raise SystemExit(f"{study} does not hold exactly what its workers were told it holds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, help="a CSV file in UTF-8, with a row for each setting")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--maximize", metavar="COLUMN")
    goal.add_argument("--minimize", metavar="COLUMN")
    parser.add_argument(
        "--ignore", metavar="COLUMN", nargs="+", default=[], help="columns that are not inputs"
    )
    parser.add_argument("--budget", type=int, default=40, help="experiments in a study (40)")
    parser.add_argument("--workers", type=int, default=4, help="processes (4)")
    parser.add_argument("--seeds", type=int, default=1, help="studies to run (1)")
    options = parser.parse_args()
    outcome = options.maximize or options.minimize
    try:
        table = read_table(options.table, outcome, options.ignore)
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read {options.table}: {error}") from None
    print(f"{len(table.results):,} settings of {', '.join(table.inputs)}")

    bests = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder, "tables.db")) as server,
        ProcessPoolExecutor(options.workers) as pool,
    ):
        for seed in range(options.seeds):
            study = asktell.Client(server.url).create_study(
                f"seed {seed}",
                table.parameters(),
                maximize=options.maximize,
                minimize=options.minimize,
                budget=options.budget,
                seed=seed,
            )
            run(study, table, server, pool, options.workers)
            for best in study.best().observed:
                bests.append(best.values[outcome])
                print(f"seed {seed}: {outcome} {bests[-1]:.6g} at {best.params}", flush=True)
    if not bests:
        raise SystemExit("none of the settings tried is in the table; does it need --ignore?")
    print(f"Mean best {outcome} in {len(bests)} of {options.seeds} studies: {statistics.fmean(bests):.6g}")


if __name__ == "__main__":
    main()
