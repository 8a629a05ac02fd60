"""The trials of a study with a fidelity, as learning curves. A chain is the trials that share a root."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asktell_server.engine.arrays import Array, Mask, Rows
from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import Trial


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
    losses: Array  # the curve; NaN where nothing is known
    fidelities: Array  # of those losses
    watched: Mask  # it has bars
    reporting: Mask  # it reported before its end

    @classmethod
    def of(cls, definition: Definition, trials: Sequence[Trial]) -> Self:
        curves = np.full((2, len(trials), len(definition.rungs) + 1), np.nan)
        for row, trial in enumerate(trials):
            for column, point in _curve(definition, trial).items():
                curves[:, row, column] = point
        outcome = definition.outcomes[0]
        return cls(
            roots=np.array([trial.root - 1 for trial in trials], np.intp),
            brackets=np.array([-1 if trial.bracket is None else trial.bracket for trial in trials], np.intp),
            goals=np.array([trial.planned_fidelity or trial.fidelity for trial in trials], float),
            costs=np.array([_cost(trial) for trial in trials], float),
            reached=np.array(
                [t.fidelity if outcome in t.values and not t.excluded else np.nan for t in trials], float
            ),
            losses=definition.objectives[0].sign * curves[1],
            fidelities=curves[0],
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

    def last_of_each_chain(self, among: Mask) -> Rows:
        rows = np.flatnonzero(among)[::-1]
        return np.sort(rows[np.unique(self.roots[rows], return_index=True)[1]])

    def furthest(self, among: Mask) -> Mask:
        """Of some trials with results, those that ran to the highest fidelity."""
        return among & (self.reached == self.reached[among].max(initial=0))


def _curve(definition: Definition, trial: Trial) -> dict[int, tuple[float, float]]:
    if trial.excluded or trial.state in ("failed", "cancelled"):
        return {}
    values = {mark.fidelity: mark.value for mark in trial.milestones}
    if trial.fidelity is not None and (result := trial.values.get(definition.outcomes[0])) is not None:
        values = {fidelity: value for fidelity, value in values.items() if fidelity < trial.fidelity}
        values[trial.fidelity] = result
    curve: dict[int, tuple[float, float]] = {}
    for point in sorted(values.items()):
        rung = definition.rung_at(point[0])
        if rung >= 0 and (rung not in curve or trial.values):
            curve[-1 if rung in curve else rung] = point
    return curve


def _cost(trial: Trial) -> float:
    if trial.planned is None or trial.state in ("cancelled", "expired"):
        return 0
    return max([trial.fidelity or 0, *(mark.fidelity for mark in trial.milestones[-1:])])
