"""What each panel shows. They are drawn in a background process, which must not need FastAPI."""

from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from asktell_server.dashboard import model_figures, result_figures
from asktell_server.dashboard.rendering import render
from asktell_server.spec.errors import Conflict, Invalid
from asktell_server.spec.insights import ContourQuery, SlicesQuery, ViewQuery
from asktell_server.spec.replies import Study
from asktell_server.spec.requests import StudyQuery
from asktell_server.spec.roles import Grant
from asktell_server.studies import beliefs, catalogue, insights
from asktell_server.studies.browsing import ROWS, Browse, browse
from asktell_server.studies.lookup import find_study, find_trial

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots

Context = dict[str, Any]

RUNNING = 1000  # pending trials that a glance sorts by worker
TRADEOFFS = 6


class Paged(StudyQuery):
    page: int = Field(1, ge=1)


class OneTrial(StudyQuery):
    trial: int = Field(ge=1)


def glance(snapshots: Snapshots, study: Study, query: StudyQuery) -> Context:
    pending = catalogue.list_trials(snapshots.database, study.name, study.uid, 0, RUNNING, "pending").trials
    history = snapshots.of(study.name, study.uid).history
    best = beliefs.best(snapshots, study.name, study.uid, "evaluated", {})
    ranked = sorted(best.recommended, key=lambda each: [i.mean for i in (each.prediction or {}).values()])
    return {
        "best": best,
        "tradeoffs": ranked[:: len(ranked) // ROWS + 1],
        "spans": {
            each.name: [trial.values[each.name] for trial in best.observed]
            for each in study.objectives
            if best.observed
        },
        "pending": pending,
        "charged": int(history.trials.charged.sum()),
        "fidelity_spent": float(history.runs.costs.sum()),
    }


def results(snapshots: Snapshots, study: Study, query: StudyQuery) -> Context:
    progress = insights.progress(snapshots, study.name, query)
    if study.feedback == "preference":
        snapshot = snapshots.of(study.name, study.uid)
        progress.front = snapshot.timeline.points(snapshot.model.rival())
    curves = insights.learning_curves(snapshots, study.name, query)
    objectives = [each.name for each in study.objectives]
    limited = [(objectives[0], name) for name in study.outcomes[len(objectives) :]]
    pairs = [*combinations(objectives, 2), *limited][:TRADEOFFS]
    return {
        "progress": progress,
        "curves": curves,
        "over_time": {each: result_figures.over_time(study, progress, each) for each in objectives},
        "tradeoffs": {pair: result_figures.tradeoff(study, progress, *pair) for pair in pairs},
        "learning": curves.curves and result_figures.learning(study, curves),
        "parallel": progress.sample and result_figures.parallel(study, progress),
    }


def slices(snapshots: Snapshots, study: Study, query: SlicesQuery) -> Context:
    found = insights.slices(snapshots, study.name, query)
    total = len(snapshots.of(study.name, study.uid).timeline.rows)
    return {"slices": found, "figures": model_figures.slices(study, found), "total": total}


def contour(snapshots: Snapshots, study: Study, query: ContourQuery) -> Context:
    try:
        found = insights.contour(snapshots, study.name, query)
    except (Conflict, Invalid) as refusal:
        return {"contour": None, "reason": str(refusal)}
    return {"contour": found, "figure": model_figures.contour(study, found)}


def verdict(snapshots: Snapshots, study: Study, query: ViewQuery) -> Context:
    try:
        found = insights.diagnostics(snapshots, study.name, query)
    except Conflict:
        return {"found": None}
    snapshot = snapshots.of(study.name, study.uid)
    space = snapshot.history.space
    points = snapshot.history.trials.points[snapshot.timeline.rows[: found.results]]
    alike = ((points == points[:1]) & space.applies(points) & ~space.context).all(axis=0)
    names = [each.name for each, same in zip(space.parameters, alike, strict=True) if same]
    untried = [name for name in names if found.importance.get(name)]  # a constant has none
    return {"found": found, "untried": untried}


def diagnostics(snapshots: Snapshots, study: Study, query: ViewQuery) -> Context:
    found = (context := verdict(snapshots, study, query))["found"]
    return context | {"figure": found and found.checks and model_figures.left_out(found)}


def worksheet(snapshots: Snapshots, study: Study, query: Paged) -> Context:
    pending = Browse(uid=study.uid, state="pending", order="ascending", page=query.page)
    page, favourite = browse(snapshots.database, study.name, pending), None
    if study.feedback == "preference":
        snapshot = snapshots.of(study.name, study.uid)
        favourite = snapshot.last_of(snapshot.model.rival())
    return {"page": page, "favourite": favourite}


def table(snapshots: Snapshots, study: Study, query: Browse) -> Context:
    return {"page": browse(snapshots.database, study.name, query)}


def trial(snapshots: Snapshots, study: Study, query: OneTrial) -> Context:
    with snapshots.database.read() as transaction:
        stored = find_study(transaction, study.name, study.uid)
        return {"trial": find_trial(stored, transaction.trials(stored, [query.trial]), query.trial)}


class Panel(NamedTuple):
    context: Callable[[Snapshots, Study, Any], Context]
    query: type[StudyQuery]


PANELS = {  # by template
    "card": Panel(glance, StudyQuery),
    "glance": Panel(glance, StudyQuery),
    "verdict": Panel(verdict, ViewQuery),
    "results": Panel(results, StudyQuery),
    "slices": Panel(slices, SlicesQuery),
    "contour": Panel(contour, ContourQuery),
    "diagnostics": Panel(diagnostics, ViewQuery),
    "worksheet": Panel(worksheet, Paged),
    "table": Panel(table, Browse),
    "trial": Panel(trial, OneTrial),
}


def drawn(snapshots: Snapshots, name: str, panel: str, query: StudyQuery, grant: Grant) -> str:
    study = catalogue.show_study(snapshots.database, name, query.uid, candidates=False)
    context = PANELS[panel].context(snapshots, study, query)
    return render(f"panels/{panel}", study=study, query=query, grant=grant, **context)
