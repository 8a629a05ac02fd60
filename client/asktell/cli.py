"""The asktell command."""

from importlib.util import find_spec

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Bayesian optimization as a service: ask for the next experiment, tell its result."""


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
