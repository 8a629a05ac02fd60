"""The four kinds of parameter.

Each one's `accept` turns a value that was really used into its stored form. Bounds and steps limit
what is suggested, never what is accepted.
"""

import json
import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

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
    composed,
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
    per_batch: Flag = Field(False, description="All trials of one ask share its value.")
    context: Flag = Field(False, description="Told and modelled, but never chosen. It needs no bounds.")
    previously: Value | None = Field(None, exclude=True, description="In an update, its earlier value.")

    @model_validator(mode="after")
    def _one_role(self) -> Self:
        roles = [role for role in ("when", "per_batch", "context") if getattr(self, role)]
        if len(roles) > 1:
            raise Invalid(f"{show(self.name)} has both {roles[0]} and {roles[1]}; keep one of them")
        return self


class _Range(_Parameter):
    low: Number
    high: Number
    log: Flag = False
    step: Annotated[Number, Field(gt=0)] | None = None
    periodic: Flag = Field(False, description="`low` and `high` are the same point.")

    @model_validator(mode="before")
    @classmethod
    def _context_needs_no_bounds(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("context") is not True:
            return data
        given = {bound: data[bound] for bound in ("low", "high") if data.get(bound) is not None}
        return data | dict.fromkeys(("low", "high"), next(iter(given.values()), 1)) | given

    @property
    def numeric(self) -> bool:
        return True

    def offers(self, value: Scalar) -> bool:
        return self.low <= float(value) <= self.high

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if self.low > self.high:
            raise Invalid(f"low {self.low} of {show(self.name)} is above high {self.high}; swap them")
        if self.log and self.low <= 0:
            raise Invalid(
                f"low {self.low} of {show(self.name)} has no logarithm; make it positive or drop log"
            )
        if self.periodic and (self.log or self.low == self.high):
            raise Invalid(f"the periodic {show(self.name)} needs a low below its high, and no log")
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


def merged(values: list[Scalar], others: list[Scalar]) -> list[Scalar]:
    """The values, with each further one of the others after the one that it follows there."""
    after: dict[object, list[Scalar]] = {identity(value): [] for value in values}
    first = further = list[Scalar]()
    for key, value in {identity(value): value for value in others}.items():
        if key in after:
            further = after[key]
        else:
            further.append(value)
    return first + [each for value in values for each in (value, *after[identity(value)])]


class _Choice(_Parameter):
    values: Annotated[list[Value], items(0, limits.VALUES), Lone] = []
    retired: Annotated[list[Value], items(0, limits.VALUES), Lone] = Field(
        [], description="Values that results may have, but that are never suggested."
    )

    @cached_property
    def positions(self) -> dict[tuple[bool, Scalar], int]:
        return {identity(value): position for position, value in enumerate(self.values)}

    @cached_property
    def known(self) -> dict[tuple[bool, Scalar], Scalar]:
        """The values, and the retired ones."""
        return {identity(value): value for value in (*self.retired, *self.values)}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if not self.values and not (self.context and self.type == "categorical"):
            raise Invalid(f"values of {show(self.name)} is empty; give at least one item")
        for position, value in enumerate(self.values):
            if self.positions[identity(value)] != position:
                raise Invalid(f"values of {show(self.name)} hold {show(value)} twice; list it once")
        return self

    def accept(self, value: Scalar) -> Scalar:
        if self.values and identity(value) not in self.known:
            raise Invalid(f"{show(value)} is not among its values; {suggest(value, self.values)}")
        return self.known.get(identity(value), composed(value) if isinstance(value, str) else whole(value))

    def offers(self, value: Scalar) -> bool:
        return identity(value) in self.positions


class OrdinalParameter(_Choice):
    """One of some ordered values: numbers by their size, or words in the order given."""

    type: Literal["ordinal"]
    log: Flag = False
    order: Annotated[list[Value], items(0, 2 * limits.VALUES), Lone] = Field(
        [], description="Where retired words stand among the others."
    )

    @cached_property
    def numeric(self) -> bool:
        return all(map(is_number, self.values))

    @cached_property
    def ranked(self) -> list[Scalar]:
        """The values and the retired ones, from low to high."""
        if self.numeric:
            return sorted(self.known.values(), key=float)
        return [value for value in merged(self.values, self.order) if identity(value) in self.known]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if len({*map(is_number, self.known.values())}) > 1:
            raise Invalid(f"values of {show(self.name)} mix numbers with words; make it categorical")
        if self.log and not (self.numeric and min(map(float, self.values)) > 0):
            raise Invalid(f"values of {show(self.name)} have no logarithm; make them positive or drop log")
        if len(self.ranked) < len(self.known):
            raise Invalid(f"order of {show(self.name)} lacks a retired word; list all words there, in order")
        return self

    def accept(self, value: Scalar) -> Scalar:
        if self.numeric and identity(value) not in self.known:
            return _number(value)
        return super().accept(value)


Descriptors = Annotated[list[Number], items(1, limits.DESCRIPTORS), Lone]


def label(value: Scalar) -> str:
    """A value as the key of a JSON object."""
    return value if isinstance(value, str) else json.dumps(whole(value))


class CategoricalParameter(_Choice):
    """One of some values that have no order."""

    type: Literal["categorical"]
    descriptors: Annotated[dict[str, Descriptors], items(1, 2 * limits.VALUES)] | None = Field(
        None, description="For each value, numbers that say which values are alike."
    )

    @property
    def numeric(self) -> bool:
        return False

    @model_validator(mode="after")
    def _described_alike(self) -> Self:
        if not self.descriptors:
            return self
        labels, where = dict.fromkeys(map(label, self.known.values())), f"descriptors of {show(self.name)}"
        if not self.values:
            raise Invalid(f"{where} describe no values; list them")
        for name in self.descriptors:
            if name not in labels:
                raise Invalid(f"{where} hold the unknown value {show(name)}; {suggest(name, labels)}")
        for value in self.values:
            if label(value) not in self.descriptors:
                raise Invalid(f"{where} lack {show(value)}; describe every value")
        if len(lengths := sorted({*map(len, self.descriptors.values())})) > 1:
            raise Invalid(f"{where} have {lengths[0]} and {lengths[-1]} numbers; give each value as many")
        return self


Parameter = Annotated[
    FloatParameter | IntParameter | OrdinalParameter | CategoricalParameter, Field(discriminator="type")
]
