"""The four kinds of parameter.

Each one's `accept` turns a value that was really used into its stored form. Bounds and steps limit
what is suggested, never what is accepted.
"""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show, suggest
from asktell_server.spec.fields import (
    ColumnName,
    Count,
    Declared,
    Flag,
    Integer,
    Lone,
    Number,
    Scalar,
    Value,
    identity,
    is_number,
    items,
    whole,
)

MOST_STEPS = 1e15  # finer steps fall between neighbouring floats

Values = Annotated[list[Value], items(1, limits.VALUES), Lone]


def _number(value: Scalar) -> float:
    if not is_number(value):
        raise Invalid(f"{show(value)} should be a number")
    return float(value)


class _Parameter(Declared):
    name: ColumnName
    type: str
    when: Annotated[dict[str, Values], items(0, limits.PARAMETERS)] | None = Field(
        None, description="It applies only while each of these parameters has one of these values."
    )


class _Range(_Parameter):
    low: Number
    high: Number
    log: Flag = False
    step: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if self.low > self.high:
            raise Invalid(f"low {self.low} of {show(self.name)} is above high {self.high}; swap them")
        if self.log and self.low <= 0:
            raise Invalid(
                f"low {self.low} of {show(self.name)} has no logarithm; make it positive or drop log"
            )
        if math.isinf(4.0 * self.low) or math.isinf(4.0 * self.high):
            raise Invalid(
                f"low and high of {show(self.name)} are too large to compute with; use a larger unit"
            )
        if self.step and (self.high - self.low) / self.step > MOST_STEPS:
            raise Invalid(
                f"step {self.step} of {show(self.name)} makes over {MOST_STEPS:g} values; enlarge it"
            )
        return self


class FloatParameter(_Range):
    """A real number from `low` to `high`. Steps count from `low`."""

    type: Literal["float"]

    def accept(self, value: Scalar) -> Scalar:
        return _number(value)


class IntParameter(_Range):
    """A whole number from `low` to `high`. Steps count from `low`."""

    type: Literal["int"]
    low: Integer
    high: Integer
    step: Count = 1

    def accept(self, value: Scalar) -> Scalar:
        if not _number(value).is_integer():
            raise Invalid(f"{show(value)} should be a whole number")
        return int(value)

    def takes(self, value: Scalar) -> bool:
        """Whether the value may be suggested."""
        number = whole(value)
        return type(number) is int and number in range(self.low, self.high + 1, self.step)


class _Choice(_Parameter):
    values: Values

    @cached_property
    def positions(self) -> dict[tuple[bool, Scalar], int]:
        return {identity(value): position for position, value in enumerate(self.values)}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for position, value in enumerate(self.values):
            if self.positions[identity(value)] != position:
                raise Invalid(f"values of {show(self.name)} hold {show(value)} twice; list it once")
        return self

    def accept(self, value: Scalar) -> Scalar:
        if identity(value) not in self.positions:
            raise Invalid(f"{show(value)} is not among its values; {suggest(value, self.values)}")
        return self.values[self.positions[identity(value)]]


class OrdinalParameter(_Choice):
    """One of some ordered values: numbers by their size, or words in the order given."""

    type: Literal["ordinal"]
    log: Flag = False

    @cached_property
    def numeric(self) -> bool:
        return all(map(is_number, self.values))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.numeric and any(map(is_number, self.values)):
            raise Invalid(f"values of {show(self.name)} mix numbers with words; make it categorical")
        if self.log and not (self.numeric and min(map(float, self.values)) > 0):
            raise Invalid(f"values of {show(self.name)} have no logarithm; make them positive or drop log")
        return self

    def accept(self, value: Scalar) -> Scalar:
        if self.numeric and identity(value) not in self.positions:
            return _number(value)
        return super().accept(value)


class CategoricalParameter(_Choice):
    """One of some values that have no order."""

    type: Literal["categorical"]


Parameter = Annotated[
    FloatParameter | IntParameter | OrdinalParameter | CategoricalParameter, Field(discriminator="type")
]
