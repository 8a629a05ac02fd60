"""Ways to declare a parameter. The server checks them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Scalar = str | int | float | bool


@dataclass(frozen=True)
class Float:
    low: float
    high: float
    log: bool = False
    step: float | None = None


@dataclass(frozen=True)
class Int:
    low: int
    high: int
    log: bool = False
    step: int = 1


@dataclass(frozen=True)
class Ordinal:
    """Ordered values: numbers by their size, or words in the order given."""

    values: Iterable[Scalar]
    log: bool = False


@dataclass(frozen=True)
class Categorical:
    """Values without an order. A plain list means the same."""

    values: Iterable[Scalar]


Parameter = Float | Int | Ordinal | Categorical | list[Any] | Mapping[str, Any]


def declare(name: str, parameter: Parameter) -> dict[str, Any]:
    match parameter:
        case Float() | Int() | Ordinal() | Categorical():
            return {"name": name, "type": type(parameter).__name__.lower(), **vars(parameter)}
        case list():
            return declare(name, Categorical(parameter))
        case Mapping():
            return {"name": name, **parameter}
    # A tuple such as (0, 1) could be a range or two categories.
    raise TypeError(
        f"parameter {name!r} is {parameter!r}; use asktell.Float, Int or Ordinal, or a list of categories"
    )
