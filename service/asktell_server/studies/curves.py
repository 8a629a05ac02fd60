"""The rules by which a report changes a trial, and stops it. Nothing here touches the database."""

from collections.abc import Callable
from datetime import datetime

from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Conflict
from asktell_server.spec.replies import Mark, Reported, Trial
from asktell_server.spec.requests import Result
from asktell_server.studies import findings

# How many other trials reported below a mark at its fidelity, how many above, and how many at all.
Standing = Callable[[Mark], tuple[int, int, int]]


def noted(definition: Definition, trial: Trial, report: Reported) -> Trial:
    """The trial with the report among its milestones. A stopped one's last report stays its result."""
    if trial.state in ("completed", "failed"):
        raise Conflict(f"trial {trial.id} is {trial.state} and takes no more reports; report before you tell")
    new = Mark(fidelity=report.fidelity, value=report.values[definition.outcomes[0]])
    marks = {mark.fidelity: mark for mark in (*trial.milestones, new)}
    kept = {*_firsts(definition, marks), max(marks)}
    changes: dict[str, object] = {"milestones": [marks[fidelity] for fidelity in sorted(kept)]}
    if _is_corrected(definition, trial):
        return trial.model_copy(update=changes)
    if report.fidelity > (trial.fidelity or 0):
        changes["fidelity"] = report.fidelity
        changes |= {"values": report.values, "sd": {}} if trial.state == "stopped" else {}
    elif report.fidelity == trial.fidelity and trial.state == "stopped":
        changes["values"] = trial.values | report.values
    return trial.model_copy(update=changes)


def _is_corrected(definition: Definition, trial: Trial) -> bool:
    """No report undoes that."""
    return any(
        change.was.get("values", {}).get(definition.outcomes[0]) is not None for change in trial.history
    )


def _firsts(definition: Definition, marks: dict[float, Mark]) -> list[float]:
    """The fidelity of the first mark at each rung, from the highest rung down."""
    by_rung = {definition.rung_at(fidelity): fidelity for fidelity in sorted(marks, reverse=True)}
    return [fidelity for rung, fidelity in by_rung.items() if rung >= 0]


def after_report(
    definition: Definition, trial: Trial, report: Reported, standing: Standing, now: datetime
) -> Trial:
    """The trial after a report, which may have stopped it. A cancelled one has been run after all."""
    before = trial.milestones[-1].fidelity if trial.milestones else -1
    trial = noted(definition, trial, report)
    judged = trial.state in ("pending", "expired") and before <= report.fidelity < definition.rungs[-1]
    if trial.state == "cancelled" or (judged and _hopeless(definition, trial, before, standing)):
        return findings.stopped(definition, trial, report, now)
    return trial


def _hopeless(definition: Definition, trial: Trial, before: float, standing: Standing) -> bool:
    """By its last report. The one before that was at the fidelity `before`."""
    last, sign, goal = trial.milestones[-1], definition.objectives[0].sign, trial.planned_fidelity or 0
    if last.fidelity <= goal:
        crossed = [bar for bar in trial.bars if before < bar.fidelity <= last.fidelity]
        return bool(crossed) and sign * last.value > sign * crossed[-1].value
    # Past its fidelity it may go on while it would be promoted, unless that upsets a budget or a bracket.
    scheduler = definition.resolved_method.scheduler
    assert scheduler
    assert definition.fidelity
    if definition.fidelity.budget or trial.bracket is not None:
        return True
    marks = {mark.fidelity: mark for mark in trial.milestones}
    at_rung = marks[_firsts(definition, marks)[0]]
    if before > goal and at_rung is not last:  # it has passed that rung already
        return False
    below, above, others = standing(at_rung)
    return (below if sign > 0 else above) >= max((others + 1) // scheduler.eta, 1)


def after_tell(
    definition: Definition, trial: Trial, told: Result, now: datetime
) -> tuple[Trial, Reported | None]:
    """A result that is told to a stopped trial is one more report, by default at its last fidelity."""
    values = findings.measured(definition, trial, told) if trial.state == "stopped" else {}
    if not values or definition.outcomes[0] not in values or told.state in findings.WITHOUT_RESULT:
        return findings.merged(definition, trial, told, now), None
    fidelity = trial.fidelity if told.fidelity is None else definition.accept_fidelity(told.fidelity)
    report = Reported(fidelity=fidelity, values=values)
    rest = told.model_copy(update={"value": None, "values": None, "fidelity": None, "state": "stopped"})
    return findings.merged(definition, noted(definition, trial, report), rest, now), report
