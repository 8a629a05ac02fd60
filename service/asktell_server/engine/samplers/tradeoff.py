"""The GP's choice under several objectives, a target, or limits on outcomes."""

from dataclasses import replace
from functools import reduce
from typing import cast

import numpy as np

from asktell_server.engine.acquisition.hypervolume import Boxes, hypervolume_improvement
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import chance_between
from asktell_server.engine.acquisition.worth import Acquisition, plus, rate
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.training import Surrogate
from asktell_server.engine.samplers.ground import Ground

SURVEY = 128  # settings from all over the space, whose predictions count towards each objective's range
BEYOND = 0.03  # the reference lies this share of each objective's range beyond its worst value
FURTHEST = 1e9  # typical excesses, at which a target or a limit is taken to lie at most
CLOSE_ENOUGH = 1e-6  # to a target, in typical excesses


class Tradeoff:
    """It works in each outcome's typical excesses, and leaves out the outcomes that have no model yet."""

    most_searches = 32

    def __init__(self, ground: Ground, doubt: float = 1.0) -> None:
        """`doubt` scales the objectives' variances."""
        model, history, self._doubt = ground.model, ground.model.history, doubt
        self._surrogates = cast(list[Surrogate], list(model.surrogates.values()))
        self._posteriors = [ground.without_the_silent(surrogate) for surrogate in self._surrogates]
        columns = [history.definition.outcomes.index(outcome) for outcome in model.surrogates]
        goals = history.goals.rescaled(columns, [surrogate.excess.uncut for surrogate in self._surrogates])
        self._goals = goals = replace(goals, targets=goals.targets.clip(-FURTHEST, FURTHEST))
        self._known = ground.space.placed(history.trials.points[model.modelled])
        expected = self._expected(self._known)
        shortfalls = self._shortfalls(expected)
        self._front = goals.front(expected, ground.space.contains(self._known))
        anywhere = self._shortfalls(self._expected(ground.space.sample(SURVEY, ground.rng)))
        anywhere = np.vstack([shortfalls, anywhere])
        self._boxes = Boxes.below(anywhere.max(axis=0) + BEYOND * np.ptp(anywhere, axis=0).clip(1))
        for point in sorted(shortfalls[self._front], key=tuple):
            self._boxes = self._boxes.without(point)

    def _expected(self, points: Array) -> Array:
        return np.column_stack([each.warp.inverse(each.mean(points)) for each in self._surrogates])

    def _shortfalls(self, expected: Array) -> Array:
        targets = self._goals.targets[: self._goals.objectives]
        return self._goals.shortfalls(expected).clip(np.where(np.isnan(targets), -np.inf, CLOSE_ENOUGH))

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        acquisition = self.acquisition(ground)
        homes = self._known[self._front] if len(self._front) else self._known
        row = ground.rng.integers(len(homes)) if len(self._front) else rate(acquisition, homes).argmax()
        region = replace(ground.region(), centre=ground.space.project(homes[[row]])[0])
        return ground.best_in(region, acquisition, picks), "gp"

    def acquisition(self, ground: Ground) -> Acquisition:
        """Running trials come out as predicted. Until a setting meets the limits, only those count."""
        goals, count, boxes, running = self._goals, self._goals.objectives, self._boxes, ground.running
        posteriors, believed = [each.believing(running) for each in self._posteriors], self._expected(running)
        for point in self._shortfalls(believed[goals.met(believed)]):
            boxes = boxes.without(point)
        terms, warps = list[Acquisition](), [surrogate.warp for surrogate in self._surrogates]
        for posterior, warp, ends in zip(
            posteriors, warps, np.transpose([goals.low, goals.high]), strict=True
        ):
            if np.isfinite(ends).any():
                terms.append(
                    Outlook.of(posterior).marginal(
                        chance_between(*warp.extended(ends.clip(-FURTHEST, FURTHEST)))
                    )
                )
        if count and (not terms or len(self._front) or goals.met(believed).any()):
            terms.append(
                hypervolume_improvement(
                    posteriors[:count], warps[:count], goals.targets[:count], boxes, self._doubt
                )
            )
        return ground.wary(reduce(plus, terms))
