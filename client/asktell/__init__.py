"""The Python client of an asktell server."""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from asktell.client import Client
    from asktell.parameters import Categorical, Context, Float, Int, Ordinal
    from asktell.private import local
    from asktell.records import Best, Imported, Interval, Recommendation, RunningTrial, Trial, Trials
    from asktell.study import Study
    from asktell.terms import Constraint, Fidelity, Limit
else:

    def __getattr__(name):
        """The rest loads on first use, since `asktell --help` needs none of it."""
        if name in __all__:
            for module in ("parameters", "terms", "records", "study", "client", "private"):
                if name in (found := vars(import_module(f"asktell.{module}"))):
                    return globals().setdefault(name, found[name])
        raise AttributeError(f"module 'asktell' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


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
