"""asktell create, update, list, show and delete."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from asktell import views
from asktell.cli.command import Code, Misuse, end, say
from asktell.cli.definitions import read_definition
from asktell.cli.options import Json, Name, Url
from asktell.cli.printing import print_reply
from asktell.cli.remote import LOOK_UP_SECONDS, connect, find
from asktell.text import counted, quoted

File = Annotated[str, Argument(metavar="FILE", help="A .json or .toml file. - reads JSON from a pipe.")]


def create(
    file: File,
    name: Annotated[str | None, Option(help="Instead of the name in the file.")] = None,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Create a study from a JSON or TOML file.

    The file has the fields of POST /studies. The same definition again changes nothing.
    """
    definition = read_definition(file) | ({} if name is None else {"name": name})
    reply = connect(url).post("/studies", definition)
    print_reply(reply, as_json, lambda: views.study(reply))


def update(study: Name, file: File, as_json: Json = False, url: Url = None) -> None:
    """Change a running study, with every result kept.

    Each field in the JSON or TOML file replaces the study's, and the others stay.
    """
    fields = read_definition(file)
    reply = find(url, study)[1].update(fields)
    print_reply(reply, as_json, lambda: views.study(reply))


def list_studies(as_json: Json = False, url: Url = None) -> None:
    """List the studies."""
    reply = connect(url, timeout=LOOK_UP_SECONDS).send("GET", "/studies")
    print_reply(reply, as_json, lambda: [views.studies(reply["studies"])])


def show(study: Name, as_json: Json = False, url: Url = None) -> None:
    """Show a study's definition, and how far it has come."""
    reply, _ = find(url, study, candidates=as_json)
    print_reply(reply, as_json, lambda: views.study(reply))


def delete(
    study: Name, yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False, url: Url = None
) -> None:
    """Delete a study with all its trials."""
    found, routes = find(url, study)
    what = f"the study {quoted(study)} with its {counted(sum(found['counts'].values()), 'trial')}"
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise Misuse(f"there is no terminal to ask in; add --yes to delete {what}")
    if not yes and not typer.confirm(f"Delete {what}?", err=True):
        end(Code.FAILED, "Nothing was deleted.")
    routes.delete()
    say(f"Deleted {what}.")
