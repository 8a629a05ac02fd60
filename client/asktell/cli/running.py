"""asktell run."""

import signal
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from asktell.cli.options import Name, Url
lazy from asktell.client import Client
lazy from asktell.programs import Program


def run(
    study: Name,
    command: Annotated[list[str], Argument(help="After --. A parameter's {name} becomes its value.")],
    workers: Annotated[int, Option(min=1, help="Programs that run at once.")] = 1,
    trials: Annotated[int | None, Option(min=1, help="End after this many, if not done before.")] = None,
    timeout: Annotated[float | None, Option(min=0.001, help="Seconds after which a run fails.")] = None,
    lease_seconds: Annotated[float | None, Option(min=0.001, help="Instead of the study's, or 60.")] = None,
    quiet: Annotated[bool, Option("--quiet", help="Show neither progress nor the program's output.")] = False,
    url: Url = None,
) -> None:
    """Run a program for trial after trial.

    The last result that it prints counts, such as loss=0.41.
    """
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(
            signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM)
        )  # the programs must end too
    joined = Client(url).study(study)
    with Program(joined, command, timeout, echo=not quiet) as program:
        best = joined.optimize(
            program, workers=workers, trials=trials, lease_seconds=lease_seconds, progress=not quiet
        )
    typer.echo(best)
