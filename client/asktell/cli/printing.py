"""Writes tables and JSON to standard output. It never cuts or wraps a value."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

lazy from rich.cells import cell_len

from asktell.text import quoted
from asktell.views import Table

SPACE = "  "
WIDEST = 80  # a longer cell shifts the rest of its own row, rather than widen every row


def print_reply(reply: Any, as_json: bool, tables: Callable[[], Iterable[Table]]) -> None:
    if as_json:
        write(f"{quoted(reply)}\n".encode())
        return
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    blocks = ["\n".join(lines) for table in tables() for lines in _blocks(table, room)]
    write(("\n\n".join(blocks) + "\n").encode(sys.stdout.encoding, "backslashreplace"))


def write(content: bytes) -> None:
    rest = memoryview(content)
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _blocks(table: Table, room: int) -> Iterator[list[str]]:
    """One row that is too wide goes down the page. Several are shown a few columns at a time."""
    title, rows = [table.title] if table.title else [], [table.header, *table.rows]
    if not table.header:
        yield title + _aligned(table.rows)
    elif len(groups := _groups(_widths(rows), room)) == 1:
        yield title + _aligned(rows)
    elif len(table.rows) == 1:
        yield title + _aligned(list(zip(*rows, strict=True)))
    else:
        for group in groups:
            yield title + _aligned([[row[column] for column in group] for row in rows])
            title = []


def _groups(widths: list[int], room: int) -> list[list[int]]:
    """Columns that fit side by side. The first names the row, and is in each group."""
    groups = [[0]]
    for column in range(1, len(widths)):
        needed = sum(widths[each] + len(SPACE) for each in groups[-1]) + widths[column]
        if needed > room and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = _widths(rows)
    return [
        SPACE.join(
            [text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        ).rstrip(" ")
        for row in rows
    ]


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [min(max(map(_width, column)), WIDEST) for column in zip(*rows, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)
