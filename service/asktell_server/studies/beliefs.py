"""What the model makes of a study. Reading stores nothing, so it never changes a suggestion."""

from __future__ import annotations

from typing import TYPE_CHECKING

from asktell_server.spec.errors import Conflict, Invalid, show
from asktell_server.spec.replies import Best, Predictions, Recommendation
from asktell_server.spec.requests import Predict, Scope
from asktell_server.studies.lookup import find_study

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots


def best(snapshots: Snapshots, name: str, uid: str | None, scope: Scope) -> Best:
    snapshot = snapshots.of(name, uid)
    model, history = snapshot.model, snapshot.history
    observed = history.best_measured()
    recommended = model.recommend() or history.best_measured(history.space.contains(history.trials.points))
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, snapshot.study.uid)
        trials = transaction.trials(study, {number for number in (observed, recommended) if number})
    recommendations = []
    untried = snapshot.most_promising if scope == "domain" else None
    if params := untried or (trials[recommended].params if recommended else None):
        prediction = model.predict(history.space.encode([params]))[0] if model.predicts else None
        recommendations = [
            Recommendation(params=params, prediction=prediction, trial=None if untried else recommended)
        ]
    return Best(observed=[trials[observed]] if observed else [], recommended=recommendations)


def predict(snapshots: Snapshots, name: str, request: Predict) -> Predictions:
    snapshot = snapshots.of(name, request.uid)
    definition, settings = snapshot.study.definition, []
    for index, point in enumerate(request.points):
        try:
            settings.append(definition.accept(point))
        except Invalid as error:
            raise Invalid(f"points[{index}]: {error}") from None
    if (surrogate := definition.resolved_method.surrogate.type) in ("none", "tpe"):
        raise Conflict(
            f'study {show(name)} has the surrogate {show(surrogate)}; predicting needs a "gp" or a "forest"'
        )
    model = snapshot.model
    if not model.predicts:
        needed = (
            f"more results at the fidelity {definition.rungs[-1]}"
            if definition.rungs
            else "at least two results"
        )
        raise Conflict(f"study {show(name)} has no model yet; tell {needed} first")
    return Predictions(predictions=model.predict(model.history.space.encode(settings)))
