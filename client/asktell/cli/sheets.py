"""asktell import and export."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from asktell.cli.command import Code, end, say
from asktell.cli.definitions import content_of
from asktell.cli.options import Json, Name, State, Url
from asktell.cli.printing import print_reply, write
from asktell.cli.remote import find
from asktell.text import printable, quoted
from asktell.views import Table

DecimalMark = Literal[".", ","]


def import_sheet(
    study: Name,
    file: Annotated[str, Argument(metavar="FILE", help="A CSV or xlsx file, or - for standard input.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Check and count, but store nothing.")] = False,
    decimal: Annotated[DecimalMark | None, Option(help="The decimal mark, where that is unclear.")] = None,
    encoding: Annotated[str | None, Option(help="Of a CSV file that is not UTF-8, such as cp1252.")] = None,
    sheet: Annotated[str | None, Option(help="Of a workbook, where several fit the study.")] = None,
    lookalikes: Annotated[
        Literal["same", "new"] | None,
        Option(help="What a row is that equals an imported one in all but its extra columns."),
    ] = None,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Store the results in a CSV or xlsx file.

    It stores all the rows or none. The same rows again change nothing.
    """
    content = content_of(file)
    _, routes = find(url, study)
    reply = routes.import_sheet(
        content, dry_run=dry_run, decimal=decimal, encoding=encoding, sheet=sheet, lookalikes=lookalikes
    )
    print_reply(reply, as_json, lambda: [_counts(reply)])


def _counts(reply: dict[str, Any]) -> Table:
    rows = [[name, str(reply[name])] for name in ("added", "unchanged", "blank")]
    if reply["extra_columns"]:
        rows.append(["extra columns", ", ".join(map(quoted, reply["extra_columns"]))])
    return Table([], rows, "A dry run: nothing was stored." if reply["dry_run"] else "")


def export(
    study: Name,
    file: Annotated[str, Argument(metavar="FILE", help="A new file, or - for standard output.")] = "-",
    state: State = None,
    decimal: Annotated[DecimalMark, Option(help="With commas, semicolons part the cells.")] = ".",
    force: Annotated[bool, Option("--force", help="Overwrite the file if it exists.")] = False,
    url: Url = None,
) -> None:
    """Save the trials as a CSV file.

    That of the pending ones is a worksheet, to fill in and import.
    """
    if Path(file).suffix.lower() in (".xlsx", ".xls", ".json"):
        end(Code.USAGE, f"Error: an export is CSV, whatever its name; end {file} in .csv")
    _, routes = find(url, study)
    content = routes.sheet(state, decimal)
    if file == "-":
        write(_for_a_terminal(content) if sys.stdout.isatty() else content)
        return
    try:
        with Path(file).open("wb" if force else "xb") as saved:
            saved.write(content)
    except FileExistsError:
        end(Code.FAILED, f"Error: {file} exists; choose another name, or add --force to overwrite it")
    say(f"Saved {file}.")


def _for_a_terminal(sheet: bytes) -> bytes:
    lines = sheet.decode("utf-8-sig").replace("\r\n", "\n").split("\n")
    return "\n".join(map(printable, lines)).encode()
