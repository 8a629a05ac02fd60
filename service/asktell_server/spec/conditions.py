"""When a parameter applies. A condition names other parameters, and the values that each must have."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show, suggest
from asktell_server.spec.fields import Scalar, identity
from asktell_server.spec.parameters import FloatParameter, IntParameter, Parameter

Condition = dict[str, set[tuple[bool, Scalar]]]


def conditions_of(parameters: Mapping[str, Parameter]) -> dict[str, Condition]:
    """Of each parameter that has one, joined with those of the parameters it names. These come first."""
    parents = {name: parameter.when for name, parameter in parameters.items() if parameter.when}
    try:
        order = [name for name in TopologicalSorter(parents).static_order() if name in parents]
    except CycleError as error:
        raise Invalid(f"the conditions of {show(error.args[1][1:])} form a circle; drop one") from None
    conditions: dict[str, Condition] = {}
    for name in order:
        joined = conditions[name] = {}
        for parent, values in parents[name].items():
            own = {parent: _allowed(name, parent, values, parameters)}
            for other, allowed in (conditions.get(parent, {}) | own).items():
                joined[other] = joined.get(other, allowed) & allowed
                if not joined[other]:
                    raise Invalid(f"when of {show(name)} can never hold, for no {show(other)} fits; widen it")
        if len(joined) > limits.CONDITION:
            raise Invalid(f"{show(name)} depends on {len(joined)} parameters; keep to {limits.CONDITION}")
    return conditions


def holds(condition: Condition, params: Mapping[str, Scalar]) -> bool:
    return all(name in params and identity(params[name]) in allowed for name, allowed in condition.items())


def _allowed(
    child: str, name: str, values: list[Scalar], parameters: Mapping[str, Parameter]
) -> set[tuple[bool, Scalar]]:
    where, parent = f"when of {show(child)}", parameters.get(name)
    if parent is None:
        raise Invalid(f"{where} names the unknown parameter {show(name)}; {suggest(name, parameters)}")
    if isinstance(parent, FloatParameter):
        raise Invalid(f"{where} names the float {show(name)}; name a categorical, ordinal or int parameter")
    allowed = set(map(identity, values))
    for value in values:
        if isinstance(parent, IntParameter):
            if not parent.takes(value):
                raise Invalid(f"{where} holds {show(value)}, which {show(name)} never is; keep to its steps")
        elif identity(value) not in parent.positions:
            raise Invalid(
                f"{where} holds {show(value)}, which {show(name)} never is; {suggest(value, parent.values)}"
            )
    return allowed
