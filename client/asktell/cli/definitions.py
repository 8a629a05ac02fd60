"""Reads a study's definition from a JSON or TOML file. The server checks it."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn
lazy import tomllib

from asktell.text import quoted


def content_of(file: str) -> bytes:
    return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()


def read_definition(file: str) -> dict[str, Any]:
    kind = "JSON" if file == "-" else Path(file).suffix[1:].upper()
    where = "standard input" if file == "-" else file
    if kind not in ("JSON", "TOML"):
        raise ValueError(f"the name {file} does not say what it holds; end it in .json or .toml")
    try:
        text = content_of(file).decode("utf-8-sig")
        if not text.strip():
            raise ValueError("it is empty")
        if kind == "TOML":
            text = json.dumps(tomllib.loads(text), default=_no_dates)
        definition = json.loads(text, object_pairs_hook=_distinct)
    except UnicodeDecodeError:
        raise ValueError(f"{where} is not UTF-8; save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where} cannot be read as {kind}: {error}") from None
    if not isinstance(definition, dict):
        raise ValueError(f'{where} should hold one object, with "name", "parameters" and "objectives"')
    return definition


def _no_dates(value: object) -> NoReturn:
    raise ValueError(f"{value} is a date or a time; put it in quotes")


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would silently keep the last."""
    if len(fields := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{quoted(name)} is given twice in one object; keep one")
    return fields
