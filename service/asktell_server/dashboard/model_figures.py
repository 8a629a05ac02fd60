"""The figures of what the model believes."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from asktell_server.dashboard.axes import Json, NumberAxis, WordAxis, parameter_axis, text
from asktell_server.dashboard.numbers import amount, estimate, setting
from asktell_server.dashboard.plotting import FEW, dots, figure, is_minimized, rule, trace
from asktell_server.spec.fields import Params
from asktell_server.spec.insights import Contour, Diagnostics, Slice, Slices
from asktell_server.spec.replies import Interval, Study

Places = Sequence[float | None]
Predictions = Sequence[Interval | None]

STRIP = 0.15  # of a slice's height, for the acquisition
FEW_LEVELS = 4  # up to which a line between them would suggest too much
BESIDE = 0.18  # how far from a category's prediction its results stand
COLOURS = ["#1f2a5c", "#2a6f9b", "#3bb0a4", "#b5e3a1", "#fdf6b8"]  # from bad to good
OUTLINE = {"color": "#111", "width": 0.8}


def _expected(interval: Interval | None) -> str:
    return "{} (95%: {} to {})".format(*estimate(interval)) if interval else ""


def slices(study: Study, found: Slices) -> list[Json]:
    """They share one scale, so that their slopes compare."""
    intervals = [interval for each in found.slices for interval in each.predictions if interval]
    measured = [point.values[found.outcome] for point in found.sample if found.outcome in point.values]
    ends = [end for interval in intervals for end in (interval.low, interval.high)]
    y = NumberAxis.around("", measured or ends, ends, is_minimized(study, found.outcome))
    return [_slice(study, found, each, y) for each in found.slices]


def _slice(study: Study, found: Slices, line: Slice, y: NumberAxis) -> Json:
    name, parameter = line.parameter, study.parameter_by_name[line.parameter]
    points = [
        point.model_copy(update={"params": {name: point.params[name]}})
        for point in found.sample
        if name in point.params and found.outcome in point.values
    ]
    told, measured = [p.params[name] for p in points], [p.values[found.outcome] for p in points]
    suggested = (found.suggestion or {}).get(name)
    x = parameter_axis("", parameter, [*line.values, *told, suggested])
    places, in_words = [x.place(value) for value in line.values], isinstance(x, WordAxis)
    labels = [text(setting(value, parameter)) for value in line.values]
    tips = [f"{label}: {_expected(each)}" for label, each in zip(labels, line.predictions, strict=True)]

    if in_words or len(places) <= FEW_LEVELS:
        belief = [_whiskers(places, line.predictions, y, tips, marker={"color": "--accent", "size": 10})]
        worth = trace("", places, line.acquisition, type="bar", marker={"color": "--warn-soft"})
    else:
        means = [each and y.course(each.mean) for each in line.predictions]
        belief = [
            _band(places, line.predictions, y),
            trace("lines", places, means, tips, line={"color": "--accent"}),
        ]
        heights = [share or 0 for share in line.acquisition]
        worth = trace("none", places, heights, fill="tozeroy", fillcolor="--warn-soft")
    xs = [(x.place(value) or 0) + BESIDE * (in_words and bool(places)) for value in told]
    results = dots(study, points, xs, map(y.place, measured), symbol=[*map(y.symbol, measured)])
    return figure(
        [results, *belief, worth | {"yaxis": "y2"}],
        x.layout | {"anchor": "y2"},
        y.layout | {"domain": [STRIP + 0.02 if places else 0, 1]},
        yaxis2={"domain": [0, STRIP], "range": [0, 1], "visible": False, "fixedrange": True},
        shapes=rule("x", x.place(suggested)),
        bargap=0.6,
    )


def _band(places: Places, predictions: Predictions, y: NumberAxis) -> Json:
    """An outline for each stretch that can be run."""
    outline = list[tuple[float | None, float | None]]()
    for _, stretch in groupby(zip(places, predictions, strict=True), key=lambda pair: pair[1] is None):
        known = [(place, interval) for place, interval in stretch if interval]
        outline += [(place, y.course(interval.high)) for place, interval in known]
        outline += [(place, y.course(interval.low)) for place, interval in reversed(known)] + [(None, None)]
    xs, ys = zip(*outline, strict=True)
    return trace("none", xs, ys, fill="toself", fillcolor="--accent-soft")


def _whiskers(places: Places, predictions: Predictions, y: NumberAxis, tips: list[str], **style: Any) -> Json:
    means = [y.place(each and each.mean) for each in predictions]
    pairs = [(each, mean or 0) for each, mean in zip(predictions, means, strict=True)]
    bars = {
        "array": [each and max(y.course(each.high) - mean, 0) for each, mean in pairs],
        "arrayminus": [each and max(mean - y.course(each.low), 0) for each, mean in pairs],
        "color": "--accent-soft",
        "thickness": 12 if len(means) <= 6 else 3 if len(means) <= FEW else 1,
        "width": 0,
    }
    style["marker"]["symbol"] = [y.symbol(each.mean) if each else "circle" for each in predictions]
    return trace("markers", places, means, tips, error_y=bars, **style)


def contour(study: Study, found: Contour) -> Json:
    points = [point for point in found.sample if len(point.params) == 2]
    settings = [*(point.params for point in points), found.through, found.suggestion or {}]
    x, y = (
        parameter_axis(name, study.parameter_by_name[name], [*values, *(each.get(name) for each in settings)])
        for name, values in ((found.x, found.x_values), (found.y, found.y_values))
    )
    surface = _surface(study, found) | {
        "x": [*map(x.place, found.x_values)],
        "y": [*map(y.place, found.y_values)],
    }
    if WordAxis in (type(x), type(y)) or min(len(found.x_values), len(found.y_values)) < 2:
        surface["type"] = "heatmap"

    def places(settings: list[Params]) -> tuple[Places, Places]:
        return [x.place(each.get(found.x)) for each in settings], [
            y.place(each.get(found.y)) for each in settings
        ]

    results = dots(study, points, *places(settings[:-2]), color="#fff", line=OUTLINE)
    marks = {
        "symbol": ["star", "x"],
        "size": [20, 13],
        "color": ["#fff", "#f28c1e"],
        "opacity": 1,
        "line": OUTLINE,
    }
    plain = {"showgrid": False, "ticks": ""}
    traces = [surface, results, trace("markers", *places(settings[-2:]), marker=marks)]
    return figure(traces, x.layout | plain, y.layout | plain)


def _surface(study: Study, found: Contour) -> Json:
    title = {"text": text(found.outcome), "side": "right"}
    return {
        "type": "contour",
        "z": [[cell and cell.mean for cell in row] for row in found.predictions],
        "hovertext": [[_expected(cell) for cell in row] for row in found.predictions],
        "hoverinfo": "text",
        "hoverongaps": False,
        "ncontours": 16,
        "line": {"width": 0},
        "colorscale": [[step / (len(COLOURS) - 1), colour] for step, colour in enumerate(COLOURS)],
        "reversescale": is_minimized(study, found.outcome),
        "colorbar": {"title": title, "thickness": 12, "outlinewidth": 0, "exponentformat": "power"},
    }


def left_out(found: Diagnostics) -> Json:
    values = [value for check in found.checks for value in (check.measured, check.predicted.mean)]
    x, y = (NumberAxis.around(title, values) for title in ("measured", "predicted from the others"))
    traces = [trace("lines", x.ticks, y.ticks, line={"color": "--muted", "dash": "dot", "width": 1})]
    for suspect, colour, size in (
        (False, "--accent", 7 if len(found.checks) <= FEW else 4),
        (True, "--bad", 9),
    ):
        checks = [check for check in found.checks if check.suspect == suspect]
        tips = [
            f"<b>Trial {each.trial}</b><br>measured {amount(each.measured)}<br>"
            f"predicted {_expected(each.predicted)}"
            for each in checks
        ]
        places, predictions = [x.place(each.measured) for each in checks], [each.predicted for each in checks]
        style = {"marker": {"color": colour, "size": size}, "customdata": [each.trial for each in checks]}
        traces.append(_whiskers(places, predictions, y, tips, **style))
    return figure(traces, x.layout, y.layout)
