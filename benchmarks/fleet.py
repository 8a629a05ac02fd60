"""Sixteen worker processes share a study, in asktell and in Optuna, on the same database server.

python benchmarks/fleet.py postgresql://user:password@host/scratch
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before numpy and torch load

import argparse
import multiprocessing
import time
import uuid
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx
import numpy as np
import optuna
import psutil
import psycopg
from sqlalchemy import make_url

import asktell
from asktell_server.process import ServerProcess
from problems import levy

WORKERS = 16
NAMES = [f"x{i}" for i in range(8)]
TRIALS = {"gp": 20, "random": 120}  # for each worker
METHODS = {"gp": None, "random": {"design": "random", "surrogate": "none"}}
SAMPLERS = {"gp": optuna.samplers.GPSampler, "random": optuna.samplers.RandomSampler}

fork = multiprocessing.get_context("fork")


def objective(**params: float) -> float:
    return levy(20 * np.array([params[name] for name in NAMES]) - 8)


def our_study(url: str, method: str, name: str | None = None) -> asktell.Study:
    space = dict.fromkeys(NAMES, asktell.Float(0, 1))
    return asktell.Client(url).create_study(
        name or uuid.uuid4().hex, space, minimize="loss", method=METHODS[method]
    )


def ours(url: str, method: str, name: str) -> Callable[[int], Any]:
    study = our_study(url, method, name)
    return lambda trials: study.optimize(objective, trials=trials, progress=False)


def theirs(url: str, method: str, name: str) -> Callable[[int], Any]:
    storage = optuna.storages.RDBStorage(url, engine_kwargs={"pool_size": 1})
    study = optuna.create_study(
        study_name=name, storage=storage, sampler=SAMPLERS[method](), load_if_exists=True
    )
    return partial(
        study.optimize, lambda trial: objective(**{n: trial.suggest_float(n, 0, 1) for n in NAMES})
    )


def trials_per_second(join: Callable[[str], Callable[[int], Any]], trials: int) -> float:
    """Each worker warms up on another study, and the clock runs from when all are ready."""

    def work() -> None:
        join(f"{name}-warm-up")(2)
        run = join(name)
        barrier.wait()
        run(trials)
        barrier.wait()

    name, barrier = uuid.uuid4().hex, fork.Barrier(WORKERS + 1, timeout=900)
    workers = [fork.Process(target=work) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    barrier.wait()
    began = time.perf_counter()
    barrier.wait()
    seconds = time.perf_counter() - began
    for worker in workers:
        worker.join()
    return WORKERS * trials / seconds


def tell_percentile(study: asktell.Study) -> float:
    """The 99th, in milliseconds."""
    times = []
    for trial in study.ask(1000):
        began = time.perf_counter()
        study.tell(trial, objective(**trial.params))
        times.append(time.perf_counter() - began)
        time.sleep(0.005)
    return 1e3 * np.percentile(times, 99)


def print_tells_during_fits(url: str) -> None:
    large = our_study(url, "gp")
    settings = [dict(zip(NAMES, x, strict=True)) for x in np.random.default_rng(0).random((5000, len(NAMES)))]
    results = [{"params": params, "value": objective(**params)} for params in settings]
    httpx.post(
        f"{url}/studies/{large.name}/tell", json={"results": results}, timeout=60, trust_env=False
    ).raise_for_status()
    idle = tell_percentile(our_study(url, "random"))
    fitting = fork.Process(target=large.optimize, args=[objective], kwargs={"progress": False})
    fitting.start()
    other, same = tell_percentile(our_study(url, "random")), tell_percentile(large)
    fitting.terminate()
    fitting.join()
    print(f"99th percentile of tell: {idle:.1f} ms idle. While a study of 5,000 results is fitting,")
    print(
        f"  {same:.1f} ms to it ({same / idle:.1f} times) and {other:.1f} ms to another ({other / idle:.1f})"
    )


def print_cost(server: ServerProcess) -> None:
    """Of one worker alone, whose requests share no commit."""

    def seconds(processes: list[psutil.Process]) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    study, parent = our_study(server.url, "random"), psutil.Process(server.process.pid)
    ours = [parent, *parent.children(recursive=True)]
    databases = [each for each in psutil.process_iter(["name"]) if each.info["name"] == "postgres"]
    before = np.array([time.perf_counter(), seconds(ours), seconds(databases)])
    study.optimize(objective, trials=1000, progress=False)  # so that seconds in all are milliseconds for each
    wall, serving, storing = np.array([time.perf_counter(), seconds(ours), seconds(databases)]) - before
    print(f"One worker's trial with random search takes {wall:.1f} ms. Of processor time, it takes")
    print(f"  {serving:.1f} ms in the server and {storing:.1f} ms in PostgreSQL, if that runs here")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database", help="the URL of a PostgreSQL database that may be filled with rubbish")
    database = parser.parse_args().database
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with psycopg.connect(database) as connection:  # its tables have the same names as ours
        connection.execute("CREATE SCHEMA IF NOT EXISTS optuna")
    peer = make_url(database).set(drivername="postgresql+psycopg", query={"options": "-csearch_path=optuna"})
    peer_url = peer.render_as_string(hide_password=False)
    optuna.storages.RDBStorage(peer_url).engine.dispose()  # workers would race to build its tables
    with ServerProcess(database) as server:
        print_cost(server)
        for method, trials in TRIALS.items():
            we = trials_per_second(partial(ours, server.url, method), trials)
            they = trials_per_second(partial(theirs, peer_url, method), trials)
            print(f"{method}: {we:.1f} trials a second, Optuna {they:.1f}: {we / they:.1f} times", flush=True)
        print_tells_during_fits(server.url)


if __name__ == "__main__":
    main()
