"""A CSV table of measurements as an objective: a setting's result is looked up."""

import csv
import io
import math
import statistics
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asktell

Cell = str | float


@dataclass(frozen=True)
class Table:
    inputs: list[str]
    results: dict[tuple[Cell, ...], float]

    def parameters(self) -> dict[str, asktell.Ordinal | asktell.Categorical]:
        """A column of numbers is ordinal, and any other is categorical."""
        levels = [sorted(set(column)) for column in zip(*self.results, strict=True)]
        return {
            name: asktell.Ordinal(values) if isinstance(values[0], float) else asktell.Categorical(values)
            for name, values in zip(self.inputs, levels, strict=True)
        }

    def look_up(self, params: dict[str, Any]) -> float | None:
        """None for a setting that was never measured."""
        return self.results.get(tuple(params[name] for name in self.inputs))


def read_table(path: Path, outcome: str, ignored: list[str]) -> Table:
    """Every named column but the outcome and the ignored ones is an input. Replicates are averaged."""
    delimiter, header, rows = _split(path.read_text(encoding="utf-8-sig"), outcome)
    left_out = {name.casefold() for name in (outcome, *ignored)}
    if unknown := left_out - {name.casefold() for name in header}:
        raise ValueError(f"there is no column {min(unknown)!r} among {header}")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"two columns are named {twice[0]!r}; rename one")
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise ValueError(
                f"line {line} has more cells than the header; quote cells that hold {delimiter!r}"
            )
    cells = {
        name: {line: row[index] if index < len(row) else "" for line, row in rows.items()}
        for index, name in enumerate(header)
    }
    measured = next(column for name, column in cells.items() if name.casefold() == outcome.casefold())
    lines = [line for line, text in measured.items() if text]
    inputs = [name for name in header if name and name.casefold() not in left_out]
    if not (lines and inputs):
        raise ValueError(f"the table needs an input column, and a row with a value for {outcome!r}")
    columns = [_column(name, {line: cells[name][line] for line in lines}, delimiter) for name in inputs]
    values = _column(outcome, {line: measured[line] for line in lines}, delimiter, numeric=True)
    replicates = defaultdict(list)
    for *setting, value in zip(*columns, values, strict=True):
        replicates[tuple(setting)].append(float(value))
    return Table(inputs, {setting: statistics.fmean(each) for setting, each in replicates.items()})


def _split(text: str, outcome: str) -> tuple[str, list[str], dict[int, list[str]]]:
    """The delimiter, the header and the rows by line. The header is the first row that names the outcome."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        for header in rows:
            if outcome.casefold() in map(str.casefold, header) and sum(map(bool, header)) > 1:
                body = {reader.line_num: row for row in rows}  # noqa: B035
                return delimiter, header, {line: row for line, row in body.items() if any(row)}
    raise ValueError(
        f"no row names the column {outcome!r} beside others, split by commas, semicolons or tabs"
    )


def _column(name: str, texts: dict[int, str], delimiter: str, numeric: bool = False) -> list[Cell]:
    numbers = {
        line: _number(text if delimiter == "," else text.replace(",", ".")) for line, text in texts.items()
    }
    numeric = numeric or any(not math.isnan(number) for number in numbers.values())
    for line, text in texts.items():
        if not text or (numeric and not math.isfinite(numbers[line])):
            raise ValueError(
                f"line {line} has {text!r} for {name!r}, which needs {'a number' if numeric else 'a value'}"
            )
    if numeric:
        return list(numbers.values())
    spellings: dict[str, str] = {}
    for line, text in texts.items():
        first = spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if text != first:
            raise ValueError(f"line {line} has {text!r} beside {first!r}; spell them alike or clearly apart")
    return list(texts.values())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
