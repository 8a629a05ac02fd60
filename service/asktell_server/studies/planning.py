"""Works out what a study hands out next. It runs in an engine process, and stores nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, naming, show
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import PROMOTION, Trial
from asktell_server.studies.shortages import ENDS, EXPIRES, explain

if TYPE_CHECKING:
    from asktell_server.engine.history import History
    from asktell_server.engine.schedule import Entry
    from asktell_server.studies.snapshots import Snapshot, Snapshots


@dataclass(frozen=True)
class Plan:
    revision: int  # of the study that it was made for
    trials: list[Trial]
    engine_state: str | None
    room: float  # for more trials, these included
    shortage: str | None  # why there are fewer trials than were wanted
    unless: str | None  # how a pending trial could still end the shortage
    wanted: int  # new trials
    repeats: bool  # whether its settings may be ones that were run before
    rivals: list[Trial | None]  # for each trial, any earlier one that it is to be compared with


def plan(snapshots: Snapshots, name: str, uid: str, wanted: int, fixed: Params) -> Plan:
    """Settings whose lease ran out go first."""
    snapshot = snapshots.of(name, uid)
    history, definition, rival = snapshot.history, snapshot.study.definition, None
    fixed = definition.accept_fixed(fixed)
    if definition.by_preference:  # an ask is rounded up to pairs
        rival = snapshot.last_of(snapshot.model.rival())
        wanted = (wanted + 1) // 2 * (1 if rival else 2)
    in_pairs = definition.by_preference and not rival

    count, exact = min(wanted, limits.TRIALS - len(history)), _is_whole(definition, fixed)
    if exact:
        trials, engine_state, exhausted = _exactly(snapshot, fixed, count), None, False
    else:
        trials, engine_state, exhausted = _chosen(snapshot, fixed, count)
    for trial in trials:
        trial.assumed = [name for name in definition.contexts if name in trial.params and name not in fixed]
    room = history.purse().settings + sum(trial.proposed_by == PROMOTION for trial in trials)

    shortage, unless = None, EXPIRES if history.trials.leased.any() else None
    if len(trials) < wanted:
        lacks_rival = in_pairs and bool(history.trials.pending.any())  # a comparison brings one
        shared = fixed | _shared(definition, trials)
        shortage, passing = explain(history.updated(trials), exhausted, shared, lacks_rival)
        unless = ENDS if passing else unless

    rivals = [rival] * len(trials)
    if in_pairs and len(trials) % 2:  # the odd one meets a pending trial
        rivals[-1] = snapshot.last_of(history.trials.pending.nonzero()[0])
        trials = trials if rivals[-1] else trials[:-1]
    repeats = exact or definition.replicates or rival is not None
    return Plan(
        snapshot.study.revision, trials, engine_state, room, shortage, unless, wanted, repeats, rivals
    )


def _is_whole(definition: Definition, fixed: Params) -> bool:
    return bool(fixed) and not definition.missing(fixed)


def _shared(definition: Definition, trials: list[Trial]) -> Params:
    return {name: trial.params[name] for trial in trials[:1] for name in definition.per_batch}


def _exactly(snapshot: Snapshot, fixed: Params, count: int) -> list[Trial]:
    """A baseline or a replicate, at full fidelity."""
    history, definition, purse = snapshot.history, snapshot.study.definition, snapshot.history.purse()
    with naming("fixed"):
        params = definition.accept(history.space.pins | fixed)
    if not history.space.contains(point := history.space.encode([params]), exactly=True):
        raise Invalid(f"fixed {show(fixed)} is forbidden or breaks a constraint; fix another setting")
    prediction = snapshot.model.predict(point)[0] if snapshot.model.predicts else None
    trials, fidelity = list[Trial](), definition.fidelity.high if definition.fidelity else 0
    while len(trials) < count and purse.affords(fidelity, new=True):
        purse.pay(fidelity, new=True)
        number = len(history) + len(trials) + 1
        trials.append(_pending(number, params, fidelity, "fixed", root=number, prediction=prediction))
    return trials


def _chosen(snapshot: Snapshot, fixed: Params, count: int) -> tuple[list[Trial], str | None, bool]:
    """The trials, the engine's next state, and whether the space is exhausted."""
    history, definition = snapshot.history.fixing(fixed), snapshot.study.definition
    if fixed and definition.fidelity:
        raise Invalid("fixed names only some parameters, which a fidelity's promotions cannot keep; name all")
    trials = _reissues(snapshot, history, count)
    if len(trials) == count or not (history.updated(trials).purse().settings or definition.fidelity):
        return trials, None, False
    schedule = snapshot.schedule(count - len(trials), trials, fixed | _shared(definition, trials))
    parents = snapshot.trials([entry.parent for entry in schedule.entries if entry.parent])
    for entry in schedule.entries:
        trials.append(_scheduled(history, len(history) + len(trials) + 1, entry, parents))
    return trials, schedule.state.model_dump_json(), schedule.exhausted


def _reissues(snapshot: Snapshot, history: History, most: int) -> list[Trial]:
    trials, purse = list[Trial](), history.purse()
    for _, old in sorted(snapshot.trials(history.to_reissue()[:most]).items()):
        fidelity, promoted = old.planned_fidelity, old.proposed_by == PROMOTION
        fits = _shared(history.definition, trials).items() <= old.params.items()
        if fits and purse.affords(fidelity or 0, new=not promoted):
            purse.pay(fidelity or 0, new=not promoted)
            same = {name: getattr(old, name) for name in ("prediction", "root", "bracket", "bars")}
            number, proposed_by = len(history) + len(trials) + 1, PROMOTION if promoted else "reissue"
            params = history.in_context(old.params)
            trials.append(
                _pending(
                    number, params, fidelity, proposed_by, parent=old.id, attempt=old.attempt + 1, **same
                )
            )
    return trials


def _scheduled(history: History, number: int, entry: Entry, parents: dict[int, Trial]) -> Trial:
    order = entry.order
    own = {"prediction": entry.prediction, "bracket": order.bracket, "bars": order.bars}
    if entry.choice:
        return _pending(
            number, entry.choice.params, order.fidelity, entry.choice.proposed_by, root=number, **own
        )
    parent = parents[entry.parent]
    params = history.in_context(parent.params)
    return _pending(number, params, order.fidelity, PROMOTION, parent=parent.id, root=parent.root, **own)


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
