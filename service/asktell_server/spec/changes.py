"""How an update changes a definition, and what the trials then need."""

from typing import Any

from pydantic import BaseModel, ValidationError

from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, first_refusal, naming, show
from asktell_server.spec.fields import Params, is_number
from asktell_server.spec.parameters import (
    CategoricalParameter,
    OrdinalParameter,
    Parameter,
    label,
    merged,
)
from asktell_server.spec.requests import Update

Choice = OrdinalParameter | CategoricalParameter


def changed(old: Definition, seed: int, update: Update) -> Definition:
    fields = _fields(old) | {name: getattr(update, name) for name in update.changes}
    for name, kept in (("name", old.name), ("seed", seed), ("feedback", old.feedback)):
        if name in update.changes and fields[name] not in (kept, None):
            raise Invalid(f"{name} is {show(kept)} and cannot change; leave it out, or create another study")
        fields[name] = getattr(old, name)
    try:
        fields["parameters"] = [_remembering(old, each) for each in fields["parameters"]]
        new = Definition(**fields)
    except ValidationError as error:
        raise first_refusal(error) from None
    for name in (*new.parameter_by_name, *new.outcomes):
        if old.spelling(name) != name:  # it would leave its results behind
            raise Invalid(f"the study encodes the accents of {show(name)} in another way; copy its name")
    if _curves(new) != _curves(old):
        raise Invalid(
            "the stored curves rest on the fidelity, the objective's name and the scheduler; "
            "of these, change only fidelity.budget"
        )
    return new


def _fields(model: BaseModel) -> dict[str, Any]:
    return {name: getattr(model, name) for name in type(model).model_fields}


def _curves(definition: Definition) -> object:
    fidelity, scheduler = definition.fidelity, definition.resolved_method.scheduler
    return fidelity and (fidelity.name, fidelity.low, fidelity.high, definition.outcomes, scheduler)


def _remembering(old: Definition, new: Parameter) -> Parameter:
    """The values that it drops are retired."""
    former = old.parameter_by_name.get(new.name)
    if not isinstance(new, Choice) or not isinstance(former, Choice) or not new.values:
        return new
    retired = {key: value for key, value in (former.known | new.known).items() if key not in new.positions}
    kept: dict[str, Any] = {"retired": list(retired.values())}
    if isinstance(new, OrdinalParameter) and not new.numeric and retired:
        before = former.ranked if isinstance(former, OrdinalParameter) else list(former.known.values())
        kept["order"] = merged(new.ranked, before)
    if isinstance(new, CategoricalParameter) and isinstance(former, CategoricalParameter):
        described, now = former.descriptors or {}, new.descriptors or {}
        lengths = {*map(len, now.values())}
        still = [name for name in map(label, retired.values()) if len(described.get(name, ())) in lengths]
        kept["descriptors"] = {name: described[name] for name in still} | now or None
    return type(new)(**_fields(new) | kept)


def brought_along(definition: Definition, params: Params) -> Params:
    """An earlier setting, with what was previously used of each new parameter. It loses nothing."""
    while missing := definition.missing(params):
        parameter = definition.parameter_by_name[missing[0]]
        if parameter.previously is None:
            raise Invalid(
                f'it has no {show(parameter.name)}; give that parameter the value "previously" used'
            )
        params = params | definition.accept_some({parameter.name: parameter.previously})
    for name in definition.contexts:
        if name not in params and (value := definition.parameter_by_name[name].previously) is not None:
            params = params | definition.accept_some({name: value})
    for name, value in params.items():
        kind = definition.parameter_by_name.get(name)
        if kind and kind.numeric and not is_number(value):
            raise Invalid(f"its {show(name)} is {show(value)}, which is no number; keep the parameter's type")
        if isinstance(kind, OrdinalParameter) and not kind.numeric:
            with naming(f"parameter {show(name)}"):
                kind.accept(value)
    return params
