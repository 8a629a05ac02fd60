"""The ways in which a request is refused, and the wording that their messages share."""

import difflib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class Refusal(Exception):
    """A request that changed nothing. The message names the field, the value and the remedy."""


class Invalid(Refusal, ValueError):
    """The request is wrong in itself. Being a ValueError, it can be raised inside a validator."""


class NotFound(Refusal):
    """The study or trial does not exist."""


class Conflict(Refusal):
    """The request disagrees with what is stored."""


def first_refusal(error: ValidationError) -> Invalid:
    """For a model that the server built from what it was sent."""
    first = error.errors()[0]
    if first["type"] == "value_error":
        return Invalid(str(first["ctx"]["error"]))
    return Invalid(f"{first['loc'][0]} is {show(first['input'])}: {first['msg']}")


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Says where in a request a refusal arose."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(f"{place}: {refusal}" if place else str(refusal)) from None


def show(value: object) -> str:
    """A value as the user wrote it, cut to fit a sentence."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:77] + "..."


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` looks like a slip for."""
    folded = {candidate.strip().casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name[:200].strip().casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(value: object, known: Iterable[object]) -> str:
    """The remedy for an unknown name: the nearest known one, or else some choices."""
    choices = list(known)
    if match := nearest(str(value), (choice for choice in choices if isinstance(choice, str))):
        return f"did you mean {show(match)}?"
    return "use one of " + ", ".join(map(show, choices[:12])) + (", ..." if len(choices) > 12 else "")
