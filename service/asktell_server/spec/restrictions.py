"""What may be run, beyond each parameter's own range: constraints, forbidden settings and candidates."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, naming, show, suggest
from asktell_server.spec.fields import Number, Params, items
from asktell_server.spec.goals import Bounded
from asktell_server.spec.parameters import FloatParameter, IntParameter, Parameter

NARROWEST = 1e-10


class Constraint(Bounded):
    """Bounds on a weighted sum of parameters. Equal ones make a mixture."""

    coefficients: Annotated[dict[str, Number], items(1, limits.CONSTRAINED)]


def find_parameter(name: str, parameters: Mapping[str, Parameter]) -> Parameter:
    if name not in parameters:
        raise Invalid(f"unknown parameter {show(name)}; {suggest(name, parameters)}")
    return parameters[name]


def check_constraints(constraints: list[Constraint], parameters: Mapping[str, Parameter]) -> None:
    for index, constraint in enumerate(constraints):
        with naming(f"constraints[{index}]"):
            for parameter in chosen_parameters(constraint.coefficients, parameters):
                if not parameter.numeric:
                    raise Invalid(f"{show(parameter.name)} is no number; use forbidden for categories")
                if parameter.when:
                    raise Invalid(f"{show(parameter.name)} does not always apply; drop its when")
            _check_precision(constraint, parameters)
    count = len({name for constraint in constraints for name in constraint.coefficients})
    if count > limits.CONSTRAINED:
        raise Invalid(f"constraints name {count} parameters; keep to {limits.CONSTRAINED}")


def _check_precision(constraint: Constraint, parameters: Mapping[str, Parameter]) -> None:
    size = span = 0.0
    for name, weight in constraint.coefficients.items():
        kind = parameters[name]
        ends = (
            [kind.low, kind.high]
            if isinstance(kind, FloatParameter | IntParameter)
            else [*map(float, kind.values)]
        )
        size, span = size + abs(weight) * max(map(abs, ends)), span + abs(weight) * (max(ends) - min(ends))
    if 0 < span < NARROWEST * size:
        raise Invalid(
            "its parameters' ranges are lost in rounding beside their size; count them from nearer by"
        )


def check_forbidden(forbidden: list[Params], parameters: Mapping[str, Parameter]) -> None:
    for index, combination in enumerate(forbidden):
        with naming(f"forbidden[{index}]"):
            if not combination:
                raise Invalid("it is empty, which would forbid everything; name some values")
            for parameter in chosen_parameters(combination, parameters):
                with naming(f"parameter {show(parameter.name)}"):
                    parameter.accept(combination[parameter.name])


def check_offered(params: Params, parameters: Mapping[str, Parameter]) -> None:
    """Unlike a result, what is handed out keeps to the bounds."""
    for name, value in params.items():
        if not parameters[name].context and not parameters[name].offers(value):
            raise Invalid(
                f"parameter {show(name)}: {show(value)} lies outside its range; change it, or widen the range"
            )


def chosen_parameters(names: Iterable[str], parameters: Mapping[str, Parameter]) -> list[Parameter]:
    found = [find_parameter(name, parameters) for name in names]
    for parameter in found:
        if parameter.context:
            raise Invalid(f"{show(parameter.name)} is a context, which is never chosen; leave it out")
    return found
