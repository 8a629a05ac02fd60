"""The rules by which what is told or corrected changes a trial. Nothing here touches the database."""

from datetime import datetime
from typing import Any

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Conflict, Invalid, nearest, show
from asktell_server.spec.fields import check_metadata
from asktell_server.spec.replies import Revision, State, Trial
from asktell_server.spec.requests import Correct, Findings

WITHOUT_RESULT = ("failed", "cancelled")


def unasked(
    definition: Definition, told: Findings, trial_id: int, worker: str | None, now: datetime
) -> Trial:
    """A new trial for a result that nobody asked for."""
    if told.params is None:
        raise Invalid("trial and params are both missing; give the trial's id, or the params that were run")
    if told.state == "cancelled":
        raise Invalid('"state": "cancelled" needs the trial that was not run; give its id')
    params = definition.accept(told.params)
    blank = Trial(
        id=trial_id, state="pending", params=params, proposed_by="user", worker=worker, created_at=now
    )
    return merged(definition, blank, told.model_copy(update={"params": None}), now)


def merged(definition: Definition, trial: Trial, told: Findings, now: datetime) -> Trial:
    """The trial after a tell, which fills gaps and never overwrites. The same object if nothing is new."""
    values, sd = _outcomes(definition, told)
    state: State = told.state or "completed"
    annotates = trial.state in ("completed", "failed") and bool(values or sd or told.note or told.metadata)
    if not values.keys() & definition.outcomes:
        if annotates and told.state in (None, trial.state):
            state = trial.state
        elif state == "completed":
            raise _no_result(definition)
    elif state in WITHOUT_RESULT:
        raise _result_of_nothing(state)

    # A first result shows that a cancelled trial was run after all, so it is kept.
    revived = trial.state == "cancelled" and state == "completed" and _is_new(trial, "state", state)
    unsettled = trial.state == "pending" or revived
    changes: dict[str, Any] = {
        "values": _filled(definition, trial, "values", values),
        "sd": _filled(definition, trial, "sd", sd),
    }
    stated: dict[str, Any] = {"state": state} | ({"excluded": True} if told.excluded else {})
    if told.params:
        stated["params"] = definition.accept((trial.planned or trial.params) | told.params)
    for field, value in stated.items():
        if unsettled:
            changes[field] = value
        elif _is_new(trial, field, value):
            raise _taken(definition, trial, field, getattr(trial, field), value)
    if told.note and _is_new(trial, "note", told.note):
        changes["note"] = told.note
    if told.metadata and not any(
        told.metadata.items() <= old.items() for old in _versions(trial, "metadata")
    ):
        changes["metadata"] = check_metadata(trial.metadata | told.metadata)
    return _revised(trial, changes, None, now)


def corrected(definition: Definition, trial: Trial, request: Correct, now: datetime) -> Trial:
    """The trial after a correction, which overwrites. The same object if nothing differs."""
    if trial.state == "pending":
        raise Conflict(f"trial {trial.id} is pending and has nothing to correct; tell its result")
    if not request.model_fields_set & set(Findings.model_fields):
        raise Invalid("nothing to correct is given; send a value, values, sd, params, state or excluded")
    values, sd = _outcomes(definition, request)
    has_result = bool(values.keys() & definition.outcomes)
    state = request.state or ("completed" if has_result else trial.state)
    if has_result and state in WITHOUT_RESULT:
        raise _result_of_nothing(state)
    values, sd = trial.values | values, trial.sd | sd
    if state in WITHOUT_RESULT:
        values, sd = ({k: v for k, v in old.items() if k not in definition.outcomes} for old in (values, sd))
    elif not values.keys() & definition.outcomes:
        raise _no_result(definition)
    changes = {
        "state": state,
        "values": values,
        "sd": sd,
        "params": definition.accept(trial.params | (request.params or {})),
        "metadata": check_metadata(trial.metadata | (request.metadata or {})),
        **request.model_dump(include={"excluded", "note"}, exclude_none=True),
    }
    return _revised(trial, changes, request.reason, now)


def _outcomes(definition: Definition, told: Findings) -> tuple[dict[str, float], dict[str, float]]:
    """The values and their deviations by outcome, without those not measured."""
    objective = definition.outcomes[0]
    values = {name: v for name, v in (told.values or {objective: told.value}).items() if v is not None}
    deviations = told.sd if isinstance(told.sd, dict) else {objective: told.sd}
    empty = [name for name in definition.outcomes if name not in values]
    for name in values:
        if name in definition.parameter_by_name:
            raise Invalid(f"values holds the parameter {show(name)}; move it to params")
        if name not in definition.outcomes and (meant := nearest(name, empty, cutoff=0.75)):
            raise Invalid(f"values holds {show(name)} but not {show(meant)}; did you mean {show(meant)}?")
    return values, {name: sd for name, sd in deviations.items() if sd is not None}


def _versions(trial: Trial, field: str) -> list[Any]:
    return [
        getattr(trial, field),
        *(revision.was[field] for revision in trial.history if field in revision.was),
    ]


def _is_new(trial: Trial, field: str, value: Any) -> bool:
    return not any(_same(value, version) for version in _versions(trial, field))


def _same(a: Any, b: Any) -> bool:
    """Equality in which the category true is not the category 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _filled(definition: Definition, trial: Trial, field: str, told: dict[str, float]) -> dict[str, float]:
    versions = _versions(trial, field)
    fresh = {
        name: number for name, number in told.items() if all(old.get(name) != number for old in versions)
    }
    for name, number in fresh.items():
        # A value that a correction withdrew is not a gap to fill.
        if any(name in old for old in versions):
            raise _taken(definition, trial, f"{field}.{name}", versions[0].get(name), number)
    return dict(versions[0] | fresh)


def _revised(trial: Trial, changes: dict[str, Any], reason: str | None, now: datetime) -> Trial:
    changes = {field: value for field, value in changes.items() if not _same(value, getattr(trial, field))}
    if not changes:
        return trial
    if trial.state == "pending":
        revised = trial.model_copy(update={**changes, "finished_at": now})
    else:
        revision = Revision(at=now, reason=reason, was={field: getattr(trial, field) for field in changes})
        revised = trial.model_copy(update={**changes, "history": [*trial.history, revision]})
    if stray := revised.sd.keys() - revised.values.keys():
        raise Invalid(f"sd is given for {show(min(stray))}, which has no value; shape sd like the values")
    if len(revised.values) > limits.OUTCOMES:
        raise Invalid(
            f"trial {trial.id} would hold {len(revised.values):,} values; keep to {limits.OUTCOMES:,}"
        )
    return revised


def _no_result(definition: Definition) -> Invalid:
    outcome = show(definition.outcomes[0])
    return Invalid(f'no value is given for {outcome}; send one, or "state": "failed" if the run gave none')


def _result_of_nothing(state: str) -> Invalid:
    return Invalid(
        f'a value is given with "state": {show(state)}, which means no result; send one or the other'
    )


def _taken(definition: Definition, trial: Trial, field: str, stored: Any, told: Any) -> Conflict:
    if isinstance(stored, dict):
        name = next(name for name in stored if not _same(stored[name], told[name]))
        field, stored, told = f"{field}.{name}", stored[name], told[name]
    return Conflict(
        f"trial {trial.id} already has {field} {show(stored)}, not {show(told)}; "
        f"to change it, POST to /studies/{definition.name}/trials/{trial.id}/correct"
    )
