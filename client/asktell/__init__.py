"""The Python client of an asktell server."""

from asktell.client import Client
from asktell.errors import (
    AsktellError,
    Conflict,
    Denied,
    Done,
    Invalid,
    NotFound,
    ObjectiveFailed,
    Refused,
    Unavailable,
)
from asktell.parameters import Categorical, Fidelity, Float, Int, Ordinal
from asktell.records import Best, Interval, Recommendation, RunningTrial, Trial
from asktell.study import Study

__all__ = [
    "AsktellError",
    "Best",
    "Categorical",
    "Client",
    "Conflict",
    "Denied",
    "Done",
    "Fidelity",
    "Float",
    "Int",
    "Interval",
    "Invalid",
    "NotFound",
    "ObjectiveFailed",
    "Ordinal",
    "Recommendation",
    "Refused",
    "RunningTrial",
    "Study",
    "Trial",
    "Unavailable",
]
