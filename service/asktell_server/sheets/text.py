"""Users' text in a cell, so that a spreadsheet shows it as text and it comes back the same."""

import json
import re
import unicodedata
from collections import Counter

from asktell_server.spec.fields import Scalar, composed, identity
from asktell_server.spec.parameters import label

FORMULA = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")


def guarded(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running it, or dropping its first spaces."""
    return "'" + text if FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def tidied(text: str) -> str:
    return " ".join(composed(text).split())


def folded(text: str) -> str:
    """Equal for what people take to be the same name."""
    return tidied(unicodedata.normalize("NFKC", text)).casefold()


def spellings(values: list[Scalar]) -> dict[tuple[bool, Scalar], str]:
    """Of categories. A word is quoted if it is blank or looks like another, as "1" does like 1."""
    uses = Counter([tidied(label(value)) for value in values] + [""])
    return {
        identity(value): json.dumps(value) if uses[tidied(label(value))] > 1 else label(value)
        for value in values
    }
