"""The trials of a study with a fidelity, as learning curves. A chain is the trials that share a root."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asktell_server.engine.arrays import Array, Mask, Rows
from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import Mark, Trial


@dataclass(frozen=True)
class Runs:
    """Row i describes trial i + 1.

    A curve has a column for the first value at each rung, and a last one for a result between two rungs.
    """

    roots: Rows
    brackets: Rows  # or -1
    goals: Array  # the fidelity that it was to run to
    costs: Array  # to the fidelity budget
    reached: Array  # the fidelity of its result, or NaN
    passed: Rows  # the rung of its result, or -1
    losses: Array  # the curve; NaN where nothing is known
    fidelities: Array  # of those losses
    watched: Mask  # it has bars
    reporting: Mask  # it reported before its end

    @classmethod
    def of(cls, definition: Definition, trials: Sequence[Trial]) -> Self:
        fidelities, values = np.full((2, len(trials), len(definition.rungs) + 1), np.nan)
        for row, trial in enumerate(trials):
            for column, mark in _curve(definition, trial).items():
                fidelities[row, column], values[row, column] = mark.fidelity, mark.value
        results = [_result(definition, trial) for trial in trials]
        return cls(
            roots=np.array([trial.root - 1 for trial in trials], np.intp),
            brackets=np.array([-1 if trial.bracket is None else trial.bracket for trial in trials], np.intp),
            goals=np.array([trial.planned_fidelity or trial.fidelity for trial in trials], float),
            costs=np.array([_cost(trial) for trial in trials], float),
            reached=np.array([result.fidelity if result else np.nan for result in results], float),
            passed=np.array(
                [_passed(definition, *pair) for pair in zip(trials, results, strict=True)], np.intp
            ),
            losses=definition.objectives[0].sign * values if trials else values,
            fidelities=fidelities,
            watched=np.array([bool(trial.bars) for trial in trials], bool),
            reporting=np.array([len(trial.milestones) > 1 for trial in trials], bool),
        )

    @cached_property
    def latest(self) -> Array:
        """The losses, without those that a later trial of the same chain has measured again."""
        latest = np.full(self.losses.shape, np.nan)
        for column, losses in enumerate(self.losses.T):
            rows = self.last_of_each_chain(~np.isnan(losses))
            latest[rows, column] = losses[rows]
        return latest

    @property
    def finished(self) -> Mask:
        """Which trials have a result at the top rung."""
        return self.passed == self.losses.shape[1] - 2

    def last_of_each_chain(self, among: Mask) -> Rows:
        rows = np.flatnonzero(among)[::-1]
        return np.sort(rows[np.unique(self.roots[rows], return_index=True)[1]])

    def furthest(self, among: Mask) -> Mask:
        """Of some trials with results, those that ran to the highest fidelity."""
        return among & (self.reached == self.reached[among].max(initial=0))


def _result(definition: Definition, trial: Trial) -> Mark | None:
    value = None if trial.excluded else trial.values.get(definition.outcomes[0])
    return None if value is None else Mark(fidelity=trial.fidelity, value=value)


def _passed(definition: Definition, trial: Trial, result: Mark | None) -> int:
    """A job that completes just short of its rung, as when it reports every 100 steps, has passed it."""
    if result is None:
        return -1
    rung = definition.rung_at(result.fidelity)
    goal = definition.rung_at(trial.planned_fidelity or 0)
    on_its_way = rung < 0 or result.fidelity > definition.rungs[rung]
    return goal if trial.state == "completed" and goal == rung + 1 and on_its_way else rung


def _curve(definition: Definition, trial: Trial) -> dict[int, Mark]:
    """By column."""
    if trial.excluded or trial.state in ("failed", "cancelled"):
        return {}
    result = _result(definition, trial)
    before = [mark for mark in trial.milestones if not result or mark.fidelity < result.fidelity]
    curve = {definition.rung_at(mark.fidelity): mark for mark in reversed(before)}
    if result:
        rung = _passed(definition, trial, result)
        curve[len(definition.rungs) if rung in curve and rung >= 0 else rung] = result
    return {column: mark for column, mark in curve.items() if column >= 0}


def _cost(trial: Trial) -> float:
    if trial.planned is None or trial.state == "expired":
        return 0
    reported = trial.milestones[-1].fidelity if trial.milestones else 0
    return reported if trial.state == "cancelled" else max(trial.fidelity or 0, reported)
