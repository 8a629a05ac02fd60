"""Times the pages, and checks what they say is left to gain. docs/benchmarks.md has the method."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from playwright.sync_api import Browser

import asktell
from asktell_server.spec.insights import Diagnostics
from families import FAMILIES
from optimizers import Service
from problems import Problem
from record import private_servers
from score import print_table
from timing import chromium, milliseconds, one_round, open_fully, study_of

TABS = {"Overview": "", "Experiments": "/experiments", "Model": "/model", "Trials": "/trials"}
SIZES = 200, 20_000
REPEATS = 5
VERDICTS = {"Little": (0, 0.1), "Some": (0.1, 1), "Much": (1, np.inf)}


def print_openings(client: asktell.Client, browser: Browser) -> None:
    """Medians. The two sizes take turns, so that they share the machine's noise."""
    page, rows = browser.new_page(), []
    open_fully(page, study_of(client, 30).url)
    for label, path in TABS.items():
        times = np.empty((REPEATS, len(SIZES), 2))
        for repeat, size in np.ndindex(times.shape[:2]):
            study = study_of(client, SIZES[size])
            one_round(study)
            times[repeat, size, 0] = milliseconds(open_fully, page, study.url + path)
            page.goto("about:blank")
            one_round(study)
            times[repeat, size, 1] = milliseconds(open_fully, page, study.url + path)
            page.goto("about:blank")
            study.delete()
        cells = [(f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.1f}") for a, b in np.median(times, axis=0).T]
        rows.append([label, *cells[1], *cells[0]])
    print_table(
        ["ms", "After a new result: 200", "20,000", "Ratio", "First look: 200", "20,000", "Ratio"], rows
    )


def print_asks(client: asktell.Client, browser: Browser) -> None:
    """Twin studies, of which one is watched, take turns of 100 rounds without a pause."""
    alone, watched = study_of(client, 200), study_of(client, 200)
    times, settings = {alone: [], watched: []}, {alone: [], watched: []}
    for study in [alone, watched] * 3:
        with ExitStack() as stack:
            for path in TABS.values() if study is watched else []:
                open_fully(stack.enter_context(browser.new_page()), study.url + path)
            times[study] += [
                milliseconds(lambda s: settings[s].append(one_round(s)), study) for _ in range(100)
            ]
    rows = [
        [label, *(f"{ms:.0f}" for ms in (np.mean(times[study]), *np.quantile(times[study], [0.5, 0.95])))]
        for label, study in (("No page open", alone), ("All four open", watched))
    ]
    print_table(["An ask with its tell, ms", "Mean", "Median", "95th percentile"], rows)
    print(
        f"The twins got {'the same' if settings[alone] == settings[watched] else 'DIFFERENT'} suggestions.\n"
    )


class Moment(NamedTuple):
    found: Diagnostics
    regret: float  # of the recommendation
    typical: float  # how far the median result is from the best


def moments(problem: Problem, seed: int) -> Iterator[Moment]:
    """After each third of the budget, if the page would then give an estimate."""
    service, rng, values = Service(problem, seed), np.random.default_rng(seed), []
    for step in range(1, problem.budget + 1):
        for handle, params in service.ask(1):
            truth = problem.truth(params)
            values += [] if truth is None else [problem.measure(truth, rng)]
            service.tell(handle, None if truth is None else values[-1])
        if step % (problem.budget // 3) == 0 and values and np.median(values) > min(values):
            found = Diagnostics.model_validate(service.http.get(f"{service.path}/diagnostics").json())
            if found.headroom and found.can_be_judged and found.rank_correlation >= 0.5:
                regret = problem.truth(service.best()["recommended"][0]["params"]) - problem.optimum
                yield Moment(found, regret, np.median(values) - min(values))


def print_headroom(seeds: int) -> None:
    problems = [*FAMILIES["standard"].values(), *FAMILIES["held_out"].values()]
    seen = [each for make in problems for seed in range(seeds) for each in moments(make(seed), seed)]
    rows = []
    for verdict, (low, high) in VERDICTS.items():
        some = [each for each in seen if low <= each.found.headroom.share < high]
        left = np.array([each.regret / each.typical for each in some])
        within = np.mean([each.regret <= each.found.headroom.high for each in some])
        shares = np.median(left), np.mean(left > 0.1), within
        rows.append([verdict, str(len(some)), *(f"{share:.1%}" for share in shares)])
    print_table(
        ["Verdict", "Times given", "Truly left, median", "Over a tenth was left", "Within `high`"], rows
    )
    print(f"Leave-one-out intervals cover {np.mean([each.found.coverage for each in seen]):.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["pages", "asks", "headroom"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with private_servers(1), asktell.Client() as client, chromium() as browser:
        if options.only in (None, "pages"):
            print_openings(client, browser)
        if options.only in (None, "asks"):
            print_asks(client, browser)
        if options.only in (None, "headroom"):
            print_headroom(options.seeds)


if __name__ == "__main__":
    main()
