"""Works out what a study hands out next. It runs in an engine process, and stores nothing."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from asktell_server.spec import limits
from asktell_server.spec.errors import show
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import PROMOTION, Trial

if TYPE_CHECKING:
    from asktell_server.engine.history import History
    from asktell_server.engine.schedule import Entry
    from asktell_server.studies.snapshots import Snapshot, Snapshots

FULL = f"the study is full at {limits.TRIALS:,} trials"
EXHAUSTED = "the space is exhausted: every setting is pending or has been run"
RUNGS_WAIT = "the rungs are waiting for results"
EXPIRES = "unless a pending trial expires"
ENDS = "so nothing is due before a pending trial ends"


@dataclass(frozen=True)
class Plan:
    revision: int  # of the study that it was made for
    trials: list[Trial]
    engine_state: str | None
    room: float  # for more trials, these included
    shortage: str | None  # why there are fewer trials than were wanted
    unless: str | None  # how a pending trial could still end the shortage


def plan(snapshots: Snapshots, name: str, uid: str, wanted: int) -> Plan:
    """Settings whose lease ran out go first."""
    snapshot, engine_state, exhausted = snapshots.of(name, uid), None, False
    history = snapshot.history
    count = min(wanted, limits.TRIALS - len(history))
    trials = _reissues(snapshots, snapshot, count)
    purse = history.updated(trials).purse()
    if len(trials) < count and (purse.settings or history.definition.fidelity):
        schedule = snapshot.schedule(count - len(trials), beside=trials)
        parents = _stored(snapshots, snapshot, [entry.parent for entry in schedule.entries if entry.parent])
        for entry in schedule.entries:
            trials.append(_scheduled(len(history) + len(trials) + 1, entry, parents))
        engine_state, exhausted = schedule.state.model_dump_json(), schedule.exhausted
    room = history.purse().settings + sum(trial.proposed_by == PROMOTION for trial in trials)
    unless = EXPIRES if history.trials.leased.any() else None
    if len(trials) == wanted:
        return Plan(snapshot.study.revision, trials, engine_state, room, None, unless)
    after = history.updated(trials)
    shortage = _shortage(after, exhausted)
    unless = ENDS if shortage != FULL and (shortage == RUNGS_WAIT or after.may_promote()) else unless
    return Plan(snapshot.study.revision, trials, engine_state, room, shortage, unless)


def _shortage(history: History, exhausted: bool) -> str:
    definition, purse = history.definition, history.purse()
    if len(history) >= limits.TRIALS:
        return FULL
    if not purse.settings:
        return f"the budget of {definition.budget:,} trials is spent"
    if exhausted or not (fidelity := definition.fidelity):
        return EXHAUSTED
    if history.trials.pending.any() and history.runs.brackets.max() >= 0 and purse.fidelity >= fidelity.high:
        return RUNGS_WAIT
    return f"the budget of {fidelity.budget:,} {show(fidelity.name)} leaves no room for another full run"


def _reissues(snapshots: Snapshots, snapshot: Snapshot, most: int) -> list[Trial]:
    trials, purse = list[Trial](), snapshot.history.purse()
    for _, old in sorted(_stored(snapshots, snapshot, snapshot.history.to_reissue()[:most]).items()):
        fidelity, promoted = old.planned_fidelity, old.proposed_by == PROMOTION
        if purse.affords(fidelity or 0, new=not promoted):
            purse.pay(fidelity or 0, new=not promoted)
            same = {name: getattr(old, name) for name in ("prediction", "root", "bracket", "bars")}
            number, proposed_by = (
                len(snapshot.history) + len(trials) + 1,
                PROMOTION if promoted else "reissue",
            )
            trials.append(
                _pending(
                    number, old.params, fidelity, proposed_by, parent=old.id, attempt=old.attempt + 1, **same
                )
            )
    return trials


def _scheduled(number: int, entry: Entry, parents: dict[int, Trial]) -> Trial:
    order = entry.order
    own = {"prediction": entry.prediction, "bracket": order.bracket, "bars": order.bars}
    if entry.choice:
        return _pending(
            number, entry.choice.params, order.fidelity, entry.choice.proposed_by, root=number, **own
        )
    parent = parents[entry.parent]
    return _pending(
        number, parent.params, order.fidelity, PROMOTION, parent=parent.id, root=parent.root, **own
    )


def _stored(snapshots: Snapshots, snapshot: Snapshot, ids: list[int]) -> dict[int, Trial]:
    if not ids:
        return {}
    with snapshots.database.read() as transaction:
        return transaction.trials(snapshot.study, ids)


def _pending(number: int, params: Params, fidelity: float | None, proposed_by: str, **fields: Any) -> Trial:
    return Trial(
        id=number,
        state="pending",
        params=params,
        planned=params,
        fidelity=fidelity or None,
        planned_fidelity=fidelity or None,
        proposed_by=proposed_by,
        created_at=datetime.now(UTC),
        **fields,
    )
