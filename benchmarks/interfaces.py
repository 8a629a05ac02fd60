"""Times every route, client call, command, page and method, at several sizes. See docs/benchmarks.md."""

import argparse
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from playwright.sync_api import Browser

import asktell
from asktell import cli
from asktell_server.commands import commands
from asktell_server.process import ServerProcess
from calls import CLIENT, COMMANDS, PAGES, ROUTES, Site, move_on
from named import BATCH_RULES, ONE_AT_A_TIME
from score import print_table
from speed import megabytes
from timing import chromium, milliseconds

CALLS = {"routes": ROUTES, "client": CLIENT, "commands": COMMANDS, "pages": PAGES}
SIZES = 200, 2_000, 20_000
SHAPES = {  # results, parameters, batch
    "Usual": (100, 6, 1),
    "1,000 results": (1000, 6, 1),
    "60 parameters": (100, 60, 1),
    "A batch of 10": (100, 6, 10),
    "A batch of 100": (100, 6, 100),
}


def check_that_none_is_left_out(http: httpx.Client) -> None:
    routes = {
        f"{method.upper()} {path if path.count('/') < 3 else path.rpartition('/')[2]}"
        for path, methods in http.get("/openapi.json").json()["paths"].items()
        for method in methods
    }
    calls = {name for kind in (asktell.Client, asktell.Study) for name in vars(kind) if name[0] != "_"}
    offered = routes | calls - {"url", "close", "retrying_for"}  # these send no request
    timed = {label.partition(",")[0] for label in [*ROUTES, *CLIENT]}
    named = {*cli.COMMANDS, *(each.callback.__name__ for each in commands.registered_commands)}
    if missing := offered - timed | named - {label.partition(",")[0] for label in COMMANDS}:
        raise SystemExit(f"calls.py lacks {sorted(missing)}")


def print_calls(kind: str, browser: Browser, repeats: int) -> None:
    """Medians. Each size has its own server, and they take turns, so that they share the machine's noise."""
    with ExitStack() as stack:
        folder, sites, rows = Path(stack.enter_context(tempfile.TemporaryDirectory())), [], []
        for size in SIZES:
            server = stack.enter_context(ServerProcess(folder / f"{size}.db"))
            sites.append(Site(server, folder, stack.enter_context(browser.new_page()), size))
        check_that_none_is_left_out(sites[0].http)
        for label, prepare in CALLS[kind].items():
            times = np.median([[once(prepare, site) for site in sites] for _ in range(repeats)], axis=0)
            rows.append([label, *(f"{ms:,.0f}" for ms in times)])
        rows.append(["The server and its children, MB", *(f"{megabytes(s.server):,.0f}" for s in sites)])
    print_table([f"{kind.capitalize()}, ms", *(f"{size:,}" for size in SIZES)], rows)


def once(prepare: Any, site: Site) -> float:
    move_on(site)
    return milliseconds(prepare(site))


def ripples(params: dict[str, float]) -> float:
    x = np.array(list(params.values()))
    return float(np.sum(np.sin(5 * x + np.roll(x, 1)) / np.arange(1, len(x) + 1)))


def time_method(http: httpx.Client, method: Any, shape: tuple[int, int, int], repeats: int) -> float:
    results, width, batch = shape
    names, path = [f"x{n}" for n in range(width)], f"/studies/{(name := uuid.uuid4().hex)}"

    def post(url: str, **body: Any) -> Any:
        return http.post(url, json=body).raise_for_status().json()

    def one_round(count: int) -> None:
        trials = post(f"{path}/ask", count=count)["trials"]
        post(f"{path}/tell", results=[{"trial": t["id"], "value": ripples(t["params"])} for t in trials])

    parameters = [{"name": each, "type": "float", "low": 0, "high": 1} for each in names]
    objectives = [{"name": "y", "goal": "minimize"}]
    post("/studies", name=name, parameters=parameters, objectives=objectives, method=method, seed=0)
    points = np.random.default_rng(results).random((results, width)).tolist()
    settings = [dict(zip(names, point, strict=True)) for point in points]
    post(f"{path}/tell", results=[{"params": each, "value": ripples(each)} for each in settings])
    one_round(1)
    return np.median([milliseconds(one_round, batch) for _ in range(repeats if batch < results else 1)])


def print_methods(repeats: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder, "methods.db")) as server,
        httpx.Client(base_url=server.url, timeout=None, trust_env=False) as http,
    ):
        rows = [
            [label, *(f"{time_method(http, method, shape, repeats):,.0f}" for shape in SHAPES.values())]
            for label, method in (ONE_AT_A_TIME | BATCH_RULES).items()
        ]
    print_table(["An ask with its tells, ms", *SHAPES], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*CALLS, "methods"], default=[*CALLS, "methods"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with chromium() as browser:
        for kind in options.only:
            if kind == "methods":
                print_methods(options.repeats)
            else:
                print_calls(kind, browser, options.repeats)


if __name__ == "__main__":
    main()
