"""The results in the order in which they came, and the few that stand for a large study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asktell_server.engine.arrays import Rows
from asktell_server.engine.history import History
from asktell_server.spec.insights import Point, Progress, Record
from asktell_server.spec.replies import Trial

SAMPLE = 300  # results that a figure shows
RUNS = 40


def thinned(rows: Rows, most: int) -> Rows:
    """Evenly, with both ends kept."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]


@dataclass(frozen=True)
class Timeline:
    history: History
    load: Callable[[list[int]], dict[int, Trial]]  # the history rounds and clips what was run

    @cached_property
    def rows(self) -> Rows:
        trials = self.history.trials
        told = np.flatnonzero(trials.told)
        return told[np.argsort(trials.finished[told], kind="stable")]

    @cached_property
    def _numbers(self) -> Rows:
        numbers = np.zeros(len(self.history), np.intp)
        numbers[self.rows] = np.arange(len(self.rows)) + 1
        return numbers

    def after(self, results: int) -> History:
        """The history as it was then, but with every correction since, and nothing running."""
        history, trials, runs = self.history, self.history.trials, self.history.runs
        known = (self._numbers <= results) & trials.told
        failed = trials.failed & (trials.finished <= trials.finished[known].max(initial=-np.inf))
        losses, nothing = np.where(known[:, None], trials.losses, np.nan), np.zeros(len(known), bool)
        if history.definition.fidelity:
            runs = replace(
                runs,
                reached=np.where(known, runs.reached, np.nan),
                passed=np.where(known, runs.passed, -1),
                losses=np.where(known[:, None], runs.losses, np.nan),
            )
        trials = replace(trials, losses=losses, told=known, failed=failed, pending=nothing)
        return replace(history, trials=trials, runs=runs)

    def points(self, rows: Rows, parameters: list[str] | None = None) -> list[Point]:
        trials, feasible = (
            self.load((rows + 1).tolist()),
            self.history.goals.met(self.history.trials.losses[rows]),
        )
        declared = self.history.definition.signs
        wanted = set(parameters or self.history.definition.parameter_by_name)
        return [
            Point(
                number=self._numbers[row],
                trial=trial.id,
                params={name: value for name, value in trial.params.items() if name in wanted},
                values={name: value for name, value in trial.values.items() if name in declared},
                fidelity=trial.fidelity,
                feasible=met,
            )
            for row, met in zip(rows, feasible.tolist(), strict=True)
            if (trial := trials.get(row + 1))
        ]

    def sample(self, among: Rows) -> Rows:
        if len(among) <= SAMPLE:
            return among
        shortfalls = self.history.goals.shortfalls(self.history.trials.losses[among])
        best = among[np.argsort(shortfalls, axis=0)[: SAMPLE // 10]]
        return np.union1d(best, thinned(among, SAMPLE - best.size))

    def progress(self) -> Progress:
        history = self.history
        rivals = self.rows[(history.comparable() & history.goals.met(history.trials.losses))[self.rows]]
        return Progress(
            results=len(self.rows),
            sample=self.points(self.sample(self.rows)),
            records={
                objective.name: self._records(rivals, column, objective.sign)
                for column, objective in enumerate(history.definition.objectives)
            },
            front=self.points(thinned(history.best_measured(), SAMPLE)) if history.goals.objectives else [],
        )

    def _records(self, rows: Rows, column: int, sign: int) -> list[Record]:
        losses = self.history.trials.losses
        lowest = np.minimum.accumulate(self.history.goals.shortfalls(losses[rows])[:, column])
        firsts = np.sort(np.unique(lowest, return_index=True)[1])
        return [
            Record(number=self._numbers[row], trial=row + 1, value=sign * losses[row, column])
            for row in thinned(rows[firsts], SAMPLE)
        ]

    def chains(self) -> list[list[int]]:
        """The trial ids of the runs that went furthest and did best, and of the latest."""
        runs, trials = self.history.runs, self.history.trials
        best = self.rows[np.lexsort([trials.losses[self.rows, 0], -runs.reached[self.rows]])]
        latest = np.flatnonzero(trials.told | trials.pending)[::-1]
        leading = list(dict.fromkeys(runs.roots[best].tolist()))[: RUNS // 2]
        roots = list(dict.fromkeys([*leading, *runs.roots[latest].tolist()]))[:RUNS]
        return [(np.flatnonzero(runs.roots == root) + 1).tolist() for root in roots]
