"""The asktell command."""

import signal
import sys
from importlib.util import find_spec
from typing import Annotated

import typer
from typer import Argument, Option

from asktell.client import DEFAULT_URL, Client
from asktell.errors import AsktellError
from asktell.programs import Program

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Bayesian optimization as a service: ask for the next experiment, tell its result."""


@app.command()
def run(
    study: Annotated[str, Argument(help="The name of a study that exists.")],
    command: Annotated[list[str], Argument(help="After --. A parameter's {name} becomes its value.")],
    url: Annotated[
        str, Option(envvar="ASKTELL_URL", help="The token is read from ASKTELL_TOKEN.")
    ] = DEFAULT_URL,
    workers: Annotated[int, Option(min=1, help="Programs that run at once.")] = 1,
    trials: Annotated[int | None, Option(min=1, help="End after this many, if not done before.")] = None,
    timeout: Annotated[float | None, Option(min=0.001, help="Seconds after which a run fails.")] = None,
    lease_seconds: Annotated[float | None, Option(min=0.001, help="Instead of the study's, or 60.")] = None,
    quiet: Annotated[bool, Option("--quiet", help="Show neither progress nor the program's output.")] = False,
) -> None:
    """Run a program for trial after trial. The last result that it prints counts, such as loss=0.41."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(
            signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM)
        )  # the programs must end too
    try:
        joined = Client(url).study(study)
        with Program(joined, command, timeout, echo=not quiet) as program:
            best = joined.optimize(
                program, workers=workers, trials=trials, lease_seconds=lease_seconds, progress=not quiet
            )
    except (AsktellError, ValueError) as error:
        raise SystemExit("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])])) from None
    typer.echo(best)


def _no_server() -> None:
    """Needs the server, which is not installed here."""
    raise SystemExit(
        "Only the client is installed. For this command, run 'pip uninstall asktell-client', "
        "then 'pip install .' at the top of the asktell repository."
    )


def main() -> None:
    if find_spec("asktell_server"):
        from asktell_server.commands import commands

        app.add_typer(commands)
    else:
        anything = {"allow_extra_args": True, "ignore_unknown_options": True}
        for name in ("serve", "backup", "restore", "token"):
            app.command(name, context_settings=anything)(_no_server)
    app(prog_name="asktell")
