"""How one parameter's values map to coordinates, and back.

An ordered parameter spans [0, 1], on its own scale; values beyond its bounds fall outside.
A category's coordinate is its position in the list, and negative if it is not listed.
"""

import hashlib
import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress
from typing import Any, Protocol

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.spec import limits
from asktell_server.spec.fields import Scalar, identity
from asktell_server.spec.parameters import (
    CategoricalParameter,
    FloatParameter,
    IntParameter,
    OrdinalParameter,
    Parameter,
    label,
)

REACH = 2.0  # results further than this many ranges outside the bounds are modelled at that distance
UNKNOWN_CATEGORY = -limits.VALUES - 1  # below the retired ones


class Scale:
    """The map from [low, high] to [0, 1]."""

    def __init__(self, low: float, high: float, log: bool) -> None:
        self.low, self.high, self.log = low, high, log
        self._start, self._end = self._stretch(np.array([low, high]))

    def _stretch(self, values: Array) -> Array:
        # Halves keep the difference of any two floats finite.
        return np.log(np.maximum(values, 5e-324)) if self.log else values / 2

    def to_unit(self, values: Array) -> Array:
        if self._start == self._end:
            return 0.5 + (values > self.high) - (values < self.low)
        with np.errstate(over="ignore"):
            unit: Array = (self._stretch(values) - self._start) / (self._end - self._start)
        return unit.clip(-REACH, 1 + REACH)

    def from_unit(self, unit: Array) -> Array:
        stretched = self._start + unit.clip(0, 1) * (self._end - self._start)
        values = np.clip(np.exp(stretched) if self.log else 2 * stretched, self.low, self.high)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, values))


class _Range:
    def __init__(self, parameter: FloatParameter | IntParameter) -> None:
        self._parameter, self._scale = parameter, Scale(parameter.low, parameter.high, parameter.log)

    def numbers(self, coordinates: Array) -> Array:
        return self._scale.from_unit(coordinates % 1 if self._parameter.periodic else coordinates)

    def places(self, numbers: Array) -> Array:
        return self._scale.to_unit(numbers)

    def _told(self, values: Sequence[Scalar]) -> Array:
        told, low, high = np.array(values, float), self._parameter.low, self._parameter.high
        if not self._parameter.periodic:
            return told
        return np.where(
            (low <= told) & (told < high), told, low + 2 * ((told / 2 - low / 2) % ((high - low) / 2))
        )


class Continuous(_Range):
    def encode(self, values: Sequence[Scalar]) -> Array:
        return self.places(self._told(values))

    def decode(self, coordinates: Array) -> list[Scalar]:
        bounds = np.rint(coordinates)  # a projection may miss one by a rounding error
        return self.numbers(np.where(abs(coordinates - bounds) < 1e-14, bounds, coordinates)).tolist()


class Discrete(Protocol):
    """An axis with levels 0 to size - 1. Levels are whole numbers held in floats."""

    size: int

    def encode(self, values: Sequence[Scalar]) -> Array: ...

    def decode(self, coordinates: Array) -> list[Scalar]: ...

    def coordinates(self, levels: Array) -> Array: ...

    def nearest(self, coordinates: Array) -> Array:
        """The level nearest to each coordinate."""

    def spread(self, unit: Array) -> Array:
        """The levels that numbers drawn evenly from [0, 1] stand for."""


class Stepped(_Range):
    def __init__(self, parameter: FloatParameter | IntParameter) -> None:
        super().__init__(parameter)
        low, high, log, self._step = parameter.low, parameter.high, parameter.log, parameter.step or 1
        # In decimals, three steps of 0.1 make 0.3. The allowance is for a step of 1/3 or 0.1 + 0.2.
        self._exact_low, self._exact_step = Decimal(repr(low)), Decimal(repr(self._step))
        steps = (Decimal(repr(high)) - self._exact_low) / self._exact_step
        allowance = Decimal("-1e-9" if parameter.periodic else "1e-9")  # there, high is low again
        self.size = max(math.floor(steps + allowance), 0) + 1
        # Each end gets half a step beyond it, so that it is drawn as often as its neighbour.
        half = min(self._step, high - low) / 2
        first = max(low - half, low / 2) if log else low - half
        self._cells = Scale(first, low + (self.size - 1) * self._step + half, log)

    def _levels(self, values: Array) -> Array:
        inside = values.clip(self._parameter.low, self._parameter.high)
        return np.rint((inside - self._parameter.low) / self._step).clip(0, self.size - 1)

    def _values(self, levels: Array) -> Array:
        return np.minimum(self._parameter.low + levels * self._step, self._parameter.high)

    def encode(self, values: Sequence[Scalar]) -> Array:
        told = self._told(values)
        on_step = self._values(self._levels(told))
        rounding = min(1e-6 * self._step, 1e-9 * abs(self._parameter.high - self._parameter.low))
        rounding += 2 * math.ulp(max(abs(self._parameter.low), abs(self._parameter.high)))
        return self._scale.to_unit(np.where(abs(told / 2 - on_step / 2) <= rounding / 2, on_step, told))

    def decode(self, coordinates: Array) -> list[Scalar]:
        values = (self._exact_low + int(level) * self._exact_step for level in self.nearest(coordinates))
        if self._parameter.type == "int":
            return [int(value) for value in values]
        return [min(float(value), self._parameter.high) for value in values]

    def coordinates(self, levels: Array) -> Array:
        return self._scale.to_unit(self._values(levels))

    def nearest(self, coordinates: Array) -> Array:
        numbers = self.numbers(coordinates)
        if not self._parameter.periodic:
            return self._levels(numbers)
        last = self._values(np.array(self.size - 1.0))
        return np.where(numbers > last / 2 + self._parameter.high / 2, 0, self._levels(numbers))

    def spread(self, unit: Array) -> Array:
        return self._levels(self._cells.from_unit(unit))


