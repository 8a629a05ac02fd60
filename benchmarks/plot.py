"""Draws regret against evaluations, a panel for each problem."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from families import Family
from score import US, Runs, typical

COLUMNS = 4
COLOURS = {
    US: "#d55e00",
    "optuna_gp": "#0072b2",
    "ax": "#009e73",
    "baybe": "#e69f00",
    "optuna_tpe": "#cc79a7",
    "random": "#999999",
}


def plot(runs: Runs, family: Family, path: Path) -> None:
    rows = math.ceil((len(family) + 1) / COLUMNS)
    figure = Figure(figsize=(3 * COLUMNS, 2.3 * rows), layout="constrained")
    for number, name in enumerate(family, 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=name, yscale="log")
        axes.yaxis.set_minor_formatter(NullFormatter())
        for optimizer, colour in COLOURS.items():
            if some := runs[optimizer][name]:
                curve, width = np.exp(typical(some)), 2.2 if optimizer == US else 1.2
                axes.plot(range(1, len(curve) + 1), curve, color=colour, linewidth=width, label=optimizer)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="lower right", bbox_to_anchor=(0.95, 0.06), frameon=False
    )
    figure.supxlabel("Evaluations")
    figure.supylabel("Best regret so far, geometric mean")
    figure.savefig(path, dpi=80)
