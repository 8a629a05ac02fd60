"""What a study wants of its outcomes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import ColumnName, Declared, Number

PREFERENCE = "preference"  # the name under which a preference study predicts


class Objective(Declared):
    name: ColumnName
    goal: Literal["minimize", "maximize", "target"]
    target: Number | None = Field(None, exclude_if=lambda target: target is None)

    @model_validator(mode="after")
    def _target_with_its_goal(self) -> Self:
        if self.goal == "target" and self.target is None:
            raise Invalid(f"target of {show(self.name)} is missing; add the value to aim for")
        if self.goal != "target" and self.target is not None:
            raise Invalid(f'{show(self.name)} has a target; drop it, or make the goal "target"')
        return self

    @property
    def sign(self) -> int:
        """What a value is multiplied by to make lower better."""
        return -1 if self.goal == "maximize" else 1


class Bounded(Declared):
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min is None and self.max is None:
            raise Invalid("min and max are both missing; give at least one")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid(f"min {self.min} is above max {self.max}; swap them")
        return self


class Limit(Bounded):
    """On a measured outcome. It steers the search and `best`, and is no safety guarantee."""

    name: ColumnName

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min == self.max:
            raise Invalid(f'{show(self.name)} has equal bounds; widen them, or give it the goal "target"')
        return self

    @property
    def sign(self) -> int:
        return -1 if self.max is None else 1
