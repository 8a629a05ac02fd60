"""What the figures share. A figure is Plotly's JSON, with colours named as in the style sheet."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from asktell_server.dashboard.axes import Json, text
from asktell_server.dashboard.numbers import amount, setting
from asktell_server.spec.insights import Point
from asktell_server.spec.replies import Study

FEW = 60  # points, up to which they are drawn large
LISTED = 8  # parameters in a tooltip
AXIS = {"gridcolor": "--grid", "zeroline": False, "automargin": True, "exponentformat": "power"}
LAYOUT = {
    "margin": {"l": 44, "r": 10, "t": 10, "b": 24},
    "font": {"color": "--muted", "size": 12, "family": "system-ui, sans-serif"},
    "hoverlabel": {"bgcolor": "--card", "bordercolor": "--line", "font": {"color": "--ink"}, "align": "left"},
    "modebar": {"bgcolor": "--veil", "color": "--muted", "activecolor": "--accent"},
    "paper_bgcolor": "--card",
    "plot_bgcolor": "--card",
    "showlegend": False,
}


def is_minimized(study: Study, outcome: str) -> bool:
    return any(each.name == outcome and each.goal == "minimize" for each in study.objectives)


def figure(traces: Iterable[Json], x: Json, y: Json, **layout: Any) -> Json:
    axes = {"xaxis": AXIS | x, "yaxis": AXIS | y, "uirevision": f"{x} {y}"}  # a zoom lasts while they do
    return {"data": list(traces), "layout": LAYOUT | axes | layout}


def trace(mode: str, xs: Iterable[Any], ys: Iterable[Any], tips: Sequence[str] = (), /, **style: Any) -> Json:
    hover = {"hoverinfo": "text", "hovertext": tips} if tips else {"hoverinfo": "skip"}
    return {"type": "scatter", "mode": mode, "x": list(xs), "y": list(ys), **hover, **style}


def dots(study: Study, points: Sequence[Point], xs: Iterable[Any], ys: Iterable[Any], **marker: Any) -> Json:
    """Results. A click on one opens its trial."""
    size, opacity = (7, 0.8) if len(points) <= FEW else (5, 0.45)
    tips, trials = [tip(study, point) for point in points], [point.trial for point in points]
    style = {"color": "--dot", "size": size, "opacity": opacity} | marker
    return trace("markers", xs, ys, tips, marker=style, customdata=trials)


def rule(side: str, place: float | None) -> list[Json]:
    """A dashed line across a figure, if it has a place."""
    across = "y" if side == "x" else "x"
    ends = {f"{side}0": place, f"{side}1": place, f"{across}0": 0, f"{across}1": 1, f"{across}ref": "paper"}
    line = {"color": "--warn", "dash": "dash", "width": 1.5}
    return [] if place is None else [{"type": "line", "line": line} | ends]


def tip(study: Study, point: Point) -> str:
    values = {name: amount(value) for name, value in point.values.items()}
    if study.fidelity and point.fidelity is not None:
        values[study.fidelity.name] = amount(point.fidelity)
    for name, value in islice(point.params.items(), LISTED):
        values[name] = setting(value, study.parameter_by_name[name])
    return "<br>".join([f"<b>Trial {point.trial}</b>", *(f"{text(k)}: {text(v)}" for k, v in values.items())])
