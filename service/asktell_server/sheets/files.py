"""A CSV file or a workbook as rows of text, from its header on."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from typing import Any

lazy from openpyxl import load_workbook  # it loads numpy

from asktell_server.sheets.numbers import Stored
from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show, suggest
from asktell_server.spec.requests import ImportOptions

SEPARATORS = ",;\t|"
TITLE_ROWS = 100  # among which the header is looked for
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Fit = Callable[[list[str]], int]  # how many of the study's columns a row names


@dataclass(frozen=True)
class Table:
    header_row: int
    header: list[str]
    rows: list[tuple[int, list[str]]]  # with their numbers, as a spreadsheet shows them
    separator: str  # none in a workbook


def read_table(content: bytes, options: ImportOptions, fit: Fit) -> Table:
    if content.startswith(OLD_EXCEL):
        raise Invalid(
            "the file is an old or a locked Excel workbook; save it as xlsx without a password, or as CSV"
        )
    if content.startswith(ZIP):
        return _table(_workbook_rows(content, options.sheet, fit), fit, "")
    text = _decoded(content, options.encoding)
    separator = max(
        SEPARATORS, key=lambda separator: _header(_csv_rows(text, separator, strict=False), fit)[0]
    )
    return _table(_csv_rows(text, separator, strict=True), fit, separator)


def _header(rows: Iterable[list[str]], fit: Fit) -> tuple[int, int]:
    """The best fit, and the index of the first row that has it."""
    fits = [fit(row) for row in islice(rows, TITLE_ROWS)] or [0]
    return max(fits), fits.index(max(fits))


def _table(rows: Iterator[list[str]], fit: Fit, separator: str) -> Table:
    top = list(islice(rows, TITLE_ROWS))
    best, index = _header(top, fit)
    if not best:
        first = next((row for row in top if any(row)), None)
        found = f"row {top.index(first) + 1} is {show(first)}" if first else "the file is empty"
        raise Invalid(f"no row names a parameter or an outcome of the study ({found}); add a header row")
    kept, cells = list[tuple[int, list[str]]](), 0
    for number, row in enumerate(chain(top[index + 1 :], rows), index + 2):
        cells += len(row) + 1
        if cells > limits.SHEET_CELLS or len(kept) > limits.TRIALS:
            raise Invalid(
                f"the sheet has over {limits.SHEET_CELLS:,} cells or {limits.TRIALS:,} rows; send it in parts"
            )
        if any(map(str.strip, row)) and row != top[index]:
            kept.append((number, row))
    return Table(index + 1, top[index], kept, separator)


def _decoded(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).encode().decode()  # some encodings give halves of characters
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"row {row} is not in the encoding {show(encoding.removesuffix('-sig'))}; save the sheet as "
            '"CSV UTF-8" or xlsx, or name its encoding, such as cp1252 or utf-16'
        ) from None
    except LookupError, UnicodeError:
        raise Invalid(
            f"encoding {show(encoding)} is unknown or wrong; name one such as cp1252 or utf-16"
        ) from None


def _csv_rows(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    number = 0
    try:
        for row in csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        ):
            if strict and any(
                cell[:1] in "\r\n" + separator and "\n" in cell and separator in cell for cell in row
            ):
                raise csv.Error("a lone quote, such as a ditto mark, takes in the next row")
            number += 1
            yield row
    except csv.Error as error:
        if strict:
            raise Invalid(
                f"row {number + 1} is broken ({error}); close its quotes, or save the sheet again"
            ) from None


def _workbook_rows(content: bytes, wanted: str | None, fit: Fit) -> Iterator[list[str]]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > limits.WORKBOOK_BYTES
        ):
            raise Invalid(
                f"the workbook unpacks to over {limits.WORKBOOK_BYTES // 2**20} MB; send it in parts"
            )
        sheets = {each.title: each for each in load_workbook(io.BytesIO(content), read_only=True).worksheets}
        title = _chosen(sheets, wanted, fit)
        worked_out: Iterator[Any] | None = None
        for index, row in enumerate(_cells(sheets[title])):
            if not worked_out and any(cell.data_type == "f" for cell in row):  # the values are a second view
                values = load_workbook(io.BytesIO(content), read_only=True, data_only=True)[title]
                worked_out = islice(_cells(values), index, None)
            yield list(map(_text, row, next(worked_out) if worked_out else row, strict=False))
    except Invalid:
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and openpyxl each have their own
        raise Invalid(
            f"the file is no readable xlsx workbook ({error!s:.100}); save it as xlsx or CSV"
        ) from None


def _chosen(sheets: dict[str, Any], wanted: str | None, fit: Fit) -> str:
    if wanted is not None:
        if wanted not in sheets:
            raise Invalid(f"the workbook has no sheet {show(wanted)}; {suggest(wanted, sheets)}")
        return wanted
    fits = {
        title: _header((list(map(_text, row, row, strict=True)) for row in _cells(each)), fit)[0]
        for title, each in sheets.items()
    }
    fitting = [title for title in fits if fits[title] >= min(max(fits.values()), 2)]
    if len(fitting) > 1 and max(fits.values()):
        raise Invalid(
            f"the sheets {show(fitting)} each fit the study; choose one, as sheet={show(fitting[0])}"
        )
    return fitting[0]


def _cells(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs state too few rows, and openpyxl would stop there
    return sheet.iter_rows()


def _text(written: Any, cell: Any) -> str:
    value = cell.value
    if value is None:  # a formula that gives an empty text has the type "str"
        return "=" if written.data_type == "f" and cell.data_type != "str" else ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    scaled = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    return f"{100 * value:.10g}%" if scaled else Stored(value)
