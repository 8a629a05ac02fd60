"""Works out what a study hands out next. It runs in an engine process, and stores nothing."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from asktell_server.spec import limits
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import Trial

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshot, Snapshots

EXHAUSTED = "the space is exhausted: every setting is pending or has been run"


@dataclass(frozen=True)
class Plan:
    revision: int  # of the study that it was made for
    trials: list[Trial]
    engine_state: str | None
    room: int  # for more trials, these included
    shortage: str | None  # why there are fewer trials than were wanted
    leased: bool  # whether a pending trial could still expire


def plan(snapshots: Snapshots, name: str, uid: str, wanted: int) -> Plan:
    """Settings whose lease ran out go first."""
    snapshot = snapshots.of(name, uid)
    history, engine_state = snapshot.history, None
    room, spent = _room(snapshot)
    count, shortage = min(wanted, room), spent if room < wanted else None
    trials = _reissues(snapshots, snapshot, count)
    if len(trials) < count:
        proposal = snapshot.propose(count - len(trials), beside=trials)
        for choice, prediction in zip(proposal.choices, proposal.predictions, strict=True):
            number = len(history) + len(trials) + 1
            trials.append(_pending(number, choice.params, choice.proposed_by, prediction=prediction))
        engine_state, shortage = (
            proposal.state.model_dump_json(),
            EXHAUSTED if len(trials) < count else shortage,
        )
    return Plan(
        snapshot.study.revision, trials, engine_state, room, shortage, history.trials.leased.any().item()
    )


def _room(snapshot: Snapshot) -> tuple[int, str]:
    """How many more trials may be handed out, and what to say once they have been."""
    history = snapshot.history
    rooms = [(limits.TRIALS - len(history), f"the study is full at {limits.TRIALS:,} trials")]
    if budget := history.definition.budget:
        left = max(budget - int(history.trials.charged.sum()), 0)
        rooms.append((left, f"the budget of {budget:,} trials is spent"))
    return min(rooms)


def _reissues(snapshots: Snapshots, snapshot: Snapshot, most: int) -> list[Trial]:
    if not (ids := snapshot.history.to_reissue()[:most]):
        return []
    with snapshots.database.read() as transaction:
        expired = transaction.trials(snapshot.study, ids).values()
    return [
        _pending(
            number, old.params, "reissue", prediction=old.prediction, parent=old.id, attempt=old.attempt + 1
        )
        for number, old in enumerate(sorted(expired, key=lambda old: old.id), len(snapshot.history) + 1)
    ]


def _pending(number: int, params: Params, proposed_by: str, **fields: Any) -> Trial:
    return Trial(
        id=number,
        state="pending",
        params=params,
        planned=params,
        proposed_by=proposed_by,
        created_at=datetime.now(UTC),
        **fields,
    )
