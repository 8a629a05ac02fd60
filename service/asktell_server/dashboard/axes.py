"""Where a value lies in a figure."""

import html
import math
from collections.abc import Iterable
from typing import Any, Self

from asktell_server.dashboard.numbers import exactly
from asktell_server.spec.fields import Scalar, identity
from asktell_server.spec.parameters import CategoricalParameter, OrdinalParameter, Parameter

Json = dict[str, Any]

DECADES = 2.5  # that positive values must span to get a log axis
DECADES_MINIMIZED = 1  # since a plain axis squeezes the best of them together
ABSURD = 20  # times the spread of most values: any beyond that are drawn at the edge
LARGEST = 1e300  # leaves room for margins, which would overflow
MOST_WORDS = 24


def text(words: str, most: int = 40) -> str:
    """Plotly reads tags and entities in every label."""
    return html.escape(words if len(words) <= most else f"{words[: most - 1]}…", quote=False)


def _titled(title: str, **layout: Any) -> Json:
    return layout | {"title": {"text": text(title)}} if title else layout


def _drawable(value: float) -> float:
    return min(max(value, -LARGEST), LARGEST)


class NumberAxis:
    def __init__(self, title: str, low: float, high: float, log: bool) -> None:
        low, high = _drawable(low), _drawable(high)
        self._title, self._log, self.ticks = title, log, (low, high)
        self._low, self._high = self._stretched(low), self._stretched(high)

    @classmethod
    def around(
        cls, title: str, values: Iterable[float], also: Iterable[float] = (), minimized: bool = False
    ) -> Self:
        """For measured values. It makes some room for more, such as a band or a limit."""
        rising = sorted(map(_drawable, values)) or [0.0]
        tenth = (len(rising) + 7) // 10
        lower, upper = rising[tenth], rising[-1 - tenth]
        reach = ABSURD * (upper - lower) if upper > lower else math.inf
        log = 0 < rising[0] < upper / 10**DECADES
        if minimized:
            log |= 0 < rising[0] < max(v for v in rising if v <= upper + reach) / 10**DECADES_MINIMIZED
        sane = [value for value in rising if lower - reach <= value <= upper + reach * (1e6 if log else 1)]
        low, high = sane[0], sane[-1]
        floor, ceiling = (low / 3, high * 3) if log else (low - (high - low) / 4, high + (high - low) / 4)
        ends = [low, high, *(min(max(value, floor), ceiling) if low < high else value for value in also)]
        return cls(title, min(ends), max(ends), log)

    def _stretched(self, value: float) -> float:
        return math.log10(max(value, 5e-324)) if self._log else value

    @property
    def layout(self) -> Json:
        margin = (0.05 * self._high - 0.05 * self._low) or 0.05 * abs(self._low) or 0.5
        ends, kind = [self._low - margin, self._high + margin], "log" if self._log else "linear"
        decades = self._high - self._low if self._log else 0
        steps: Json = {"nticks": 7}
        if decades >= 2.5:
            steps = {"dtick": math.ceil(decades / 6)}
        elif decades >= 0.9:  # left alone, Plotly labels 20 and 50 as 2 and 5
            steps = {"dtick": "D2", "tickformat": "~g"}
        return _titled(self._title, type=kind, range=ends, **steps)

    def place(self, value: Any) -> float | None:
        """Of a point. One that is off the scale sits at the edge."""
        return None if value is None else float(min(max(value, self.ticks[0]), self.ticks[1]))

    def symbol(self, value: float) -> str:
        return (
            "triangle-down" if value < self.ticks[0] else "triangle-up" if value > self.ticks[1] else "circle"
        )

    def course(self, value: float) -> float:
        """Of a line, which may leave the figure."""
        low, high = self.ticks
        return min(max(value, low / 1e6 if self._log else low - 99 * (high - low)), high + 99 * (high - low))

    def share(self, value: Any) -> float | None:
        """From 0 at one end to 1 at the other."""
        if (place := self.place(value)) is None:
            return None
        half = self._high / 2 - self._low / 2
        return (self._stretched(place) / 2 - self._low / 2) / half if half else 0.5


class WordAxis:
    """Plotly would take the category 007 for a number, so it gets only their places."""

    def __init__(self, title: str, values: Iterable[Scalar]) -> None:
        distinct = {identity(value): value for value in values}
        self._title, self.ticks = title, list(distinct.values())
        self._places = {key: place for place, key in enumerate(distinct)}

    @property
    def layout(self) -> Json:
        count = len(self.ticks)
        places = range(0, count, math.ceil(count / MOST_WORDS) or 1)
        words = [text(exactly(self.ticks[place]), 14) for place in places]
        ticks = {"tickvals": [*places], "ticktext": words, "ticklabeloverflow": "allow"}
        return _titled(self._title, range=[-0.5, count - 0.5], showgrid=False, **ticks)

    def place(self, value: Scalar | None) -> float | None:
        return self._places.get(identity(value))

    def share(self, value: Scalar | None) -> float | None:
        place = self.place(value)
        return None if place is None else (place + 0.5) / len(self.ticks)


Axis = NumberAxis | WordAxis


def parameter_axis(title: str, parameter: Parameter, values: Iterable[Scalar | None]) -> Axis:
    """It has room for all these values, within the bounds or not."""
    shown = [value for value in values if value is not None]
    match parameter:
        case CategoricalParameter():
            return _words(title, parameter.values, shown)
        case OrdinalParameter() if not parameter.numeric:
            return _words(title, parameter.ranked, shown)
        case OrdinalParameter():
            bounds = parameter.values
        case _:
            bounds = [] if parameter.context and shown else [parameter.low, parameter.high]
    low, high = (end(map(float, bounds + shown)) for end in (min, max))
    return NumberAxis(title, low, high, parameter.log and low > 0)


def _words(title: str, listed: list[Scalar], shown: list[Scalar]) -> WordAxis:
    used = {*map(identity, shown)}
    return WordAxis(
        title, [each for each in listed if len(listed) <= MOST_WORDS or identity(each) in used] + shown
    )
