"""What a study declares beside its parameters. The server checks it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict

from asktell.parameters import Parameter, declare


@dataclass(frozen=True)
class Fidelity:
    """How far runs may go, such as Fidelity("epochs", 1, 81). `budget` limits the sum over all trials."""

    name: str
    low: float
    high: float
    budget: float | None = None


@dataclass(frozen=True)
class Constraint:
    """Bounds on a weighted sum of parameters."""

    coefficients: Mapping[str, float]
    min: float | None = None
    max: float | None = None

    @classmethod
    def mixture(cls, *names: str, total: float = 1) -> Self:
        return cls(dict.fromkeys(names, 1), total, total)


@dataclass(frozen=True)
class Limit:
    """Bounds on a measured outcome. They are no safety guarantee."""

    name: str
    min: float | None = None
    max: float | None = None


class Terms(TypedDict, total=False):
    minimize: str | Sequence[str] | None
    maximize: str | Sequence[str] | None
    target: Mapping[str, float] | None
    limits: Iterable[Limit | Mapping[str, Any]] | None
    feedback: Literal["values", "preference"]
    constraints: Iterable[Constraint | Mapping[str, Any]] | None
    forbidden: Iterable[Mapping[str, Any]] | None
    candidates: Iterable[Mapping[str, Any]] | None
    replicates: bool
    budget: int | None
    seed: int | None
    lease_seconds: float | None
    fidelity: Fidelity | Mapping[str, Any] | None
    method: Mapping[str, Any] | None


def definition(parameters: Mapping[str, Parameter] | None, terms: Terms) -> dict[str, Any]:
    """The fields of a request, for what is given."""
    if unknown := terms.keys() - Terms.__annotations__.keys():
        raise TypeError(f"unknown argument {min(unknown)!r}; use one of {', '.join(Terms.__annotations__)}")
    fields: dict[str, Any] = dict(terms)
    if parameters is not None:
        fields["parameters"] = [declare(*item) for item in parameters.items()]
    objectives = []
    for goal in ("minimize", "maximize"):
        names = fields.pop(goal, None) or []
        objectives += [
            {"name": name, "goal": goal} for name in ([names] if isinstance(names, str) else names)
        ]
    for name, target in (fields.pop("target", None) or {}).items():
        objectives.append({"name": name, "goal": "target", "target": target})
    return fields | ({"objectives": objectives} if objectives else {})
