"""The arguments and options that several commands have."""

from typing import Annotated, Literal

from typer import Argument, Option

RETRY_SECONDS = 2.0

Name = Annotated[str, Argument(metavar="STUDY", help="The study's name.")]
Url = Annotated[
    str | None,
    Option(
        help="The server. Default: ASKTELL_URL, or else http://127.0.0.1:8000. The token is ASKTELL_TOKEN."
    ),
]
Json = Annotated[bool, Option("--json", help="Print the server's reply instead of a table.")]
RetryFor = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long to wait for a server that is away.")
]
State = Annotated[
    Literal["pending", "completed", "failed", "cancelled", "expired", "stopped"] | None,
    Option(help="Only the trials in this state."),
]