class Ordered:
    def __init__(self, parameter: OrdinalParameter) -> None:
        ranked = parameter.ranked
        offered = np.array([parameter.offers(value) for value in ranked])
        self._values, self.size = list(compress(ranked, offered)), int(offered.sum())
        known = np.array(ranked if parameter.numeric else range(len(ranked)), float)
        self._numbers = known[offered]
        self._scale = Scale(self._numbers[0], self._numbers[-1], parameter.log)
        # A trace of the rank keeps apart values that the scale would round together, such as 0 and 1e-30.
        rank = np.linspace(0, 1, self.size) if self.size > 1 else 0.5
        unit = self._scale.to_unit(known)
        unit[offered] += 1e-6 * (rank - unit[offered])
        self._coordinates: Array = unit[offered]
        self.retired: Array = unit[~offered]
        self._listed = dict(zip(map(identity, ranked), unit, strict=True))

    def numbers(self, coordinates: Array) -> Array:
        return np.interp(coordinates, self._coordinates, self._numbers)

    def places(self, numbers: Array) -> Array:
        return np.interp(numbers, self._numbers, self._coordinates)

    def encode(self, values: Sequence[Scalar]) -> Array:
        def coordinate(value: Scalar) -> float:
            listed = self._listed.get(identity(value))
            return float(self._scale.to_unit(np.array(value, float)) if listed is None else listed)

        return np.array([coordinate(value) for value in values], float)

    def decode(self, coordinates: Array) -> list[Scalar]:
        return [self._values[int(level)] for level in self.nearest(coordinates)]

    def coordinates(self, levels: Array) -> Array:
        return self._coordinates[levels.astype(int)]

    def nearest(self, coordinates: Array) -> Array:
        return np.rint(np.interp(coordinates, self._coordinates, np.arange(self.size)))

    def spread(self, unit: Array) -> Array:
        return np.minimum(np.floor(unit * self.size), self.size - 1)


class Categories:
    def __init__(self, parameter: CategoricalParameter) -> None:
        self._parameter, self.size = parameter, len(parameter.values)
        retired = {identity(value): -1 - index for index, value in enumerate(parameter.retired)}
        self._known = retired | parameter.positions

    def encode(self, values: Sequence[Scalar]) -> Array:
        known = self._known
        return np.array([known[k] if (k := identity(v)) in known else _stranger(v) for v in values], float)

    def decode(self, coordinates: Array) -> list[Scalar]:
        return [self._parameter.values[int(level)] for level in coordinates]

    def coordinates(self, levels: Array) -> Array:
        return levels

    def nearest(self, coordinates: Array) -> Array:
        return coordinates

    def spread(self, unit: Array) -> Array:
        return np.minimum(np.floor(unit * self.size), self.size - 1)


def _stranger(value: Scalar) -> int:
    """A coordinate of its own for a category that was never declared, such as the lot of a context."""
    digest = hashlib.blake2b(label(value).encode(), digest_size=6).digest()
    return UNKNOWN_CATEGORY - 1 - int.from_bytes(digest)


class Pinned:
    """An axis that offers one value, and still places all others. Only a context's may be unknown."""

    size = 1

    def __init__(self, axis: Continuous | Discrete, value: Scalar | None) -> None:
        self._axis, self._value = axis, value
        self._unknown = UNKNOWN_CATEGORY if isinstance(axis, Categories) else 0.5
        [self.coordinate] = self.encode([value])

    def encode(self, values: Sequence[Scalar | None]) -> Array:
        coordinates = np.full(len(values), self._unknown, float)
        known = np.array([value is not None for value in values], bool)
        coordinates[known] = self._axis.encode([value for value in values if value is not None])
        return coordinates

    def decode(self, coordinates: Array) -> list[Any]:
        return [self._value] * len(coordinates)

    def coordinates(self, levels: Array) -> Array:
        return np.full(len(levels), self.coordinate)

    def nearest(self, coordinates: Array) -> Array:
        return np.zeros(len(coordinates))

    def spread(self, unit: Array) -> Array:
        return np.zeros(len(unit))


def axis_of(parameter: Parameter) -> Continuous | Stepped | Ordered | Categories:
    match parameter:
        case CategoricalParameter():
            return Categories(parameter)
        case OrdinalParameter():
            return Ordered(parameter)
        case _ if parameter.context or (parameter.step is None and parameter.low < parameter.high):
            return Continuous(parameter)
        case _:
            return Stepped(parameter)
