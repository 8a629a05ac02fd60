"""The server's commands. They import the server only when run, so that --help appears at once."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer, echo
lazy import psutil
lazy from rich.console import Console
lazy from rich.table import Table

from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.errors import Unavailable
lazy from asktell_server import serving
lazy from asktell_server.spec.errors import Refusal, show
lazy from asktell_server.storage.database import Database
lazy from asktell_server.studies import backups, engines, tokens

DEFAULT_URL = "sqlite:///asktell.db"
OWNER_SECONDS = 0.25

Url = Annotated[str, Option("--database", envvar="ASKTELL_DATABASE", help="Its URL: SQLite or PostgreSQL.")]
Studies = Annotated[list[str] | None, Option("--study", help="Only this study. May be repeated.")]

commands = Typer()
token_commands = Typer(no_args_is_help=True, help="Create, list and revoke tokens, directly on the database.")
commands.add_typer(token_commands, name="token")


@commands.command()
def serve(
    host: Annotated[
        str, Option(envvar="ASKTELL_HOST", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(envvar="ASKTELL_PORT", min=0, max=65535, help="0 picks a free one.")] = 8000,
    database: Url = DEFAULT_URL,
    workers: Annotated[int, Option(envvar="ASKTELL_WORKERS", min=1, help="Processes, on PostgreSQL.")] = 1,
    log_level: Annotated[
        Literal["debug", "info", "warning"], Option(envvar="ASKTELL_LOG_LEVEL", help="info logs requests.")
    ] = "info",
    owner: Annotated[int | None, Option(hidden=True, help="It ends when this process does.")] = None,
) -> None:
    """Run the server."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # it ends as tidily as on Ctrl-C
    if owner:
        threading.Thread(target=_end_with, args=[owner], daemon=True).start()
    if workers == 1:
        engines.preload()
    with _failing_as("start", aloud=bool(owner)):
        serving.serve(host, port, database, workers, log_level)


def _end_with(owner: int) -> None:
    """It polls, since a pipe from the owner would stay open in the owner's forked children."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(OWNER_SECONDS)
    signal.raise_signal(signal.SIGTERM)


@commands.command()
def backup(
    file: Annotated[Path, Argument(help="A new file. It will be an SQLite database.")],
    database: Url = DEFAULT_URL,
    studies: Studies = None,
) -> None:
    """Copy the database to a file, also while it is being served."""
    with _failing_as("back up"), _opened(database, create=False) as opened:
        names = backups.back_up(opened, file, studies or [])
        print(f"Copied {_studies(names)} from {opened.backend.location} to {file}")


@commands.command()
def restore(
    file: Annotated[Path, Argument(help="A backup, or any SQLite database of asktell.")],
    database: Url = DEFAULT_URL,
    studies: Studies = None,
    tokens: Annotated[bool | None, Option(help="Whether the backup's tokens will work here.")] = None,
) -> None:
    """Add a backup's studies to the database, also while it is served."""
    with _failing_as("restore"), _opened(database, create=True) as opened:
        names = backups.restore(opened, file, studies or [], tokens)
        print(f"Copied {_studies(names)} from {file} to {opened.backend.location}")


@token_commands.command("create")
def create_token(
    role: Annotated[Role, Option(help="A reader reads, a worker also asks and tells, an admin does all.")],
    study: Annotated[str | None, Option(help="The only study that it is for.")] = None,
    label: Annotated[str | None, Option(help="Whose it is, for the list.")] = None,
    database: Url = DEFAULT_URL,
) -> None:
    """Print a new token. It is not stored, so cannot be shown again."""
    with _failing_as("create a token"), _opened(database, create=True) as opened:
        token = tokens.create_token(opened, Grant(role, study), label)
        echo(f"Created a {role} token in {opened.backend.location}", err=True)
        print(token)


@token_commands.command("list")
def list_tokens(database: Url = DEFAULT_URL) -> None:
    """Show what each token allows."""
    table = Table("id", "role", "study", "label", "created", "revoked", box=None, pad_edge=False)
    with _failing_as("list the tokens"), _opened(database, create=False) as opened:
        for token in tokens.list_tokens(opened):
            study = "all" if token.grant.study is None else show(token.grant.study)
            days = [f"{time:%Y-%m-%d}" if time else "" for time in (token.created_at, token.revoked_at)]
            table.add_row(str(token.id), token.grant.role, study, token.label, *days)
    Console(markup=False, emoji=False, highlight=False).print(table)


@token_commands.command("revoke")
def revoke_token(
    token_id: Annotated[int, Argument(metavar="ID", help="As the list shows it.")],
    database: Url = DEFAULT_URL,
) -> None:
    """End a token, on every server within a second."""
    with _failing_as("revoke the token"), _opened(database, create=False) as opened:
        tokens.revoke_token(opened, token_id)
        print(f"Revoked token {token_id} in {opened.backend.location}")


@contextmanager
def _opened(url: str, create: bool) -> Iterator[Database]:
    with Database(url) as database:
        database.migrate(create=create, upgrade=False)
        yield database


@contextmanager
def _failing_as(action: str, aloud: bool = False) -> Iterator[None]:
    """With `aloud` the cause goes to standard output, which a private server's owner reads."""
    try:
        yield
    except (OSError, Refusal, Unavailable) as error:
        message = f"asktell cannot {action}: {error}"
        if aloud:
            print(message)
        raise SystemExit(1 if aloud else message) from None


def _studies(names: list[str]) -> str:
    return f"the study {show(names[0])}" if len(names) == 1 else f"{len(names)} studies"
