"""Two runs from the textbooks, through a server: how much to explore, and EI on Hartmann-3."""

import argparse
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import asktell
from asktell_server.process import ServerProcess

TRAP_PEAK, HARTMANN_PEAK = 0.8177, 3.86278
ROOTS_OF_BETA = [0, 1, 2, 4, 8]
HEIGHTS = [1, 1.2, 3, 3.2]
WIDTHS = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
CENTRES = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])


def trap(x: float) -> float:
    """A broad decoy at 0.25, and a narrow peak at 0.727."""
    bumps = 0.62 * math.exp(-((x - 0.25) ** 2) / 0.02) + math.exp(-((x - 0.73) ** 2) / 0.00605)
    return bumps + 0.1 * math.sin(11 * x + 0.6) - 0.35 * x


def hartmann(x: float, y: float, z: float) -> float:
    return float(HEIGHTS @ np.exp(-(WIDTHS * ([x, y, z] - CENTRES) ** 2).sum(axis=1)))


def run(
    client: asktell.Client, name: str, f: Callable[..., float], axes: str, **options: Any
) -> asktell.Study:
    space = dict.fromkeys(axes, asktell.Float(0, 1))
    study = client.create_study(f"{name} {options['seed']}", space, maximize="f", **options)
    for _ in range(options["budget"]):
        trial = study.ask()
        study.tell(trial, f(**trial.params))
    return study


def values(study: asktell.Study) -> list[float]:
    return [trial.values["f"] for trial in study.trials()]


def exploration_valley(client: asktell.Client, starts: int) -> Figure:
    """Two random settings and ten by UCB. A timid search stays on the decoy; a bold one never settles."""
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    panels = figure.subplot_mosaic([["0", "2", "8"], ["gap"] * 3])
    gaps, studies = {}, {}
    for root in ROOTS_OF_BETA:
        method = {
            "design": {"type": "random", "size": 2},
            "surrogate": {
                "type": "gp",
                "kernel": "rbf",
                "length_scale": 0.08,
                "signal_sd": 0.5,
                "noise_sd": 0,
            },
            "acquisition": {"type": "ucb", "beta": root**2},
        }
        studies[root] = [
            run(client, f"trap {root}", trap, "x", budget=12, seed=s, method=method) for s in range(starts)
        ]
        gaps[root] = TRAP_PEAK - np.array([max(values(study)) for study in studies[root]])
        found = np.sum(gaps[root] < 0.05)
        print(
            f"sqrt(beta) {root}: {found} of {starts} starts end within 0.05; mean gap {gaps[root].mean():.3f}"
        )

    line, hardest = np.linspace(0, 1, 301), int(gaps[0].argmax())
    for root in (0, 2, 8):
        axes, study = panels[str(root)], studies[root][hardest]
        beliefs = [each["f"] for each in study.predict([{"x": x} for x in line])]
        axes.fill_between(
            line, [b.low for b in beliefs], [b.high for b in beliefs], alpha=0.2, label="95% interval"
        )
        axes.plot(line, [b.mean for b in beliefs], label="posterior mean")
        axes.plot(line, [trap(x) for x in line], "k--", linewidth=1, label="the trap")
        axes.plot([trial.params["x"] for trial in study.trials()], values(study), "o", label="results")
        axes.set(title=f"One start, √β = {root}", xlabel="x", ylim=(-0.8, 1.3))
    panels["8"].legend(loc="lower left", ncols=2, fontsize="small")
    panels["gap"].plot(ROOTS_OF_BETA, [gap.mean() for gap in gaps.values()], "o-")
    panels["gap"].set(
        title=f"The exploration valley, over {starts} starts", xlabel="√β", ylabel="Mean gap to the peak"
    )
    return figure


def hartmann_by_expected_improvement(client: asktell.Client, starts: int) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.add_subplot(
        title=f"Hartmann-3: median and quartiles of {starts} starts", xlabel="Evaluations"
    )
    for name, method in (
        ("EI", {"acquisition": "ei"}),
        ("Random search", {"design": "random", "surrogate": "none"}),
    ):
        studies = [
            run(client, name, hartmann, "xyz", budget=25, seed=s, method=method) for s in range(starts)
        ]
        bests = np.maximum.accumulate([values(study) for study in studies], axis=1)
        low, median, high = np.percentile(bests, [25, 50, 75], axis=0)
        axes.fill_between(range(1, 26), low, high, alpha=0.2)
        axes.plot(range(1, 26), median, label=name)
        print(f"{name} on Hartmann-3: median best {median[-1]:.3f} in 25 evaluations")
    axes.axhline(HARTMANN_PEAK, color="k", linestyle="--", linewidth=1, label="The maximum")
    axes.set_ylabel("Best so far")
    axes.legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=32)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for trap.png and hartmann.png")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder, "textbook.db")) as server,
        asktell.Client(server.url) as client,
    ):
        exploration_valley(client, options.starts).savefig(options.out / "trap.png", dpi=80)
        hartmann_by_expected_improvement(client, options.starts).savefig(options.out / "hartmann.png", dpi=80)


if __name__ == "__main__":
    main()
