"""Finds the trial that an earlier import made of a row, though it has been corrected or filled in since."""

from collections import deque
from collections.abc import Hashable, Iterator
from decimal import ROUND_HALF_UP, Context
from itertools import islice

from asktell_server.sheets.reading import Row, Sheet
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import Params, Scalar
from asktell_server.spec.parameters import label
from asktell_server.spec.replies import Trial
from asktell_server.studies.findings import versions

MOST_TRIED = 256  # trials of one setting and value, for one row
THREE_DIGITS = Context(prec=3, rounding=ROUND_HALF_UP)


def _rough(value: Scalar) -> Hashable:
    """It survives a spreadsheet that saves fewer digits."""
    return label(value) if isinstance(value, str | bool) else THREE_DIGITS.create_decimal(f"{value:.7e}")


class EarlierRows:
    """Each trial stands for one row of a sheet at most, so that equal rows stay replicates."""

    def __init__(
        self, definition: Definition, sheet: Sheet, rows: list[tuple[Row, Params]], imported: list[Trial]
    ):
        self._definition, self._sheet, self._rows = definition, sheet, rows
        self.found: dict[int, Trial] = {}  # by the row's index
        self._owners: dict[int, int] = {}  # the other way round
        self._free: dict[Hashable, deque[Trial]] = {}
        self._revised: dict[Hashable, list[Trial]] = {}
        for trial in imported:
            if not trial.history:
                self._free.setdefault(
                    self._whole(trial.params, trial.values, trial.metadata), deque()
                ).append(trial)
        for index, (row, params) in enumerate(rows if imported else ()):  # most rows, and quickly
            values = {name: shown.value for name, shown in row.values.items()}
            self._take(index, self._whole(params, values, row.metadata), strictly=True)
        for trial in (trial for trial in imported if trial.id not in self._owners):
            results = {name: versions(trial, ("values", name)) for name in definition.outcomes}
            for key in {key for params in _settings(trial) for key in self._keys(params, results)}:
                self._free.setdefault(key, deque()).append(trial)
                self._revised.setdefault(key, []).extend([trial] * bool(trial.history))
        for index in range(len(rows) if self._revised else 0):
            if index not in self.found:
                self._place(index, set())

    def lookalike(self, index: int) -> Trial | None:
        """Takes a trial that is left, and that differs from the row in extra columns alone."""
        if self._revised and any(self._take(index, key, strictly=False) for key in self._keys_of(index)):
            return self.found[index]
        return None

    def _whole(self, params: Params, values: dict[str, float], metadata: dict[str, object]) -> Hashable:
        facts = self._definition.applicable(params) | values
        return frozenset(zip(facts, map(_rough, facts.values()), strict=True)), repr(sorted(metadata.items()))

    def _keys(self, params: Params, results: dict[str, list[float]]) -> list[Hashable]:
        """The setting with each outcome, and with none. A context is left out, as it may be told later."""
        chosen = (each.name for each in self._definition.parameters if not each.context)
        setting = tuple(_rough(params[name]) if name in params else None for name in chosen)
        return [(setting, name, _rough(value)) for name in results for value in results[name]] + [setting]

    def _keys_of(self, index: int) -> list[Hashable]:
        row, params = self._rows[index]
        results = {name: [row.values[name].value] for name in self._definition.outcomes if name in row.values}
        return self._keys(params, results)[: len(results) or 1]

    def _take(self, index: int, key: Hashable, strictly: bool) -> bool:
        trials = self._free.get(key, deque())
        while trials and trials[0].id in self._owners:
            trials.popleft()
        for trial in islice(trials, MOST_TRIED):
            if trial.id not in self._owners and self._agrees(trial, index, strictly):
                self.found[index], self._owners[trial.id] = trial, index
                return True
        return False

    def _place(self, index: int, visited: set[int]) -> bool:
        """A corrected trial may fit several rows. The one that has it then looks for another."""
        keys = self._keys_of(index)
        if any(self._take(index, key, strictly=True) for key in keys):
            return True
        for trial in (trial for key in keys for trial in self._revised.get(key, ())):
            if len(visited) >= MOST_TRIED:
                break
            if trial.id in self._owners and trial.id not in visited and self._agrees(trial, index, True):
                visited.add(trial.id)
                if self._place(self._owners[trial.id], visited):
                    self.found[index], self._owners[trial.id] = trial, index
                    return True
        return False

    def _agrees(self, trial: Trial, index: int, strictly: bool) -> bool:
        """Whether each cell is a version of the trial or fills a gap. Only `strictly` minds extra ones."""
        row, outcomes = self._rows[index][0], self._definition.outcomes
        numbers = {
            ("values", name): shown for name, shown in row.values.items() if strictly or name in outcomes
        }
        facts = [
            [self._sheet.stands_for(name, cell, value) for value in versions(trial, ("params", name))]
            for name, cell in row.params.items()
        ]
        facts += [list(map(shown.stands_for, versions(trial, key))) for key, shown in numbers.items()]
        facts += [list(map(row.fidelity.stands_for, versions(trial, ("fidelity",))))] if row.fidelity else []
        if row.values.keys().isdisjoint(outcomes) and row.own.get("state", "pending") != "pending":
            facts.append([state == row.own["state"] for state in versions(trial, ("state",))])
        for name, value in row.metadata.items() if strictly else ():
            facts.append([value == each for each in versions(trial, ("metadata", name))])
        return all(any(fits) or not fits for fits in facts)


def _settings(trial: Trial) -> Iterator[Params]:
    """The present one, and each before a correction."""
    yield (params := trial.params)
    for revision in reversed(trial.history):
        if "params" in revision.was:
            params = {
                name: value for name, value in (params | revision.was["params"]).items() if value is not None
            }
            yield params
