"""The asktell command. Whatever speaks HTTP is imported only to run one, so that --help appears at once."""

import io
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated
lazy from importlib.metadata import version

import typer

from asktell.cli import running, sheets, studies, trials
from asktell.cli.command import Command, ResultCommand
from asktell.errors import NO_SERVER
lazy from asktell_server.commands import commands

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is quicker, and what a user typed is not read as markup
    help="Bayesian optimization as a service: ask for the next experiment, tell its result.",
    epilog="Commands that speak to a server read ASKTELL_URL and ASKTELL_TOKEN.",
)

COMMANDS: dict[str, Callable[..., None]] = {
    "create": studies.create,
    "update": studies.update,
    "list": studies.list_studies,
    "show": studies.show,
    "ask": trials.ask,
    "tell": trials.tell,
    "correct": trials.correct,
    "best": trials.best,
    "trials": trials.list_trials,
    "import": sheets.import_sheet,
    "export": sheets.export,
    "delete": studies.delete,
    "run": running.run,
}
for name, function in COMMANDS.items():
    app.command(name, cls=ResultCommand if name in ("tell", "correct") else Command)(function)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("asktell" if find_spec("asktell_server") else "asktell-client"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _no_server() -> None:
    """Needs the server, which is not installed here."""
    raise SystemExit(f"Error: {NO_SERVER}")


def main() -> None:
    if find_spec("asktell_server"):
        app.add_typer(commands)
    else:
        anything = {"allow_extra_args": True, "ignore_unknown_options": True}
        for name in ("serve", "backup", "restore", "token"):
            app.command(name, context_settings=anything)(_no_server)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a name's script
    app(prog_name="asktell", windows_expand_args=False)  # a note is no file pattern
