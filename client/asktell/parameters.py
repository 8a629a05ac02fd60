"""Ways to declare a parameter. The server checks them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Scalar = str | int | float | bool


@dataclass(frozen=True)
class _Options:
    """With `when={"optimizer": ["sgd"]}`, a parameter is among a trial's only under that condition.

    `per_batch` gives all trials of an ask one value. In an update, `previously` is what earlier trials had.
    """

    when: Mapping[str, Scalar | Iterable[Scalar]] | None = field(default=None, kw_only=True)
    per_batch: bool = field(default=False, kw_only=True)
    previously: Scalar | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Float(_Options):
    low: float
    high: float
    log: bool = False
    step: float | None = None
    periodic: bool = False


@dataclass(frozen=True)
class Int(_Options):
    low: int
    high: int
    log: bool = False
    step: int = 1
    periodic: bool = False


@dataclass(frozen=True)
class Ordinal(_Options):
    """Ordered values: numbers by their size, or words in the order given."""

    values: Iterable[Scalar]
    log: bool = False


@dataclass(frozen=True)
class Categorical(_Options):
    """Values without an order. A plain list means the same.

    `descriptors` has numbers for each that say which are alike. `retired` ones may only be told.
    """

    values: Iterable[Scalar]
    descriptors: Mapping[Scalar, Iterable[float]] | None = None
    retired: Iterable[Scalar] = ()


@dataclass(frozen=True)
class Context:
    """Told and modelled, but never chosen: a number such as hours of drift, or a category such as the lot."""

    categorical: bool = False
    previously: Scalar | None = None


Parameter = Float | Int | Ordinal | Categorical | Context | list[Any] | Mapping[str, Any]


def declare(name: str, parameter: Parameter) -> dict[str, Any]:
    match parameter:
        case Float() | Int() | Ordinal() | Categorical():
            return {"name": name, "type": type(parameter).__name__.lower(), **vars(parameter)}
        case Context(categorical, previously):
            kind = "categorical" if categorical else "float"
            return {"name": name, "type": kind, "context": True, "previously": previously}
        case list():
            return declare(name, Categorical(parameter))
        case Mapping():
            return {"name": name, **parameter}
    # A tuple such as (0, 1) could be a range or two categories.
    raise TypeError(
        f"parameter {name!r} is {parameter!r}; use asktell.Float, Int or Ordinal, or a list of categories"
    )
