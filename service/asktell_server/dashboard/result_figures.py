"""The figures of what was measured."""

from asktell_server.dashboard.axes import Axis, Json, NumberAxis, parameter_axis, text
from asktell_server.dashboard.numbers import amount, exactly
from asktell_server.dashboard.plotting import dots, figure, is_minimized, rule, tip, trace
from asktell_server.spec.fields import is_number
from asktell_server.spec.insights import LearningCurves, Point, Progress
from asktell_server.spec.replies import Study

PARALLEL_PARAMETERS = 10
BEST = {"color": "--accent", "size": 9, "opacity": 1}


def _outcome_axis(study: Study, outcome: str, points: list[Point]) -> tuple[NumberAxis, list[float]]:
    """With its target and its limits."""
    marks = [each.target for each in study.objectives if each.name == outcome]
    marks += [end for each in study.limits if each.name == outcome for end in (each.min, each.max)]
    levels = [mark for mark in marks if mark is not None]
    values = [point.values[outcome] for point in points if outcome in point.values]
    return NumberAxis.around(outcome, values, levels, is_minimized(study, outcome)), levels


def _rules(side: str, axis: NumberAxis, levels: list[float]) -> list[Json]:
    return [shape for level in levels if axis.place(level) == level for shape in rule(side, level)]


def _symbols(points: list[Point], outcome: str, y: NumberAxis) -> list[str]:
    return [y.symbol(point.values[outcome]) + ("" if point.feasible else "-open") for point in points]


def over_time(study: Study, progress: Progress, outcome: str) -> Json:
    points = [point for point in progress.sample if outcome in point.values]
    axis, levels = _outcome_axis(study, outcome, points)
    xs, ys = [point.number for point in points], [axis.place(point.values[outcome]) for point in points]
    traces = [dots(study, points, xs, ys, symbol=_symbols(points, outcome, axis))]
    if records := progress.records.get(outcome):
        xs, ys = [each.number for each in records], [axis.course(each.value) for each in records]
        line = {"color": "--accent", "width": 2.5, "shape": "hv"}
        traces.append(trace("lines", [*xs, progress.results], [*ys, ys[-1]], line=line))
    across = {"title": {"text": "result"}, "tickformat": ",d"} | (
        {"dtick": 1} if progress.results < 10 else {}
    )
    return figure(traces, across, axis.layout, shapes=_rules("y", axis, levels))


def tradeoff(study: Study, progress: Progress, first: str, second: str) -> Json:
    others, front = (
        [p for p in some if {first, second} <= p.values.keys()] for some in (progress.sample, progress.front)
    )
    (x, x_levels), (y, y_levels) = (_outcome_axis(study, name, others + front) for name in (first, second))
    traces = [
        dots(
            study,
            some,
            (x.place(p.values[first]) for p in some),
            (y.place(p.values[second]) for p in some),
            **style,
        )
        for some, style in ((others, {"symbol": _symbols(others, second, y)}), (front, BEST))
    ]
    return figure(traces, x.layout, y.layout, shapes=_rules("x", x, x_levels) + _rules("y", y, y_levels))


def learning(study: Study, found: LearningCurves) -> Json:
    assert study.fidelity
    outcome, values = study.outcomes[0], (value for curve in found.curves for value in curve.values)
    y = NumberAxis.around(outcome, values, minimized=is_minimized(study, outcome))
    traces = []
    for rank, curve in sorted(
        enumerate(found.curves), key=lambda each: (each[1].state == "pending", -each[0])
    ):
        colour = "--warn" if curve.state == "pending" else "--dot" if rank else "--accent"
        tips = [
            f"<b>Trial {curve.trial}</b> ({curve.state})<br>{amount(value)} at {amount(fidelity)}"
            for fidelity, value in zip(curve.fidelities, curve.values, strict=True)
        ]
        style = {
            "line": {"color": colour, "width": 1.2 if rank else 2.5},
            "marker": {"color": colour, "size": [0] * (len(tips) - 1) + [6]},
            "opacity": 0.6 if colour == "--dot" else 1,
            "customdata": [curve.trial] * len(tips),
        }
        traces.append(trace("lines+markers", curve.fidelities, map(y.course, curve.values), tips, **style))
    return figure(traces, {"title": {"text": text(study.fidelity.name)}, "rangemode": "tozero"}, y.layout)


def parallel(study: Study, progress: Progress) -> Json:
    """Of plain lines, since Plotly's own needs WebGL."""
    points = progress.sample + progress.front
    axes: dict[str, Axis] = {
        each.name: parameter_axis(each.name, each, (point.params.get(each.name) for point in points))
        for each in study.parameters[:PARALLEL_PARAMETERS]
    }
    axes |= {name: _outcome_axis(study, name, points)[0] for name in study.outcomes}

    def lines(some: list[Point], width: float, colour: str, opacity: float) -> Json:
        """A line passes over an axis on which it has no value, or it would never reach its result."""
        xs, ys = list[int | None](), list[float | None]()
        for values in (point.params | point.values for point in some):
            heights = enumerate(axis.share(values.get(name)) for name, axis in axes.items())
            known = {place: height for place, height in heights if height is not None}
            xs += [*known, None]
            ys += [*known.values(), None]
        return trace("lines", xs, ys, line={"color": colour, "width": width}, opacity=opacity)

    good, last = _best_tenth(study, progress.sample), [*axes][-1]
    ends = [axes[last].share((point.params | point.values).get(last)) for point in good + progress.front]
    traces = [
        lines(progress.sample, 1, "--dot", 0.6 if len(points) < 30 else 0.25),
        lines(good, 1.2, "--accent", 0.45),
        lines(progress.front, 3 if len(progress.front) == 1 else 1.2, "--accent", 1),
        trace(
            "markers",
            [len(axes) - 1] * len(ends),
            ends,
            [tip(study, p) for p in good + progress.front],
            opacity=0,
        ),
    ]
    labels = [
        {
            "x": place,
            "y": axis.share(tick),
            "text": text(_tick(tick), 14),
            "showarrow": False,
            "bgcolor": "--veil",
        }
        for place, axis in enumerate(axes.values())
        for tick in axis.ticks[:: len(axis.ticks) // 9 + 1]
    ]
    across = {
        "tickvals": list(range(len(axes))),
        "ticktext": [text(name, max(120 // len(axes), 12)) for name in axes],
        "range": [-0.35, len(axes) - 0.65],
        "gridcolor": "--muted",
        "fixedrange": True,
    }
    return figure(
        traces, across, {"visible": False, "range": [-0.06, 1.06], "fixedrange": True}, annotations=labels
    )


def _tick(value: bool | float | str) -> str:
    return amount(float(value)) if is_number(value) else exactly(value)


def _best_tenth(study: Study, points: list[Point]) -> list[Point]:
    """Several objectives have their front instead."""
    if len(study.objectives) != 1:
        return []
    [goal], feasible = study.objectives, [point for point in points if point.feasible]

    def shortfall(point: Point) -> float:
        value = point.values[goal.name]
        return goal.sign * value if goal.target is None else abs(value - goal.target)

    return sorted(feasible, key=shortfall)[: len(feasible) // 10]
