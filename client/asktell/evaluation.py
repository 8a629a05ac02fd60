"""Calls the objective, here or on an executor, and tells its own failures from the executor's."""

import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, SupportsFloat

from asktell.connection import scalar

Objective = Callable[..., Any]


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
    return Failure("".join(traceback.format_exception_only(error)).strip(), error)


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
