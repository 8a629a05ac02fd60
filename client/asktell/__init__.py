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
from asktell.parameters import Categorical, Context, Float, Int, Ordinal
from asktell.records import Best, Imported, Interval, Recommendation, RunningTrial, Trial
from asktell.study import Study
from asktell.terms import Constraint, Fidelity, Limit

__all__ = [
    "AsktellError",
    "Best",
    "Categorical",
    "Client",
    "Conflict",
    "Constraint",
    "Context",
    "Denied",
    "Done",
    "Fidelity",
    "Float",
    "Imported",
    "Int",
    "Interval",
    "Invalid",
    "Limit",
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
