"""What a study believes, given its history. It serves ask, predict and best alike."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from asktell_server.engine.arrays import Array, Rows
from asktell_server.engine.history import History
from asktell_server.engine.models.curves import at_full_fidelity
from asktell_server.engine.models.family import Family
from asktell_server.engine.models.forest import Forest
from asktell_server.engine.models.preference import train_on_comparisons
from asktell_server.engine.models.results import MOST_MODELLED, Results
from asktell_server.engine.models.training import Surrogate, train
from asktell_server.engine.state import State
from asktell_server.spec import parts
from asktell_server.spec.fields import Params
from asktell_server.spec.goals import PREFERENCE
from asktell_server.spec.replies import Interval, Prediction

MEDIAN_AND_INTERVAL = ndtri(np.array([0.5, 0.025, 0.975]))
DOUBT = 1.4  # widens the robust GP's intervals: it was fitted to results that it chose, near the best
POINTS_AT_ONCE = 2048  # bounds the memory of a prediction


@dataclass(frozen=True)
class Model:
    history: History  # with the values at one rung for its results, if it is those that are modelled
    state: State
    surrogates: dict[str, Surrogate | Forest]  # by outcome; from two results on, if the method predicts
    curves: Surrogate | None = None  # the GP over settings and fidelities, under the default scheduler

    @property
    def predicts(self) -> bool:
        """Predictions are of full runs, and need results from such."""
        if self.curves:
            return bool(self.history.runs.finished.any())
        return bool(self.surrogates) and self.state.rung >= len(self.history.definition.rungs) - 1

    @cached_property
    def failure(self) -> Surrogate | None:
        """A GP on 1 for a run that failed and 0 for one that gave a result, once there are both."""
        trials = self.history.trials
        if not (trials.failed.any() and trials.told.any()):
            return None
        labels = np.where(trials.failed, 1.0, np.where(trials.told, 0.0, np.nan))
        results = Results(
            self.history.space, trials.points, trials.keys, labels, np.full(len(labels), np.nan)
        )
        return train(results, Family(parts.GaussianProcess(), self.history.features), self.state.failure_fit)

    @property
    def doubt(self) -> float:
        options = self.history.definition.resolved_method.surrogate
        return DOUBT if isinstance(options, parts.GaussianProcess) and options.robust else 1

    def predict(self, points: Array) -> list[Prediction]:
        columns = {outcome: self.intervals(outcome, points) for outcome in self.surrogates}
        return [{outcome: column[row] for outcome, column in columns.items()} for row in range(len(points))]

    def intervals(self, outcome: str, points: Array) -> list[Interval]:
        sign = self.history.definition.signs.get(outcome, -1)  # a preference is the higher the better
        surrogate, deviations = self.surrogates[outcome], self.doubt * MEDIAN_AND_INTERVAL
        chunks = (points[start : start + POINTS_AT_ONCE] for start in range(0, len(points), POINTS_AT_ONCE))
        return [each for some in chunks for each in intervals(sign * surrogate.quantiles(some, deviations))]

    def fixing(self, params: Params) -> Model:
        return replace(self, history=self.history.fixing(params)) if params else self

    def rated(self, surrogate: Surrogate | Forest) -> Array:
        """Its mean at each of its results, had they been run with the pinned values."""
        space = self.history.space
        if not space.pinned.any():
            return surrogate.fitted
        return surrogate.mean(space.placed(self.history.trials.points[surrogate.rows]))

    @cached_property
    def modelled(self) -> Rows:
        """The trials that some surrogate knows."""
        return np.unique(np.concatenate([surrogate.rows for surrogate in self.surrogates.values()]))

    def expected(self, points: Array) -> Array:
        """The median loss, with a column for each outcome that has a surrogate."""
        means = ((each, each.mean(points)) for each in self.surrogates.values())
        return np.column_stack([each.excess.inverse(each.warp.inverse(mean)) for each, mean in means])

    def recommend(self) -> Rows:
        """Of the trials within the space, the one that the model rates best, or its Pareto set, if any."""
        history = self.history
        rivals = history.comparable(history.inside)
        if history.definition.has_tradeoffs:
            if len(self.surrogates) == len(history.definition.outcomes):
                rows = self.modelled[(rivals & history.goals.met(history.trials.losses))[self.modelled]]
                expected = self.expected(history.space.placed(history.trials.points[rows]))
                if len(front := history.goals.front(expected, np.ones(len(rows), bool))):
                    return rows[front]
        elif self.predicts:
            [surrogate] = self.surrogates.values()
            if (eligible := rivals[surrogate.rows]).any():
                return surrogate.rows[eligible][[self.rated(surrogate)[eligible].argmin()]]
        return np.empty(0, np.intp)

    def rival(self) -> Rows:
        """In a preference study, the favourite, or else the latest sample, if there is one."""
        favourite = self.recommend()
        return (
            favourite if len(favourite) else np.flatnonzero(self.history.comparable(self.history.inside))[-1:]
        )

    def since(self, row: int) -> Model:
        """The model of a search that started over at a row, and knows no earlier result."""
        state = self.state.model_copy(update={"fits": self.state.fits_since_restart})
        return fit(self.history.since(row), state) if row else self


def intervals(quantiles: Array) -> list[Interval]:
    """From rows of a median and two ends."""
    rows = (quantiles + 0.0).tolist()  # no negative zero
    return [Interval(mean=median, low=min(ends), high=max(ends)) for median, *ends in rows]


def fit(history: History, state: State) -> Model:
    method, corrections = history.definition.resolved_method, int(history.trials.corrections.sum())
    forecasts = isinstance(method.scheduler, parts.Forecast)
    rung = _modelled_rung(history) if method.scheduler and not forecasts else 0
    if (corrections, rung) != (state.corrections, state.rung):  # what was learnt from a mistake goes with it
        state = state.unlearnt(corrections=corrections, rung=rung)
    if forecasts:
        return _fit_curves(history, state)
    if history.definition.by_preference:
        return _fit_comparisons(history, state)
    history, options = history.at_rung(rung) if method.scheduler else history, method.surrogate
    surrogates: dict[str, Surrogate | Forest] = {}
    for column, outcome in enumerate(history.definition.outcomes):
        results = history.results(column)
        if len(results.rows) < 2:
            continue
        if isinstance(options, parts.GaussianProcess):
            family = Family.of(options, history.features, history.definition)
            surrogates[outcome] = train(results, family, state.fits.get(outcome))
        elif isinstance(options, parts.Forest):
            surrogates[outcome] = Forest.of(results, history.features)
    fits = {outcome: each.fit for outcome, each in surrogates.items() if isinstance(each, Surrogate)}
    return Model(history, state.model_copy(update={"fits": fits}), surrogates)


def _fit_comparisons(history: History, state: State) -> Model:
    options = history.definition.resolved_method.surrogate
    assert isinstance(options, parts.GaussianProcess)
    surrogate = train_on_comparisons(history, Family(options, history.features), state.fits.get(PREFERENCE))
    if surrogate is None:
        return Model(history, state, {})
    return Model(
        history, state.model_copy(update={"fits": {PREFERENCE: surrogate.fit}}), {PREFERENCE: surrogate}
    )


def _modelled_rung(history: History) -> int:
    """The highest with enough results, as BOHB counts them, or else the one with most."""
    counts = np.sum(~np.isnan(history.runs.latest[:, :-1]), axis=0)
    enough = np.flatnonzero(counts >= history.space.dimensions + 3)
    return int(enough[-1] if len(enough) else counts.argmax())


def _fit_curves(history: History, state: State) -> Model:
    """The surrogate is the curves' GP at full fidelity. Its results are the runs that went furthest."""
    results, [outcome] = history.curves(), history.definition.outcomes
    rows = np.flatnonzero(history.comparable())
    if len(results.rows) < 2 or not len(rows):
        return Model(history, state, {})
    family = Family(parts.GaussianProcess(robust=True), history.features, of_curves=True)
    curves = train(results, family, state.fits.get(outcome))
    rows = np.sort(rows[np.argsort(history.trials.losses[rows, 0])[:MOST_MODELLED]])
    posterior, luck = at_full_fidelity(curves.posterior, history.trials.points[rows])
    full = replace(curves, posterior=posterior, rows=rows, noise=curves.noise + luck)
    return Model(history, state.model_copy(update={"fits": {outcome: curves.fit}}), {outcome: full}, curves)
