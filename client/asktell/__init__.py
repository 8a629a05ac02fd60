"""The Python client of an asktell server."""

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

# `asktell --help` needs none of these.
lazy from asktell.client import Client
lazy from asktell.parameters import Categorical, Context, Float, Int, Ordinal
lazy from asktell.private import local
lazy from asktell.records import Best, Imported, Interval, Recommendation, RunningTrial, Trial, Trials
lazy from asktell.study import Study
lazy from asktell.terms import Constraint, Fidelity, Limit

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
    "Trials",
    "Unavailable",
    "local",
]
