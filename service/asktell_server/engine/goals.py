"""A study's objectives and limits, as arrays with an entry for each outcome. The objectives come first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import moocore
import numpy as np

from asktell_server.engine.arrays import Array, Mask, Rows
from asktell_server.spec.definition import Definition


@dataclass(frozen=True)
class Goals:
    """In losses, like everything in the engine."""

    objectives: int
    targets: Array  # NaN where lower is better
    low: Array
    high: Array

    @classmethod
    def of(cls, definition: Definition) -> Self:
        targets = {objective.name: objective.target for objective in definition.objectives}
        low, high = np.full((2, len(definition.outcomes)), [[-np.inf], [np.inf]])
        for limit in definition.limits:
            ends = np.array(
                [-np.inf if limit.min is None else limit.min, np.inf if limit.max is None else limit.max]
            )
            column = definition.outcomes.index(limit.name)
            low[column], high[column] = np.sort(definition.signs[limit.name] * ends)
        return cls(
            len(targets), np.array([targets.get(name) for name in definition.outcomes], float), low, high
        )

    def rescaled(self, columns: list[int], scales: Sequence[Callable[[Array], Array]]) -> Self:
        """For some of the outcomes, each on a scale of its own."""
        table = np.array([self.targets, self.low, self.high])[:, columns]
        targets, low, high = np.transpose([scale(own) for scale, own in zip(scales, table.T, strict=True)])
        objectives = sum(column < self.objectives for column in columns)
        return replace(self, objectives=objectives, targets=targets, low=low, high=high)

    def shortfalls(self, losses: Array) -> Array:
        """A column for each objective, in which lower is better: the loss, or how far it is off target."""
        losses, targets = losses[:, : self.objectives], self.targets[: self.objectives]
        with np.errstate(over="ignore"):
            return np.where(np.isnan(targets), losses, abs(losses - targets))

    def met(self, losses: Array) -> Mask:
        """Whether every outcome is known, and within its limits."""
        return np.all((self.low <= losses) & (losses <= self.high), axis=1)

    def front(self, losses: Array, among: Mask) -> Rows:
        """Those that meet the limits and that no other beats in all objectives. With one, a single row."""
        rows = np.flatnonzero(among & self.met(losses))
        shortfalls = self.shortfalls(losses[rows])
        if len(rows) and self.objectives == 1:
            return rows[[shortfalls.argmin()]]
        return rows[moocore.is_nondominated(shortfalls, keep_weakly=True)] if shortfalls.size else rows

    def demerits(self, losses: Array) -> Array:
        """A rough order of results: the front, then those within the limits, each by its mean rank."""
        ranks = self.shortfalls(losses).argsort(axis=0).argsort(axis=0).mean(axis=1) / len(losses)
        ranks[self.front(losses, np.ones(len(losses), bool))] -= 1
        return ranks + ~self.met(losses)
