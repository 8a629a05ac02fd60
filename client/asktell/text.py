"""Values as text for people: exact, unambiguous, and without any effect on a terminal."""

import json
import re
import unicodedata
from typing import Any

# Control characters, line separators, halves of characters, and what reverses the text that follows.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
LIKE_JSON = re.compile(r'true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|".*"')


def printable(text: str) -> str:
    """With JSON's escapes for control characters, so one line of JSON stays what it was."""
    if text.isprintable():
        return text
    return CONTROLS.sub(lambda match: json.dumps(match[0])[1:-1], text)


def composed(text: str) -> str:
    """The server takes an accent to be the same, whether it is part of its letter or follows it."""
    return unicodedata.normalize("NFC", text)


def quoted(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def spelt(value: Any) -> str:
    """A number in full. A string is in quotes only where it could be taken for something else."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        plain = value and value == printable(value.strip()) and not LIKE_JSON.fullmatch(value)
        return value if plain else quoted(value)
    if isinstance(value, bool | list | dict):
        return quoted(value)
    return "" if value is None else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
