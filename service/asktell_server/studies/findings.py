"""The rules by which what is told or corrected changes a trial. Nothing here touches the database.

Both are read as facts: values under keys such as ("note",) or ("values", "yield").
"""

from datetime import datetime
from typing import Any

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Conflict, Invalid, nearest, show
from asktell_server.spec.fields import Params, check_metadata, identity
from asktell_server.spec.replies import Comparison, Reported, Revision, Trial
from asktell_server.spec.requests import Correct, Findings, Measurement, Report, Result

Key = tuple[str, ...]
Facts = dict[Key, Any]

STATE, ASSUMED = ("state",), ("assumed",)
ABSENT = object()  # not None, which metadata may hold
WITHOUT_RESULT = ("failed", "cancelled", "expired")
REMARKS = ("note", "metadata")  # the only fields that a later tell may replace


def unasked(
    definition: Definition, told: Findings, worker: str | None, now: datetime, proposed_by: str = "user"
) -> Trial:
    """A trial, as yet without an id, for a result that nobody asked for."""
    if told.params is None:
        raise Invalid("trial and params are both missing; give the trial's id, or the params that were run")
    if told.state in ("cancelled", "expired"):
        raise Invalid(f'"state": {show(told.state)} needs the trial that was not run; give its id')
    blank = Trial(
        id=0,
        root=0,
        state="pending",
        params=definition.accept(definition.respelt(told.params)),
        fidelity=definition.fidelity and definition.fidelity.high,
        proposed_by=proposed_by,
        worker=worker,
        created_at=now,
    )
    state = told.state or ("completed" if definition.by_preference else None)  # a sample to compare
    return merged(definition, blank, told.model_copy(update={"params": None, "state": state}), now)


def compared(definition: Definition, first: Trial, second: Trial, told: Result, now: datetime) -> list[Trial]:
    """Both trials after a comparison, which the later one records. The first has won, unless it is a tie."""
    if not definition.by_preference:
        raise Invalid('only a study with "feedback": "preference" takes comparisons; tell a value instead')
    result = "tied" if told.tie else "won" if first.id > second.id else "lost"
    record, after = Comparison(against=min(first.id, second.id), result=result, note=told.note), []
    for trial in (first, second):
        if trial.state == "failed":
            raise Conflict(f'trial {trial.id} failed and cannot be compared; correct it to "completed" first')
        trial = _revised(definition, trial, {STATE: "completed"}, None, now)
        if trial.id != record.against:
            trial = _checked(trial.model_copy(update={"comparisons": [*trial.comparisons, record]}))
        after.append(trial)
    return after


def merged(definition: Definition, trial: Trial, told: Findings, now: datetime) -> Trial:
    """The trial after a tell, which fills gaps and never overwrites. The same object if nothing is new."""
    facts = _facts(definition, trial, _by_its_reports(definition, trial, told))
    facts = {key: value for key, value in facts.items() if value is not ABSENT or key[0] == "params"}
    has_result = _has_result(definition, facts)
    if not has_result and ((told.state == "completed" and not definition.by_preference) or not facts):
        raise _no_result(definition)
    # A first result shows that a cancelled trial was run after all. An expired one takes any late ending.
    ends = has_result if trial.state == "cancelled" else trial.state == "expired" and STATE in facts
    revived = ends and facts[STATE] not in versions(trial, STATE)
    if trial.state != "pending" and not revived:
        facts = {key: value for key, value in facts.items() if _fills_gap(definition, trial, key, value)}
    return _revised(definition, trial, facts, None, now)


def annotated(definition: Definition, trial: Trial, told: Findings) -> Trial:
    """A trial that stays pending, with what is known before its result. The same object if nothing is new."""
    changes, _ = _changes(trial, _facts(definition, trial, told))
    return _checked(trial.model_copy(update=changes)) if changes else trial


def _by_its_reports(definition: Definition, trial: Trial, told: Findings) -> Findings:
    """A run that ends without a value has gone as far as it reported."""
    if not definition.fidelity:
        return told
    last = trial.milestones[-1] if trial.milestones else None
    objective, values = definition.outcomes[0], measured(definition, trial, told)
    if last and told.state == "completed" and objective not in values:
        if objective in trial.values:
            return told.model_copy(
                update={"values": values | {objective: trial.values[objective]}, "state": None}
            )
        return told.model_copy(update={"values": values | {objective: last.value}, "fidelity": last.fidelity})
    if told.state == "failed" and told.fidelity is None and trial.state != "failed" and (last or trial.bars):
        return told.model_copy(update={"fidelity": last.fidelity if last else definition.rungs[0]})
    return told


