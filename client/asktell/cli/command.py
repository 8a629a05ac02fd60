"""How a command ends: with a sentence on standard error, and an exit code that a script can act on."""

import re
import shlex
from enum import IntEnum
from typing import Any, NoReturn
lazy import uuid

import typer
from typer.core import TyperCommand

from asktell.errors import AsktellError, Denied, NotFound, Refused, Unavailable
from asktell.text import printable


class Code(IntEnum):
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    NOT_FOUND = 4
    DENIED = 5
    AWAY = 6
    DONE = 10
    WAIT = 11


class Misuse(Exception):
    """The command line is wrong, so nothing was changed."""


CODES = {
    Misuse: Code.USAGE,
    NotFound: Code.NOT_FOUND,
    Denied: Code.DENIED,
    Refused: Code.REFUSED,
    Unavailable: Code.AWAY,
}
# The server words its remedies for HTTP.
REMEDIES = {
    r"POST to /studies/.*/correct$": "use 'asktell correct'",
    r"\bupdate the study, or\b": "use 'asktell update', or",
    r"GET /studies lists them$": "'asktell list' shows them",
    r'"state": "(failed|cancelled)"': r"--\1",
    r"\bsend winner and loser, a tie\b": "use --beats, --ties",
    r"\bmove it to (param|fidelity)s?$": r"give it with --\1",
    r"\bsend 'Authorization: Bearer TOKEN'.*": "set ASKTELL_TOKEN",
    r'(?<= )(decimal|lookalikes|sheet)=(?=["\w])': r"--\1 ",
}


def say(message: str) -> None:
    typer.echo(printable(message), err=True)


def end(code: Code, *lines: str) -> NoReturn:
    for line in lines:
        say(line)
    raise typer.Exit(code)


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as under `| head`, which typer ends in silence
            raise
        except (AsktellError, Misuse, OSError, ValueError) as error:
            code = next((code for kind, code in CODES.items() if isinstance(error, kind)), Code.FAILED)
            end(code, *self.explain(error))

    def explain(self, error: Exception) -> list[str]:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        if isinstance(error, Refused):
            for words, instead in REMEDIES.items():
                message = re.sub(words, instead, message)
        elif isinstance(error, Unavailable) and self.name != "run":  # whose request holds its result
            message = message.partition("\n")[0]
        return "\n".join([f"Error: {message}", *getattr(error, "__notes__", [])]).split("\n")


class ResultCommand(Command):
    """Takes negative numbers as arguments, and shows a result that did not arrive."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._typed, ctx.ignore_unknown_options = list(args), True
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        words = [ctx.params["study"], str(ctx.params["trial"]), *(ctx.params["values"] or ())]
        if "--" not in self._typed and (stray := [word for word in words if word.startswith("--")]):
            end(Code.USAGE, f"Error: there is no option {stray[0].partition('=')[0]}; --help lists them")
        if not ctx.params["request_id"]:
            ctx.params["request_id"] = uuid.uuid4().hex
            self._typed.insert(0, f"--request-id={ctx.params['request_id']}")
        return super().invoke(ctx)

    def explain(self, error: Exception) -> list[str]:
        lines = super().explain(error)
        if not isinstance(error, Unavailable):
            return lines
        again = shlex.join(["asktell", str(self.name), *self._typed])
        return [*lines, f"The result may not be stored. This sends it again, and it counts once: {again}"]
