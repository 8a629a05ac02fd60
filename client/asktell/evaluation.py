"""Calls the objective, here or on an executor, and tells its own failures from the executor's."""

import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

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
    """Many exceptions cannot be unpickled, which would break a process pool. Their text can."""
    outcome = evaluate(objective, params)
    if not isinstance(outcome, Failure):
        return outcome
    stand_in = RuntimeError(outcome.reason)
    stand_in.add_note("".join(traceback.format_exception(outcome.error)))
    return Failure(outcome.reason, stand_in)
