"""What the engine knows of a study: its space, its goals and its trials so far."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from asktell_server.engine.arrays import Array, Keys, Mask, Rows
from asktell_server.engine.columns import Columns, columns_of
from asktell_server.engine.contexts import present
from asktell_server.engine.goals import Goals
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.results import Results
from asktell_server.engine.purse import Purse
from asktell_server.engine.runs import Runs
from asktell_server.engine.space import Space
from asktell_server.engine.spaces import Spaces, Spans
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import Params, whole
from asktell_server.spec.replies import Trial

ROUNDING = 1e-12  # of a budget: ten runs to 0.1 fit in 1


@dataclass(frozen=True)
class History:
    definition: Definition
    space: Space
    trials: Columns
    runs: Runs  # empty without a fidelity
    goals: Goals
    spaces: Spaces
    spans: Spans

    @classmethod
    def empty(cls, definition: Definition) -> Self:
        spaces = Spaces(definition)
        space, runs = spaces.of({}, {}), Runs.of(definition, [])
        return cls(
            definition, space, columns_of(definition, space, []), runs, Goals.of(definition), spaces, {}
        )

    def fixing(self, params: Params) -> Self:
        """This history in a space in which some parameters have one value."""
        return (
            replace(self, space=self.spaces.of({**self.space.pins, **params}, self.spans)) if params else self
        )

    def in_context(self, params: Params) -> Params:
        """A setting as it would be run now."""
        now = {name: value for name, value in self.space.pins.items() if name in self.definition.contexts}
        kinds = self.definition.parameter_by_name
        setting = self.definition.applicable(params | now)
        return {name: whole(value) if kinds[name].type == "int" else value for name, value in setting.items()}

    @cached_property
    def features(self) -> Features:
        mixtures = (each for each in self.definition.constraints if each.min == each.max)
        return Features.of(self.space, mixed={name for each in mixtures for name in each.coefficients})

    @cached_property
    def inside(self) -> Mask:
        """Which trials lie within the space as it is now. A candidate may have run a little off."""
        space, trials = self.space, self.trials
        listed = space.are_candidates(trials.keys) | space.are_candidates(trials.plans)
        return space.contains(trials.points) & listed

    def settings_of(self, which: Mask) -> Keys:
        """As run and as planned: a setting that always comes out otherwise would be asked for for ever."""
        keys, plans = self.trials.keys[which], self.trials.plans[which]
        return np.append(keys, plans[plans != keys])

    def __len__(self) -> int:
        return len(self.trials.keys)

    @property
    def settings(self) -> int:
        """How many trials there are, if each chain counts once."""
        return len(self) - int(np.sum(self.runs.roots != np.arange(len(self.runs.roots))))

    def tried(self, start: int = 0) -> int:
        """How many trials from a row on have taken a setting. Promotions have not."""
        taken = self.trials.taken[start:]
        if self.definition.fidelity:
            return len(np.unique(self.runs.roots[start:][taken]))
        return int(taken.sum())

    def purse(self) -> Purse:
        definition = self.definition
        fidelity = (definition.fidelity and definition.fidelity.budget) or np.inf
        return Purse(
            max((definition.budget or np.inf) - int(self.trials.charged.sum()), 0),
            fidelity * (1 + ROUNDING) - float(self.runs.costs.sum()),
        )

    def may_promote(self) -> bool:
        """Whether a pending trial could end short of full fidelity, and so lead to another."""
        if not (rungs := self.definition.rungs):
            return False
        return bool(np.any(self.trials.pending & ((self.runs.goals < rungs[-1]) | self.runs.watched)))

    def updated(self, changed: Sequence[Trial]) -> Self:
        """This history with some trials added or replaced."""
        if not changed:
            return self
        rows = np.array([trial.id - 1 for trial in changed])
        trials = _merged(self.trials, rows, columns_of(self.definition, self.space, changed))
        if self.definition.contexts:
            return self._in_latest_context(trials)
        if not self.definition.fidelity:
            return replace(self, trials=trials)
        return replace(self, trials=trials, runs=_merged(self.runs, rows, Runs.of(self.definition, changed)))

    def _in_latest_context(self, trials: Columns) -> Self:
        latest, spans = present(self.definition, trials.contexts, trials.stated)
        space = self.spaces.of(latest, spans)
        for name, values in zip(self.definition.contexts, trials.contexts.T, strict=True):
            if spans.get(name) != self.spans.get(name):
                column = list(self.definition.parameter_by_name).index(name)
                trials.points[:, column] = space.encode_column(name, values)
        return replace(self, space=space, trials=trials, spans=spans)

    def since(self, row: int) -> Self:
        """This history without the results of the trials before a row."""
        losses = self.trials.losses.copy()
        losses[:row] = np.nan
        return replace(self, trials=replace(self.trials, losses=losses))

    def at_rung(self, rung: int) -> Self:
        """This history with the values at one rung for its results."""
        runs = self.runs
        sd = np.where(runs.fidelities[:, rung] == runs.reached, self.trials.sd[:, 0], np.nan)
        return replace(self, trials=replace(self.trials, losses=runs.latest[:, [rung]], sd=sd[:, None]))

    def brevity(self, fidelities: Array) -> Array:
        """0 at full fidelity and 1 at the lowest rung, by the logarithm."""
        rungs = self.definition.rungs
        return np.log(rungs[-1] / fidelities.clip(rungs[0] / 2)) / (np.log(rungs[-1] / rungs[0]) or 1)

    def curves(self) -> Results:
        """A row for each column of each curve. Points have the brevity as a last coordinate."""
        runs, trials, columns = self.runs, self.trials, self.runs.losses.shape[1]
        points = np.column_stack(
            [trials.points.repeat(columns, axis=0), self.brevity(runs.fidelities.ravel())]
        )
        sd = np.where(runs.fidelities == runs.reached[:, None], trials.sd, np.nan).ravel()
        return Results(self.space.with_fidelity, points, trials.keys.repeat(columns), runs.latest.ravel(), sd)

    def results(self, column: int) -> Results:
        trials, demerits = self.trials, (lambda: self._demerits) if self.definition.has_tradeoffs else None
        losses, sd = trials.losses[:, column], trials.sd[:, column]
        return Results(self.space, trials.points, trials.keys, losses, sd, demerits)

    @cached_property
    def _demerits(self) -> Array:
        return self.goals.demerits(self.trials.losses)

    def to_reissue(self) -> list[int]:
        """The ids of the expired trials whose settings have yet to go out again."""
        trials = self.trials
        waiting = trials.expired & ~trials.taken
        waiting[trials.parents[trials.parents > 0] - 1] = False
        rows = np.flatnonzero(waiting)
        if not len(rows):
            return []
        space, points = self.space, trials.points[rows]  # an update may have changed what can be run
        runnable = space.admits(points) & (space.keys(space.project(points)) == trials.keys[rows])
        return (rows[runnable & ~self._superseded(rows)] + 1).tolist()

    def _superseded(self, rows: Rows) -> Mask:
        """Whether the setting of each row has been taken by a trial that runs at least as far."""
        keys, taken = self.trials.keys, self.trials.taken
        if not self.definition.fidelity:
            return np.isin(keys[rows], keys[taken])
        goals, superseded = self.runs.goals, np.zeros(len(rows), bool)
        reach = np.where(self.trials.told & ~self.runs.finished, self.runs.reached, goals)
        for goal in np.unique(goals[rows]):
            superseded |= (goals[rows] == goal) & np.isin(keys[rows], keys[taken & (reach >= goal)])
        return superseded

    def comparable(self, among: Mask | bool = True) -> Mask:
        """Of some trials, those with results. With a fidelity, only those that ran furthest."""
        if self.definition.fidelity:
            return self.runs.furthest(self.trials.told & among)
        return self.trials.told & among

    def best_measured(self, among: Mask | bool = True) -> Rows:
        """The trial with the best value, or the Pareto set."""
        return self.goals.front(self.trials.losses, self.comparable(among))


def _merged[Table: Columns | Runs](table: Table, rows: Rows, fresh: Table) -> Table:
    columns: dict[str, Any] = {}
    for field in fields(table):
        old: Any = getattr(table, field.name)
        new = columns[field.name] = np.zeros((max(len(old), rows.max() + 1), *old.shape[1:]), old.dtype)
        new[: len(old)] = old
        new[rows] = getattr(fresh, field.name)
    return replace(table, **columns)
