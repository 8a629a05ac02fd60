"""Times asks and tells over HTTP, with durable commits, beside Optuna's GP in process and in memory."""

import time

import numpy as np
import psutil

from asktell_server.process import ServerProcess
from rounds import Timed, in_turns


def megabytes(server: ServerProcess) -> float:
    parent = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True))) / 2**20


def print_speed(server: ServerProcess) -> None:
    for results in (30, 100, 300, 1000):
        ours, theirs = in_turns([Timed(name, results) for name in ("asktell", "optuna_gp")], 12)
        print(
            f"{results} results: {ours:.0f} ms, Optuna GP {theirs:.0f} ms: {theirs / ours:.1f} times",
            flush=True,
        )

    growing = Timed("asktell", 1000)
    times = [growing.round() for _ in range(300)]
    mean, slowest = np.mean(times), max(times)
    print(f"1,000 to 1,300: {mean:.0f} ms, {theirs / mean:.1f} times; slowest {slowest:.0f} ms")

    small, large = Timed("asktell", 1000), Timed("asktell", 10_000)
    thousand, ten_thousand = in_turns([small, large], 30)
    memory = megabytes(server)
    print(
        f"10,000 results: {ten_thousand:.0f} ms, {ten_thousand / thousand:.1f} times 1,000; {memory:.0f} MB"
    )
    print(f"  its best goes from {min(large.values[:10_000]):.3g} to {min(large.values):.3g} in 31 asks")

    narrow, broad = Timed("asktell", 100), Timed("asktell", 100, dims=100)
    eight, hundred = in_turns([narrow, broad], 24)
    print(f"100 parameters: {hundred:.0f} ms, {hundred / eight:.1f} times 8")
    plate = Timed("asktell", 100).optimizer
    start = time.perf_counter()
    plate.ask(96)
    batch = 1e3 * (time.perf_counter() - start)
    print(f"A batch of 96: {batch:.0f} ms, {batch / eight:.1f} single rounds")

    for label, study in (("100", narrow), ("1,000", small), ("10,000", large)):
        server.kill()
        server.start()
        study.optimizer.http.get("/health")
        print(f"First round after a restart, about {label} results: {study.round():.0f} ms")