def stopped(definition: Definition, trial: Trial, report: Reported, now: datetime) -> Trial:
    facts: Facts = {("values", name): value for name, value in report.values.items()}
    return _revised(definition, trial, facts | {STATE: "stopped", ("fidelity",): report.fidelity}, None, now)


def reported(definition: Definition, trial: Trial, request: Report) -> Reported:
    fidelity, values = definition.accept_fidelity(request.fidelity), measured(definition, trial, request)
    if definition.outcomes[0] not in values:
        raise _no_result(definition)
    return Reported(fidelity=fidelity, values=values)


def measured(definition: Definition, trial: Trial, told: Measurement) -> dict[str, float]:
    values = _named_values(definition, trial, told) or {definition.outcomes[0]: told.value}
    return {name: value for name, value in values.items() if value is not None}


def corrected(definition: Definition, trial: Trial, request: Correct, now: datetime) -> Trial:
    """The trial after a correction, which overwrites. The same object if nothing differs."""
    if trial.state == "pending":
        raise Conflict(f"trial {trial.id} is pending and has nothing to correct; tell its result")
    if request.state == "expired":
        raise Invalid('only a pending trial can expire; correct this one to "failed" or "cancelled"')
    facts = _facts(definition, trial, request)
    if request.comparisons is not None:
        if not definition.by_preference or any(each.against >= trial.id for each in request.comparisons):
            raise Invalid(
                "comparisons are against earlier trials of a preference study; correct the later one"
            )
        facts["comparisons",] = request.comparisons
    if not facts:
        raise Invalid("nothing to correct is given; send a value, values, sd, params, state or excluded")
    if request.state in WITHOUT_RESULT:
        facts |= {("values", name): ABSENT for name in definition.outcomes}
    facts |= {("sd", key[1]): ABSENT for key in facts if key[0] == "values" and facts[key] is ABSENT}
    return _revised(definition, trial, facts, request.reason, now)


def _facts(definition: Definition, trial: Trial, told: Findings) -> Facts:
    """What a request states. A null outcome is ABSENT."""
    facts: Facts = {}
    sd = definition.respelt(told.sd) if isinstance(told.sd, dict) else told.sd
    for field, given in (("values", _named_values(definition, trial, told) or told.value), ("sd", sd)):
        if given is not None:
            numbers = given if isinstance(given, dict) else {_sole_objective(definition, field): given}
            facts |= {(field, name): ABSENT if number is None else number for name, number in numbers.items()}
    facts |= _setting_facts(definition, trial, definition.respelt(told.params)) if told.params else {}
    if told.fidelity is not None:
        facts["fidelity",] = definition.accept_fidelity(told.fidelity)
    facts |= {("metadata", name): value for name, value in (told.metadata or {}).items()}
    plain = {STATE: told.state, ("excluded",): told.excluded, ("note",): told.note}
    facts |= {key: value for key, value in plain.items() if value is not None}
    if _has_result(definition, facts):
        if told.state in WITHOUT_RESULT:
            raise Invalid(f'a value is given with "state": {show(told.state)}; send one or the other')
        return {STATE: "stopped" if trial.state == "stopped" else "completed"} | facts
    return facts


def _setting_facts(definition: Definition, trial: Trial, params: Params) -> Facts:
    """What the trial has already is taken as it is, though an update may have ruled it out."""
    news = {
        name: value for name, value in params.items() if identity(value) != identity(trial.params.get(name))
    }
    setting = definition.accept(news, before=trial.params)
    idle = definition.applicable(trial.params).keys() - setting.keys()  # they no longer apply
    facts: Facts = {("params", name): (setting if name in news else params)[name] for name in params}
    if params.keys() & trial.assumed:
        facts[ASSUMED] = [name for name in trial.assumed if name not in params]
    return facts | {("params", name): ABSENT for name in idle}


def _sole_objective(definition: Definition, field: str) -> str:
    if definition.by_preference:
        raise _no_result(definition)
    if len(definition.objectives) > 1:
        raise Invalid(f"one number is given, but the objectives are several; send {field} by name")
    return definition.outcomes[0]


def _has_result(definition: Definition, facts: Facts) -> bool:
    return any(facts.get(("values", name), ABSENT) is not ABSENT for name in definition.outcomes)


