"""What the timings of pages and interfaces share: studies of a given size, a clock and a browser."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

import asktell
from problems import Params

SOLVENTS = ["water", "ethanol", "DMSO", "toluene", "acetone"]
SPACE = {
    "heat": asktell.Float(20, 120, step=0.5),
    "minutes": asktell.Float(1, 90),
    "rate": asktell.Float(1e-4, 1, log=True),
    "pH": asktell.Float(2, 12),
    "layers": asktell.Int(1, 12),
    "nozzle": asktell.Ordinal([0.2, 0.4, 0.8]),
    "solvent": SOLVENTS,
}


def any_setting(rng: np.random.Generator) -> Params:
    return {
        "heat": int(rng.integers(40, 241)) / 2,
        "minutes": rng.uniform(1, 90),
        "rate": 10 ** rng.uniform(-4, 0),
        "pH": rng.uniform(2, 12),
        "layers": int(rng.integers(1, 13)),
        "nozzle": float(rng.choice([0.2, 0.4, 0.8])),
        "solvent": str(rng.choice(SOLVENTS)),
    }


def defects(heat: float, minutes: float, rate: float, layers: int, solvent: str, **_: Any) -> float:
    cure = np.log(minutes) + (heat - 80) / 25 - 3
    return float(cure**2 + np.sin(layers / 2) + abs(np.log10(rate) + 2.5) + len(solvent) / 4)


def study_of(client: asktell.Client, results: int, **terms: Any) -> asktell.Study:
    study = client.create_study(uuid.uuid4().hex, SPACE, minimize="defects", seed=0, **terms)
    rng = np.random.default_rng(results)
    settings = [any_setting(rng) for _ in range(results)]
    told = [{"params": each, "value": defects(**each) + rng.normal(0, 0.1)} for each in settings]
    url = f"{client.url}/studies/{study.name}/tell"
    httpx.post(url, json={"results": told}, timeout=300, trust_env=False).raise_for_status()
    return study


def one_round(study: asktell.Study) -> Params:
    trial = study.ask()
    study.tell(trial, defects(**trial.params))
    return trial.params


def milliseconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return 1e3 * (time.perf_counter() - start)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def open_fully(page: Page, url: str) -> None:
    """Until every panel is there and every figure is drawn."""
    page.goto(url)
    page.evaluate(
        """async () => {
            while (document.querySelector(".panel") && !document.querySelector("#connection.live"))
                await new Promise(requestAnimationFrame);
        }"""
    )
