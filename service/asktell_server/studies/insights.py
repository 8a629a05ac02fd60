"""The data behind figures. They are worked out in a process that serves no ask, and store nothing."""

from collections.abc import Callable
from itertools import combinations, islice
from typing import TYPE_CHECKING

from pydantic import BaseModel

from asktell_server.spec.errors import Conflict, Invalid, show, suggest
from asktell_server.spec.fields import Params
from asktell_server.spec.goals import PREFERENCE
from asktell_server.spec.insights import (
    Contour,
    ContourQuery,
    Diagnostics,
    LearningCurve,
    LearningCurves,
    Progress,
    Slices,
    SlicesQuery,
    ViewQuery,
)
from asktell_server.spec.requests import StudyQuery
from asktell_server.spec.restrictions import find_parameter
from asktell_server.studies.beliefs import no_model
from asktell_server.studies.planning import plan

if TYPE_CHECKING:
    from asktell_server.engine.insight.view import View
    from asktell_server.studies.snapshots import Snapshot, Snapshots

CURVE_POINTS = 100  # of one trial
PAIRS_TRIED = 50  # in the search for two parameters that apply together


def as_json(snapshots: Snapshots, name: str, use_case: Callable[..., BaseModel], query: StudyQuery) -> str:
    return use_case(snapshots, name, query).model_dump_json()


def progress(snapshots: Snapshots, name: str, query: StudyQuery) -> Progress:
    return snapshots.of(name, query.uid).timeline.progress()


def learning_curves(snapshots: Snapshots, name: str, query: StudyQuery) -> LearningCurves:
    snapshot = snapshots.of(name, query.uid)
    if not snapshot.study.definition.fidelity:
        return LearningCurves(runs=0, curves=[])
    chains, [objective] = snapshot.timeline.chains(), snapshot.study.definition.outcomes
    trials, curves = snapshot.trials([number for chain in chains for number in chain]), []
    with snapshots.database.read() as transaction:
        reports = transaction.reports.thinned(snapshot.study.id, list(trials), CURVE_POINTS)
    for chain in chains:
        points = dict[float, float]()
        for trial in (trials[number] for number in chain if not trials[number].excluded):
            points |= reports.get(trial.id, {})
            if trial.fidelity is not None and objective in trial.values:
                points[trial.fidelity] = trial.values[objective]
        if order := sorted(points):
            last, values = trials[chain[-1]], [points[fidelity] for fidelity in order]
            curves.append(LearningCurve(trial=last.id, state=last.state, fidelities=order, values=values))
    return LearningCurves(runs=snapshot.history.settings, curves=curves)


def slices(snapshots: Snapshots, name: str, query: SlicesQuery) -> Slices:
    """Without a model they hold only the results."""
    snapshot = snapshots.of(name, query.uid)
    view, columns = _view(snapshot, query), range(len(snapshot.study.definition.parameters))
    some = [view.slice(column) for column in columns[query.start :][: query.limit]]
    return Slices(
        outcome=view.outcome,
        results=len(view.timeline.rows),
        slices=some,
        sample=view.sample([each.parameter for each in some]),
        suggestion=_suggestion(snapshots, snapshot, view),
    )


def contour(snapshots: Snapshots, name: str, query: ContourQuery) -> Contour:
    snapshot = snapshots.of(name, query.uid)
    parameters = snapshot.study.definition.parameter_by_name
    named = [find_parameter(each, parameters).name for each in (query.x, query.y) if each is not None]
    if len(parameters) < 2 or len({*named}) < len(named):
        raise Invalid("a contour needs two different parameters; for one, see its slice")
    view = _modelled(snapshot, query)
    ranked = [] if len(named) == 2 else [each for each in view.importance or parameters if each not in named]
    ranked.sort(key=lambda each: not parameters[each].numeric)
    suggestion = _suggestion(snapshots, snapshot, view)
    for others in islice(combinations(ranked, 2 - len(named)), PAIRS_TRIED):
        x, y = map([*parameters].index, [*others, *named] if query.x is None else [*named, *others])
        if found := view.contour(x, y, suggestion):
            return found
    raise Conflict("no result has both parameters of the contour; choose two that apply together")


def diagnostics(snapshots: Snapshots, name: str, query: ViewQuery) -> Diagnostics:
    return _modelled(snapshots.of(name, query.uid), query).diagnostics


def _view(snapshot: Snapshot, query: ViewQuery) -> View:
    outcomes = snapshot.study.definition.outcomes or [PREFERENCE]
    if query.outcome not in (None, *outcomes):
        raise Invalid(f"outcome {show(query.outcome)} is unknown; {suggest(query.outcome, outcomes)}")
    return snapshot.view(query.outcome or outcomes[0], query.results)


def _modelled(snapshot: Snapshot, query: ViewQuery) -> View:
    if not (view := _view(snapshot, query)).predicts:
        raise no_model(snapshot.study.definition)
    return view


def _suggestion(snapshots: Snapshots, snapshot: Snapshot, view: View) -> Params | None:
    if len(later := snapshot.timeline.rows[len(view.timeline.rows) :]):
        return snapshot.timeline.points(later[:1])[0].params
    trials = plan(snapshots, snapshot.study.definition.name, snapshot.study.uid, 1, {}).trials
    return trials[0].params if trials else None
