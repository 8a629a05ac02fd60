"""One outcome as a model sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.stats import spearmanr

from asktell_server.engine.acquisition.worth import Acquisition, rate
from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.batch import Batch
from asktell_server.engine.insight.checks import checks
from asktell_server.engine.insight.headroom import headroom
from asktell_server.engine.insight.importance import importance
from asktell_server.engine.insight.progress import Timeline
from asktell_server.engine.insight.sections import ticks, varied
from asktell_server.engine.model import MEDIAN_AND_INTERVAL, Model, intervals
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.propose import next_rng
from asktell_server.engine.samplers.choice import sampler_of
from asktell_server.engine.samplers.ground import Ground
from asktell_server.spec.fields import Params
from asktell_server.spec.insights import Contour, Diagnostics, Point, Slice
from asktell_server.spec.replies import Interval

SLICE_TICKS, CONTOUR_TICKS = 61, 27


@dataclass(frozen=True)
class View:
    model: Model
    timeline: Timeline
    outcome: str
    seed: int

    @property
    def predicts(self) -> bool:
        return self.model.predicts and self.outcome in self.model.surrogates

    @cached_property
    def _ground(self) -> Ground:
        """That of the next ask, so that even a random acquisition is the one that it will climb."""
        history = self.model.history
        batch = Batch(history.space, history.settings_of(history.trials.taken), 1)
        return Ground.of(self.model, self.model.failure, batch, next_rng(history, self.seed))

    @cached_property
    def _acquisition(self) -> Acquisition:
        return sampler_of(self._ground).acquisition(self._ground)

    @cached_property
    def _ranked(self) -> list[int]:
        """The rows of the modelled results: the recommended ones first, and then from best to worst."""
        model, history, surrogate = self.model, self.model.history, self.model.surrogates[self.outcome]
        rows, merits = surrogate.rows, model.rated(surrogate)
        if history.definition.has_tradeoffs and not np.isnan(target := history.goals.targets[self._column]):
            merits = abs(surrogate.excess.inverse(surrogate.warp.inverse(merits)) / 2 - target / 2)
        return rows[np.lexsort([merits, ~history.inside[rows], ~np.isin(rows, model.recommend())])].tolist()

    @property
    def _column(self) -> int:
        return self.model.history.definition.outcomes.index(self.outcome)

    def _centre(self, columns: list[int]) -> tuple[Array, Params] | None:
        """The best setting in which these parameters apply."""
        history, space = self.model.history, self.model.history.space
        points = space.placed(history.trials.points[self._ranked])
        for index in np.flatnonzero(space.applies(points)[:, columns].all(axis=1))[:1]:
            if space.contains(point := points[[index]])[0]:
                [trial] = self.timeline.load([self._ranked[index] + 1]).values()
                return point[0], history.in_context(trial.params)
            return (point := space.project(point))[0], space.decode(point)[0]
        return None

    def _predictions(self, points: Array, possible: Mask, centre: Array) -> list[Interval | None]:
        if self.model.history.definition.by_preference:
            found = iter(self._leads(points[possible], centre))
        else:
            found = iter(self.model.intervals(self.outcome, points[possible]))
        return [next(found) if each else None for each in possible]

    def _leads(self, points: Array, favourite: Array) -> list[Interval]:
        """Comparisons leave the level of all preferences open, which would swamp the band."""
        surrogate = cast(Surrogate, self.model.surrogates[self.outcome])
        moments = surrogate.posterior.at(np.vstack([favourite, points]))
        variance = (moments.variance + moments.variance[0] - 2 * moments.covariance_with(0)).clip(0)
        deviations = self.model.doubt * MEDIAN_AND_INTERVAL
        return intervals(-surrogate.losses(moments.mean - moments.mean[0], variance, deviations))[1:]

    def sample(self, parameters: list[str]) -> list[Point]:
        history = self.timeline.history
        rows = self.timeline.rows[history.comparable()[self.timeline.rows]]
        return self.timeline.points(self.timeline.sample(rows), parameters)

    def slice(self, column: int) -> Slice:
        history, name = self.model.history, self.model.history.space.parameters[column].name
        if not self.predicts or not (centre := self._centre([column])):
            return Slice(parameter=name, through=None, values=[], predictions=[], acquisition=[])
        values, coordinates = ticks(history, column, centre[0], SLICE_TICKS)
        points = varied(history, centre[0], [column], coordinates[:, None])
        possible = history.space.contains(points)
        chosen = possible & ~history.space.context[column]
        worth = iter(self._relative(rate(self._acquisition, points[chosen])).tolist())
        return Slice(
            parameter=name,
            through=centre[1],
            values=values,
            predictions=self._predictions(points, possible, centre[0]),
            acquisition=[next(worth) if each else None for each in chosen],
        )

    def _relative(self, worth: Array) -> Array:
        worth = worth - worth.max(initial=-np.inf)
        return np.exp(worth) if self._ground.function.logarithmic else 1 - worth / worth.min(initial=-1e-12)

    def contour(self, x: int, y: int, suggestion: Params | None) -> Contour | None:
        history = self.model.history
        if not (centre := self._centre([x, y])):
            return None
        (x_values, across), (y_values, up) = (ticks(history, c, centre[0], CONTOUR_TICKS) for c in (x, y))
        grid = np.column_stack([np.tile(across, len(up)), up.repeat(len(across))])
        points = varied(history, centre[0], [x, y], grid)
        possible = history.space.contains(points) & history.space.applies(points)[:, [x, y]].all(axis=1)
        cells = iter(self._predictions(points, possible, centre[0]))
        names = [history.space.parameters[column].name for column in (x, y)]
        return Contour(
            outcome=self.outcome,
            x=names[0],
            y=names[1],
            through=centre[1],
            x_values=x_values,
            y_values=y_values,
            predictions=[[next(cells) for _ in across] for _ in up],
            sample=self.sample(names),
            suggestion=suggestion,
        )

    @property
    def _rng(self) -> Random:
        return np.random.default_rng(0)

    @cached_property
    def importance(self) -> dict[str, float]:
        return importance(self.model.history, self.model.surrogates[self.outcome], self._rng)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        history, surrogate = self.model.history, self.model.surrogates[self.outcome]
        each, room = [] if history.definition.by_preference else checks(self.model, self.outcome), None
        trusted = [check for check in each if not check.ignored]
        pairs = np.array([(check.measured, check.predicted.mean) for check in trusted])
        varies = len(pairs) > 2 and (pairs.min(axis=0) < pairs.max(axis=0)).all()
        if varies and isinstance(surrogate, Surrogate) and self._column < history.goals.objectives:
            [centre] = history.space.project(history.space.placed(history.trials.points[self._ranked[:1]]))
            room = headroom(replace(self._ground, centre=centre, rng=self._rng), surrogate, self._column)
        within = [check.predicted.low <= check.measured <= check.predicted.high for check in trusted]
        return Diagnostics(
            outcome=self.outcome,
            results=len(self.timeline.rows),
            checks=each,
            rank_correlation=spearmanr(*pairs.T).statistic if varies else None,
            coverage=np.mean(within) if varies else None,
            importance=self.importance,
            headroom=room,
        )
