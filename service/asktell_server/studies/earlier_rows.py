"""Finds the trial that an earlier import made of a row, though it has been corrected or filled in since."""

from collections import deque
from collections.abc import Hashable, Iterator
from itertools import islice

from asktell_server.sheets.reading import Row, Sheet
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import Params, Scalar
from asktell_server.spec.parameters import label
from asktell_server.spec.replies import Trial
from asktell_server.studies.findings import versions

MOST_TRIED = 256  # trials of one setting and value, for one row


def _rough(value: Scalar) -> str:
    """It survives a spreadsheet that saves fewer digits."""
    return label(value) if isinstance(value, str | bool) else f"{value + 0.0:.6g}"


class EarlierRows:
    """Each trial stands for one row of a sheet at most, so that equal rows stay replicates."""

    def __init__(self, definition: Definition, sheet: Sheet, imported: list[Trial]) -> None:
        self._definition, self._sheet, self._used = definition, sheet, set[int]()
        self._trials: dict[Hashable, deque[Trial]] = {}
        for trial in imported:
            keys = {self._whole(trial.params, trial.values, trial.metadata)}
            results = [
                (name, value) for name in definition.outcomes for value in versions(trial, ("values", name))
            ]
            results += [("state", state) for state in versions(trial, ("state",)) if state == "failed"]
            keys |= {
                (self._setting(params), name, _rough(value))
                for params in _settings(trial)
                for name, value in results
            }
            for key in keys:
                self._trials.setdefault(key, deque()).append(trial)

    def _setting(self, params: Params) -> Hashable:
        """Without the context, which may be filled in later."""
        chosen = (each.name for each in self._definition.parameters if not each.context)
        return tuple(_rough(params[name]) if name in params else None for name in chosen)

    def _whole(self, params: Params, values: dict[str, float], metadata: dict[str, object]) -> Hashable:
        facts = frozenset(
            (name, _rough(value)) for name, value in (self._definition.applicable(params) | values).items()
        )
        return facts, repr(sorted(metadata.items()))

    def the_same(self, row: Row, params: Params) -> Trial | None:
        values = {name: shown.value for name, shown in row.values.items()}
        return self._take(self._whole(params, values, row.metadata), row)

    def in_part(self, row: Row, params: Params) -> Trial | None:
        """One that shares an outcome with the row, and contradicts it in nothing."""
        results = [(name, _rough(shown.value)) for name, shown in row.values.items()] or [("state", "failed")]
        found = (self._take((self._setting(params), *result), row) for result in results)
        return next(filter(None, found), None)

    def _take(self, key: Hashable, row: Row) -> Trial | None:
        trials = self._trials.get(key, deque())
        while trials and trials[0].id in self._used:
            trials.popleft()
        for trial in islice(trials, MOST_TRIED):
            if trial.id not in self._used and self._agrees(trial, row):
                self._used.add(trial.id)
                return trial
        return None

    def _agrees(self, trial: Trial, row: Row) -> bool:
        def any_or_none(known: list[bool]) -> bool:
            return any(known) or not known

        facts = [
            [self._sheet.stands_for(name, cell, value) for value in versions(trial, ("params", name))]
            for name, cell in row.params.items()
        ]
        facts += [
            list(map(shown.stands_for, versions(trial, ("values", name))))
            for name, shown in row.values.items()
        ]
        facts += [
            [value == each for each in versions(trial, ("metadata", name))]
            for name, value in row.metadata.items()
        ]
        facts += [list(map(row.fidelity.stands_for, versions(trial, ("fidelity",))))] if row.fidelity else []
        return all(map(any_or_none, facts))


def _settings(trial: Trial) -> Iterator[Params]:
    """The present one, and each before a correction."""
    yield (params := trial.params)
    for revision in reversed(trial.history):
        if "params" in revision.was:
            yield (
                params := {
                    name: value
                    for name, value in (params | revision.was["params"]).items()
                    if value is not None
                }
            )
