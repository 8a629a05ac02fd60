"""Calls the objective, here or on an executor, and tells its own failures from the executor's."""

import inspect
import math
import traceback
from annotationlib import Format
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, SupportsFloat

from asktell.connection import scalar
from asktell.errors import ProgramFailed
from asktell.records import RunningTrial, Trial
lazy from asktell.study import Study

NOTE_LENGTH = 2000
RESERVED = ("trial", "state", "uid")

Objective = Callable[..., Any]


class Call:
    """An objective, and the arguments that it gets. A mistake in its signature would spend the budget."""

    def __init__(self, study: Study, objective: Objective) -> None:
        self.objective, self._study, self._takes_trial = objective, study, False
        self._fidelity: str | None = study.fidelity["name"] if study.fidelity else None
        try:
            signature = inspect.signature(
                objective, follow_wrapped=False, annotation_format=Format.FORWARDREF
            )
        except ValueError:  # compiled functions may have none
            return
        self._takes_trial = "trial" in signature.parameters
        if self._takes_trial and self._fidelity not in signature.parameters:
            self._fidelity = None
        always = [each["name"] for each in study.parameters if not (each["when"] or each["context"])]
        for names in ([parameter["name"] for parameter in study.parameters], always):
            arguments = dict.fromkeys(names) | self._extras(None)
            try:
                signature.bind(**arguments)
            except TypeError as error:
                raise TypeError(
                    f"the objective is called with the keyword arguments {[*arguments]}: {error}"
                ) from None

    def arguments(self, trial: Trial) -> dict[str, Any]:
        return trial.params | self._extras(RunningTrial(**vars(trial), study=self._study))

    def _extras(self, trial: Trial | None) -> dict[str, Any]:
        fidelity = {self._fidelity: trial and trial.fidelity} if self._fidelity else {}
        return fidelity | ({"trial": trial} if self._takes_trial else {})


@dataclass(frozen=True)
class Failure:
    """The objective raised."""

    reason: str
    error: Exception


def evaluate(objective: Objective, params: dict[str, Any]) -> Any:
    """What the objective returned, or a Failure."""
    try:
        return objective(**params)
    except Exception as error:
        return failure(error)


def failure(error: Exception) -> Failure:
    described = "".join(traceback.format_exception_only(error)).strip()
    return Failure(str(error) if isinstance(error, ProgramFailed) else described, error)


def sorted_out(study: Study, returned: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Values, and metadata: whatever an objective returns beside its numbers, so that it costs no result."""
    objectives, values, metadata = {objective["name"] for objective in study.objectives}, {}, {}
    taken = {*RESERVED, *(parameter["name"] for parameter in study.parameters)}
    for name, value in zip(returned, map(scalar, returned.values()), strict=True):
        measured = isinstance(value, SupportsFloat) and not isinstance(value, bool) and math.isfinite(value)
        if name in objectives or (measured and name not in taken):
            values[name] = value
        else:
            metadata[name] = str(value)[:NOTE_LENGTH]
    return values, metadata


def evaluate_on(executor: Executor, objective: Objective, params: dict[str, Any]) -> Future[Any]:
    return executor.submit(_evaluate_remotely, objective, params)


def _evaluate_remotely(objective: Objective, params: dict[str, Any]) -> Any:
    """Many values and exceptions cannot be pickled. Their text can."""
    outcome = evaluate(objective, params)
    if isinstance(outcome, Mapping):
        return {name: _portable(value) for name, value in outcome.items()}
    if not isinstance(outcome, Failure):
        return _portable(outcome)
    stand_in = RuntimeError(outcome.reason)
    stand_in.add_note("".join(traceback.format_exception(outcome.error)))
    return Failure(outcome.reason, stand_in)


def _portable(value: Any) -> Any:
    plain = scalar(value)
    if plain is None or isinstance(plain, bool):
        return plain
    return float(plain) if isinstance(plain, SupportsFloat) else str(plain)
