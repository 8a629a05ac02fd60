"""What a study is: what may be run, what is wanted of it, and the method."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from asktell_server.spec.compatibility import check_compatible
from asktell_server.spec.conditions import Condition, conditions_of, holds
from asktell_server.spec.errors import Invalid, naming, show
from asktell_server.spec.fidelity import Fidelity
from asktell_server.spec.fields import (
    Declared,
    Flag,
    Lease,
    Lone,
    Name,
    Params,
    Scalar,
    Setting,
    Whole,
    composed,
    counted_first,
    integer,
    items,
)
from asktell_server.spec.goals import Limit, Objective
from asktell_server.spec.limits import (
    CANDIDATES,
    CONSTRAINTS,
    FORBIDDEN,
    OBJECTIVES,
    OUTCOME_LIMITS,
    PARAMETERS,
    TRIALS,
)
from asktell_server.spec.method import Method, ResolvedMethod
from asktell_server.spec.parameters import Parameter
from asktell_server.spec.restrictions import (
    Constraint,
    check_constraints,
    check_forbidden,
    check_offered,
    find_parameter,
)

ROUNDED = 5e-6  # six digits


def _study_name(name: str) -> str:
    if "/" in name or name in (".", ".."):
        raise Invalid(f'{show(name)} cannot stand in a URL; choose a name without "/" that is not just dots')
    return composed(name)


StudyName = Annotated[Name, AfterValidator(_study_name)]
Parameters = Annotated[list[Parameter], items(1, PARAMETERS), Lone]


class Terms(Declared):
    """The fields of a definition that may be left out."""

    objectives: Annotated[list[Objective], items(0, OBJECTIVES), Lone] = []
    limits: Annotated[list[Limit], items(0, OUTCOME_LIMITS), Lone] = []
    feedback: Literal["values", "preference"] = "values"
    constraints: Annotated[list[Constraint], items(0, CONSTRAINTS), Lone] = []
    forbidden: Annotated[list[Setting], items(0, FORBIDDEN), Lone] = []
    candidates: Annotated[list[Setting], items(1, CANDIDATES), counted_first(CANDIDATES), Lone] | None = None
    replicates: Flag = Field(False, description="Whether the method may choose a setting again.")
    budget: Annotated[int, integer(1, TRIALS), Whole] | None = None
    seed: Annotated[int, integer(0, 2**63 - 1), Whole] | None = None
    lease_seconds: Lease | None = None
    fidelity: Fidelity | None = None
    method: Method = Method()


class Definition(Terms):
    name: StudyName
    parameters: Parameters

    @model_validator(mode="after")
    def _has_a_goal(self) -> Self:
        if self.by_preference and (self.objectives or self.limits):
            raise Invalid('with "feedback": "preference" nothing is measured; drop objectives and limits')
        if not self.by_preference and not self.objectives:
            raise Invalid('objectives is missing or empty; give at least one, or "feedback": "preference"')
        return self

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = Counter(each.name for each in (*self.parameters, *self.objectives))
        names.update([self.fidelity.name] if self.fidelity else [])
        limited = Counter(limit.name for limit in self.limits)
        limited.update(parameter.name for parameter in self.parameters)
        [(name, uses)] = (names | limited).most_common(1)
        if uses > 1:
            raise Invalid(f"the name {show(name)} is used twice; give each thing its own")
        for name in names | limited:
            if self._spellings[composed(name)] != name:
                raise Invalid(f"the accents of {show(name)} are encoded in two ways; type it the same way")
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        _ = self.conditions
        if all(parameter.context for parameter in self.parameters):
            raise Invalid("every parameter is a context, so nothing is chosen; add one that is not")
        check_constraints(self.constraints, self.parameter_by_name)
        check_forbidden(self.forbidden, self.parameter_by_name)
        with naming("method"):
            _ = self.resolved_method
        check_compatible(self)
        return self

    @property
    def by_preference(self) -> bool:
        return self.feedback == "preference"

    @property
    def has_tradeoffs(self) -> bool:
        """Whether more is wanted than the lowest or highest value of one outcome."""
        targets = [objective for objective in self.objectives if objective.goal == "target"]
        return bool(self.objectives[1:] or targets or self.limits)

    @property
    def is_restricted(self) -> bool:
        return bool(self.constraints or self.forbidden or self.candidates)

    @cached_property
    def signs(self) -> dict[str, int]:
        """Of each declared outcome. The objectives come first."""
        own = {objective.name: objective.sign for objective in self.objectives}
        return own | {limit.name: limit.sign for limit in self.limits if limit.name not in own}

    @cached_property
    def outcomes(self) -> list[str]:
        return list(self.signs)

    @cached_property
    def contexts(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.context]

    @cached_property
    def per_batch(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.per_batch]

    @cached_property
    def parameter_by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        named = (*self.parameters, *self.objectives, *self.limits, self.fidelity)
        return {composed(each.name): each.name for each in named if each}

    def spelling(self, name: str) -> str:
        """As the study declares it, wherever the accents are."""
        return self._spellings.get(composed(name), name)

    def respelt[Item](self, named: Mapping[str, Item]) -> dict[str, Item]:
        respelt = {self.spelling(name): item for name, item in named.items()}
        if len(respelt) < len(named):
            [(name, _)] = Counter(map(self.spelling, named)).most_common(1)
            raise Invalid(f"{show(name)} is given twice, with its accents encoded in two ways; keep one")
        return respelt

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

    def accept_some(self, params: Mapping[str, Scalar]) -> Params:
        """Values of some parameters, in their stored form."""
        accepted = {}
        for name, value in params.items():
            parameter = find_parameter(name, self.parameter_by_name)
            try:  # `naming` would double the time of a large import
                accepted[name] = parameter.accept(value)
            except Invalid as error:
                raise Invalid(f"parameter {show(name)}: {error}") from None
        return accepted

    def accept(self, params: Mapping[str, Scalar], before: Params | None = None) -> Params:
        """A whole setting in its stored form. It takes from `before` what is not given and still applies."""
        given = (before or {}) | self.accept_some(params)
        if missing := self.missing(given):
            raise Invalid(f"parameter {show(missing[0])} is missing; give a value for every one that applies")
        setting = self.applicable(given)
        if stray := params.keys() - setting.keys():
            when = self.parameter_by_name[min(stray)].when
            raise Invalid(f"parameter {show(min(stray))} applies only when {show(when)}; leave it out")
        return setting

    def accept_fixed(self, params: Params) -> Params:
        with naming("fixed"):
            fixed = self.accept_some(self.respelt(params))
            check_offered(fixed, self.parameter_by_name)
        return fixed

    def missing(self, params: Params) -> list[str]:
        """The parameters that a whole setting would have too. A context may be unknown."""
        absent = (each.name for each in self.parameters if each.name not in params and not each.context)
        return [name for name in absent if self._applies(name, params)]

    def applicable(self, params: Params) -> Params:
        """Without what the study no longer has, or what does not apply."""
        names = (name for name in self.parameter_by_name if name in params)
        return {name: params[name] for name in names if self._applies(name, params)}

    def _applies(self, name: str, params: Params) -> bool:
        return name not in self.conditions or holds(self.conditions[name], params)
