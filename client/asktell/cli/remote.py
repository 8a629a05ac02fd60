"""Reaches the server for one command, which soon gives up on one that is away."""

from typing import Any

from asktell.cli.options import RETRY_SECONDS
lazy from asktell.connection import Connection
lazy from asktell.routes import Routes, find_study

CONNECT_SECONDS = 2.0
LOOK_UP_SECONDS = 10.0  # a server that does not even show a study is stuck
WORK_SECONDS = 600.0  # a large ask or import


def connect(url: str | None, retry_for: float = RETRY_SECONDS, timeout: float = WORK_SECONDS) -> Connection:
    connection = Connection(url, None, timeout, retry_for)
    return connection.changed(first_contact=retry_for, connect_timeout=CONNECT_SECONDS)


def find(
    url: str | None, name: str, retry_for: float = RETRY_SECONDS, candidates: bool = False
) -> tuple[dict[str, Any], Routes]:
    """The study as the server shows it, and its routes."""
    connection = connect(url, retry_for, LOOK_UP_SECONDS)
    study = find_study(connection, name, candidates)
    return study, Routes(connection.changed(timeout=WORK_SECONDS), name, study["uid"])
