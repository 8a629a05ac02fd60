"""What a study is: its parameters, its objective and its method."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from asktell_server.spec import limits
from asktell_server.spec.conditions import Condition, conditions_of, holds
from asktell_server.spec.errors import Invalid, show, suggest
from asktell_server.spec.fidelity import Fidelity
from asktell_server.spec.fields import (
    ColumnName,
    Declared,
    Lease,
    Lone,
    Name,
    Params,
    Scalar,
    Whole,
    identity,
    integer,
    items,
)
from asktell_server.spec.method import Method, ResolvedMethod
from asktell_server.spec.parameters import Parameter

ROUNDED = 5e-6  # six digits


def check_study_name(name: str) -> str:
    if "/" in name or name in (".", ".."):
        raise Invalid(f'{show(name)} cannot stand in a URL; choose a name without "/" that is not just dots')
    return name


class Objective(Declared):
    name: ColumnName
    goal: Literal["minimize", "maximize"]

    @property
    def sign(self) -> int:
        """What a value is multiplied by to make lower better."""
        return 1 if self.goal == "minimize" else -1


class Definition(Declared):
    name: Annotated[Name, AfterValidator(check_study_name)]
    parameters: Annotated[list[Parameter], items(1, limits.PARAMETERS), Lone]
    objectives: Annotated[list[Objective], items(1, limits.OUTCOMES), Lone]
    budget: Annotated[int, integer(1, limits.TRIALS), Whole] | None = None
    seed: Annotated[int, integer(0, 2**63 - 1), Whole] | None = None
    lease_seconds: Lease | None = None
    fidelity: Fidelity | None = None
    method: Method = Method()

    @field_validator("objectives")
    @classmethod
    def _one_objective(cls, objectives: list[Objective]) -> list[Objective]:
        if len(objectives) > 1:
            raise Invalid(f"{len(objectives)} are given but a study has one; tell the others as extra values")
        return objectives

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = Counter([*(parameter.name for parameter in self.parameters), *self.outcomes])
        names.update([self.fidelity.name] if self.fidelity else [])
        [(name, uses)] = names.most_common(1)
        if uses > 1:
            raise Invalid(f"the name {show(name)} is used twice; give each thing its own")
        return self

    @model_validator(mode="after")
    def _conditions_can_hold(self) -> Self:
        _ = self.conditions
        return self

    @model_validator(mode="after")
    def _method_can_work(self) -> Self:
        try:
            _ = self.resolved_method
        except Invalid as error:
            raise Invalid(f"method: {error}") from None
        return self

    @cached_property
    def outcomes(self) -> list[str]:
        return [objective.name for objective in self.objectives]

    @cached_property
    def parameter_by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def resolved_method(self) -> ResolvedMethod:
        return self.method.resolve(self.parameter_by_name, self.budget, bool(self.fidelity))

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        return conditions_of(self.parameter_by_name)

    @cached_property
    def rungs(self) -> list[float]:
        """The fidelities at which runs are compared. None without a fidelity."""
        scheduler = self.resolved_method.scheduler
        return self.fidelity.rungs(scheduler.eta) if self.fidelity and scheduler else []

    def rung_at(self, fidelity: float) -> int:
        """The index of the highest rung that a run has passed, or -1. The first counts from `low` on."""
        passed = bisect_right(self.rungs, fidelity) - 1
        return max(passed, 0) if self.fidelity and fidelity >= self.fidelity.low else passed

    def accept_fidelity(self, level: float) -> float:
        """A rung that was rounded on its way through a job is that rung."""
        if not self.fidelity:
            raise Invalid(f"study {show(self.name)} has no fidelity; declare one when you create it")
        level = next((rung for rung in self.rungs if math.isclose(level, rung, rel_tol=ROUNDED)), level)
        if level > self.fidelity.high:
            raise Invalid(f"fidelity {level} is above the study's high; send at most {self.fidelity.high}")
        return level

    def accept(self, params: Mapping[str, Scalar], before: Params | None = None) -> Params:
        """A whole setting in its stored form. It takes from `before` what is not given and still applies."""
        given = dict(before or {})
        for name, value in params.items():
            if name not in self.parameter_by_name:
                raise Invalid(f"unknown parameter {show(name)}; {suggest(name, self.parameter_by_name)}")
            try:
                given[name] = self.parameter_by_name[name].accept(value)
            except Invalid as error:
                raise Invalid(f"parameter {show(name)}: {error}") from None
        idle = {name for name, condition in self.conditions.items() if not holds(condition, given)}
        names = [name for name in self.parameter_by_name if name not in idle]
        if missing := [name for name in names if name not in given]:
            raise Invalid(f"parameter {show(missing[0])} is missing; give a value for every one that applies")
        if stray := idle & params.keys():
            when = self.parameter_by_name[min(stray)].when
            raise Invalid(f"parameter {show(min(stray))} applies only when {show(when)}; leave it out")
        return {name: given[name] for name in names}

    def difference(self, stored: "Definition") -> str | None:
        """The first thing that this definition says differently, in words."""
        return next(_differences("", self._comparable(), stored._comparable()), None)

    def _comparable(self) -> dict[str, Any]:
        fields = self.model_dump(include=set(Definition.model_fields))
        by_name = {key: {item["name"]: item for item in fields[key]} for key in ("parameters", "objectives")}
        for parameter in fields["parameters"]:  # the order of a condition's values says nothing
            parameter["when"] = {
                name: sorted(each, key=repr) for name, each in (parameter["when"] or {}).items()
            }
        return fields | by_name | {"method": self.resolved_method.model_dump()}


def _differences(path: str, sent: Any, stored: Any) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(stored, dict):
        for key in sent | stored:
            yield from _differences(f"{path}.{key}" if path else key, sent.get(key), stored.get(key))
    elif isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        for index, pair in enumerate(zip(sent, stored, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif identity(sent) != identity(stored):
        here, there = ("absent" if value is None else show(value) for value in (sent, stored))
        yield f"{path} is {here} here but {there} in the stored study"
