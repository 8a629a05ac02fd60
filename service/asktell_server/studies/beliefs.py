"""What the model makes of a study. Reading stores nothing, so it never changes a suggestion."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Conflict, naming, show
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import Best, Predictions, Recommendation
from asktell_server.spec.requests import Predict, Scope
from asktell_server.studies.lookup import find_study

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots


def best(snapshots: Snapshots, name: str, uid: str | None, scope: Scope, fixed: Params) -> Best:
    snapshot = snapshots.of(name, uid)
    fixed, model = snapshot.study.definition.accept_fixed(fixed), snapshot.model
    history, (recommended, untried) = snapshot.history.fixing(fixed), snapshot.recommend(fixed, scope)
    if history.definition.by_preference:  # nothing is measured
        observed = snapshot.recommend(fixed, "evaluated")[0]
    else:
        chosen = fixed.keys() - set(history.definition.contexts)
        observed = (history.best_measured(history.inside if chosen else True) + 1).tolist()
    if history.goals.objectives > 1:
        losses = history.trials.losses[:, 0]
        observed, recommended = (sorted(ids, key=lambda n: losses[n - 1]) for ids in (observed, recommended))
    with snapshots.database.read() as transaction:
        study = find_study(transaction, name, snapshot.study.uid)
        trials = transaction.trials(study, {*observed, *recommended})
    settings = [history.in_context(trials[number].params) for number in recommended] + untried
    predictions = model.predict(history.space.encode(settings)) if model.predicts else []
    return Best(
        observed=[trials[number] for number in observed],
        recommended=[
            Recommendation(params=params, prediction=prediction, trial=number)
            for params, prediction, number in zip_longest(settings, predictions, recommended)
        ],
    )


def predict(snapshots: Snapshots, name: str, request: Predict) -> Predictions:
    snapshot = snapshots.of(name, request.uid)
    definition, settings = snapshot.study.definition, []
    for index, point in enumerate(request.points):
        with naming(f"points[{index}]"):
            settings.append(snapshot.history.space.pins | definition.accept(definition.respelt(point)))
    if not (model := snapshot.model).predicts:
        raise no_model(definition)
    return Predictions(predictions=model.predict(model.history.space.encode(settings)))


def no_model(definition: Definition) -> Conflict:
    if (surrogate := definition.resolved_method.surrogate.type) in ("none", "tpe"):
        return Conflict(f'the surrogate is {show(surrogate)}; predicting needs a "gp" or a "forest"')
    needed = "a comparison" if definition.by_preference else "at least two results"
    if definition.rungs:
        needed = f"more results at the fidelity {definition.rungs[-1]}"
    return Conflict(f"there is no model yet; tell {needed} first")
