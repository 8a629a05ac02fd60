"""Ways to declare a parameter or a fidelity. The server checks them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Scalar = str | int | float | bool


@dataclass(frozen=True)
class _Conditional:
    """With `when={"optimizer": ["sgd"]}`, a parameter is among a trial's only under that condition."""

    when: Mapping[str, Scalar | Iterable[Scalar]] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Float(_Conditional):
    low: float
    high: float
    log: bool = False
    step: float | None = None


@dataclass(frozen=True)
class Int(_Conditional):
    low: int
    high: int
    log: bool = False
    step: int = 1


@dataclass(frozen=True)
class Ordinal(_Conditional):
    """Ordered values: numbers by their size, or words in the order given."""

    values: Iterable[Scalar]
    log: bool = False


@dataclass(frozen=True)
class Categorical(_Conditional):
    """Values without an order. A plain list means the same."""

    values: Iterable[Scalar]


@dataclass(frozen=True)
class Fidelity:
    """How far runs may go, such as Fidelity("epochs", 1, 81). `budget` limits the sum over all trials."""

    name: str
    low: float
    high: float
    budget: float | None = None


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
