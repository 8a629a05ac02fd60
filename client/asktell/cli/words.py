"""Reads numbers and NAME=VALUE from the command line, with the types that the study declares."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from asktell.cli.command import Misuse
from asktell.text import LIKE_JSON, composed, quoted, spelt

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
COUNTED = re.compile("0|[1-9][0-9]{0,14}")  # as in a sheet: plate 7 is a number, and lot 007 a word


def setting(words: list[str] | None, study: Mapping[str, Any]) -> dict[str, Any]:
    parameters = {composed(each["name"]): each for each in study["parameters"]}
    pairs = _pairs([composed(word) for word in words or []], parameters)
    return {name: _value(text, parameters.get(name)) for name, text in pairs}


def outcomes(words: list[str] | None, study: Mapping[str, Any]) -> float | dict[str, float | None] | None:
    """A number alone, or numbers by name. Beside others, one without a name is the only objective's."""
    if not words:
        return None
    objectives = [each["name"] for each in study["objectives"]]
    bare = [_number(word, "the result") for word in words if "=" not in word]
    if bare and len(words) == 1:
        return bare[0]
    if bare and (len(bare) > 1 or len(objectives) != 1):
        raise Misuse("it is unclear which number is which; write each as NAME=NUMBER")
    named = [word if "=" in word else f"{objectives[0]}={word}" for word in words]
    # Only a number follows, so the name ends at the last "=".
    names = [word.rpartition("=")[0] for word in named]
    if stray := set(names) & {each["name"] for each in study["parameters"]}:
        raise Misuse(f"{quoted(min(stray))} is a parameter; give what was really run with --param")
    return {
        name: None if text == "null" else _number(text, quoted(name)) for name, text in _pairs(named, names)
    }


def _pairs(words: list[str], names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Names and values may both hold "=", so the longest known name that fits is taken."""
    seen = set()
    for word in words:
        if "=" not in word:
            raise Misuse(f"{quoted(word)} has no value; write NAME=VALUE")
        fitting = (name for name in names if word.startswith(f"{name}="))
        name = max(fitting, key=len, default=word.partition("=")[0])
        if name in seen:
            raise Misuse(f"{quoted(name)} is given twice; keep one")
        seen.add(name)
        yield name, word[len(name) + 1 :]


def _number(text: str, what: str) -> float:
    if NUMBER.fullmatch(text.strip()) and math.isfinite(number := float(text)):
        return number
    remedy = "write a number such as -1234.5"
    if "," in text:
        remedy += ", with a decimal point and no commas"
    elif re.fullmatch(r"[+-]?(nan|inf|infinity)|na|", text.strip(), re.IGNORECASE):
        remedy += ", or use --failed for a run that gave none"
    raise Misuse(f"{what} is {quoted(text)}; {remedy}")


def _value(text: str, parameter: Mapping[str, Any] | None) -> Any:
    """What is unknown stays text: the server refuses it, and names what is nearest."""
    if parameter is None:
        return text
    if "values" not in parameter:
        return _number(text, quoted(parameter["name"]))
    known = [*parameter["values"], *parameter["retired"]]
    # As a table spells it, where the word "1" has quotes and the number none. Or else as a word.
    if matches := [value for value in known if spelt(value) == text] or [v for v in known if v == text]:
        return matches[0]
    if LIKE_JSON.fullmatch(text) and (known or COUNTED.fullmatch(text) or text.startswith('"')):
        with suppress(ValueError):
            return json.loads(text)
    is_scale = parameter["type"] == "ordinal" and not isinstance(known[0], str | bool)
    return _number(text, quoted(parameter["name"])) if is_scale else text
