"""Times asks under each feature of a lab campaign, and sheets of two sizes, through the client."""

import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import asktell
from asktell import Constraint, Float
from problems import Params, levy
from score import print_table

NAMES = [f"x{index}" for index in range(6)]
BOX = dict.fromkeys(NAMES, Float(0, 1))
ROUNDS = 12


def _cases() -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    rows = np.random.default_rng(0).random((200_000, len(NAMES))).round(4).tolist()
    mixture = {"constraints": [Constraint.mixture(*NAMES)]}
    return {
        "An ordinary ask": (BOX, {}),
        "200,000 candidates": (BOX, {"candidates": [dict(zip(NAMES, row, strict=True)) for row in rows]}),
        "A mixture": (BOX, mixture),
        "A mixture in steps of 0.01": (dict.fromkeys(NAMES, Float(0, 1, step=0.01)), mixture),
        "Constraints that leave 0.01%": (
            BOX,
            {"constraints": [Constraint(dict.fromkeys(NAMES, 1), max=0.645)]},
        ),
        "A limit": (BOX, {"limits": [asktell.Limit("a", max=0.5)]}),
        "Two objectives": (BOX, {"minimize": ["loss", "a"]}),
        "Four objectives": (BOX, {"minimize": ["loss", "a", "b", "c"]}),
    }


def _results(params: Params) -> dict[str, float]:
    x = np.array([*params.values()])
    others = {
        name: float(np.square(x - place).sum())
        for name, place in zip("abc", np.eye(6) / 2 + 0.2, strict=False)
    }
    return {"loss": levy(10 * x - 1), **others}


def _seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def _round(study: asktell.Study, count: int = 1) -> None:
    for trial in study.ask(count):
        study.tell(trial, _results(trial.params))


def _print_asks() -> None:
    """At 100 results. The studies take turns, so that they share the machine's noise."""
    client, studies = asktell.Client(), {}
    for label, (parameters, terms) in _cases().items():
        studies[label] = client.create_study(
            uuid.uuid4().hex, parameters, **{"minimize": "loss"} | terms, seed=0
        )
        for count in (40, *[10] * 6):
            _round(studies[label], count)
    times = np.mean([[_seconds(_round, study) for study in studies.values()] for _ in range(ROUNDS)], axis=0)
    rows = [
        [label, f"{1e3 * each:.0f}", f"{each / times[0]:.1f}"]
        for label, each in zip(studies, times, strict=True)
    ]
    print_table(["One ask with its tell", "ms", "Ordinary asks"], rows)


def _print_sheets() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            path, times = Path(folder, "sheet.csv"), []
            table = np.random.default_rng(count).random((count, len(NAMES) + 1))
            np.savetxt(path, table, "%.6f", ",", header=",".join([*NAMES, "loss"]), comments="")
            for attempt in range(3):
                study = asktell.Client().create_study(uuid.uuid4().hex, BOX, minimize="loss")
                first, again = (_seconds(study.import_sheet, path) for _ in range(2))
                times.append([first, again, _seconds(study.export, Path(folder, f"{count}-{attempt}.csv"))])
                study.delete()
            rows.append([f"{count:,}", *(f"{seconds:.2f}" for seconds in np.median(times, axis=0))])
    print_table(["Rows", "Import, s", "The same again", "Export"], rows)


def print_lab_speed() -> None:
    _print_asks()
    _print_sheets()
