"""The server's commands. They import the server only when run, so that --help appears at once."""

from typing import Annotated

from typer import Option


def serve(
    host: Annotated[
        str, Option(envvar="ASKTELL_HOST", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(envvar="ASKTELL_PORT", min=0, max=65535, help="0 picks a free one.")] = 8000,
    database: Annotated[str, Option(envvar="ASKTELL_DATABASE", help="Its URL.")] = "sqlite:///asktell.db",
) -> None:
    """Run the server."""
    from asktell_server import serving

    serving.serve(host, port, database)