def _named_values(definition: Definition, trial: Trial, told: Measurement) -> dict[str, float | None]:
    values = definition.respelt(told.values or {})
    empty = [name for name in definition.outcomes if values.get(name) is None and name not in trial.values]
    for name in values:
        if name in definition.parameter_by_name:
            raise Invalid(f"values holds the parameter {show(name)}; move it to params")
        if definition.fidelity and name == definition.fidelity.name:
            raise Invalid(f"values holds the fidelity {show(name)}; move it to fidelity")
        if empty and name not in definition.outcomes and (meant := nearest(name, empty, cutoff=0.75)):
            raise Invalid(f"values holds {show(name)} but not {show(meant)}; did you mean {show(meant)}?")
    return values


def _at(fields: Any, key: Key) -> Any:
    value = fields.get(key[0], ABSENT)
    return value if len(key) == 1 or value is ABSENT else value.get(key[1], ABSENT)


def versions(trial: Trial, key: Key) -> list[Any]:
    """Every value that a fact has had, the present one first."""
    found = (_at(fields, key) for fields in (vars(trial), *(revision.was for revision in trial.history)))
    return [value for value in found if value is not ABSENT and value is not None]


def _fills_gap(definition: Definition, trial: Trial, key: Key, value: Any) -> bool:
    """False for a repeat, and a Conflict for a contradiction."""
    if key == ASSUMED or (key[0] == "params" and key[1] in trial.assumed):
        return True
    known = versions(trial, key)
    # A null in metadata replaces nothing. History cannot tell it from a gap, so it may be a stale repeat.
    if value is ABSENT or (value is None and known) or identity(value) in map(identity, known):
        return False
    if not known or key[0] in REMARKS:
        return True
    present = _at(vars(trial), key)
    stored = "was withdrawn" if present is ABSENT else f"is already {show(present)}"
    raise Conflict(
        f"{'.'.join(key)} of trial {trial.id} {stored}; to make it {show(value)}, "
        f"POST to /studies/{definition.name}/trials/{trial.id}/correct"
    )


def _changes(trial: Trial, facts: Facts) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that differ, and what differs in them as it was."""
    changes: dict[str, Any] = {}
    was: dict[str, Any] = {}
    for key, value in facts.items():
        field, old = key[0], _at(vars(trial), key)
        if identity(old) == identity(value):
            continue
        if len(key) == 1:
            changes[field], was[field] = value, old
            continue
        if field not in changes:
            changes[field], was[field] = dict(getattr(trial, field)), {}
        changes[field][key[1]], was[field][key[1]] = value, None if old is ABSENT else old
        if value is ABSENT:
            del changes[field][key[1]]
    return changes, was


def _revised(definition: Definition, trial: Trial, facts: Facts, reason: str | None, now: datetime) -> Trial:
    changes, was = _changes(trial, facts)
    if trial.state == "pending":
        changes["finished_at"] = now
    elif changes:
        changes["history"] = [*trial.history, Revision(at=now, reason=reason, was=was)]
    else:
        return trial
    revised = trial.model_copy(update=changes)
    # A result stays one when an update drops its outcomes.
    if not _is_complete(definition, revised) and (
        "state" in changes or trial.state == "pending" or _is_complete(definition, trial)
    ):
        raise _no_result(definition)
    return _checked(revised)


def _is_complete(definition: Definition, trial: Trial) -> bool:
    if trial.state == "pending":
        return False
    return (
        trial.state in WITHOUT_RESULT
        or definition.by_preference
        or bool(trial.values.keys() & definition.outcomes)
    )


def _checked(trial: Trial) -> Trial:
    if len(trial.comparisons) > limits.COMPARISONS:
        raise Invalid(
            f"trial {trial.id} has had its {limits.COMPARISONS:,} comparisons; tell it as a new one"
        )
    if stray := trial.sd.keys() - trial.values.keys():
        raise Invalid(f"sd is given for {show(min(stray))}, which has no value; shape sd like the values")
    if len(trial.values) > limits.OUTCOMES:
        raise Invalid(f"the trial would hold {len(trial.values):,} values; keep to {limits.OUTCOMES:,}")
    if len(trial.history) > limits.REVISIONS:
        raise Invalid(f"trial {trial.id} has had its {limits.REVISIONS:,} changes; tell a new result instead")
    if trial.metadata:
        check_metadata(trial.metadata)
    return trial


def _no_result(definition: Definition) -> Invalid:
    if definition.by_preference:
        return Invalid(
            'a preference study takes no values; send winner and loser, a tie, or "state": "failed"'
        )
    outcome = " or ".join(map(show, definition.outcomes))
    return Invalid(f'no value is given for {outcome}; send one, or "state": "failed" if the run gave none')
