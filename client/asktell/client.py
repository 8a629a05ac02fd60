"""The way in: a server, and the studies on it."""

import os
from collections.abc import Mapping
from typing import Any, Self

import httpx

from asktell.connection import Connection
from asktell.parameters import Fidelity, Parameter, declare
from asktell.study import Study, study_path

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """`url` and `token` default to ASKTELL_URL and ASKTELL_TOKEN.

    A request waits `timeout` seconds for its reply. While the server is away, it is sent again
    for up to `retry_for` seconds, and takes effect only once.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 120,
        retry_for: float = 600,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        url, token = (
            url or os.environ.get("ASKTELL_URL") or DEFAULT_URL,
            token or os.environ.get("ASKTELL_TOKEN"),
        )
        self._connection = Connection(url, token and token.strip(), timeout, retry_for, transport)

    def create_study(
        self,
        name: str,
        parameters: Mapping[str, Parameter],
        *,
        minimize: str | None = None,
        maximize: str | None = None,
        budget: int | None = None,
        seed: int | None = None,
        lease_seconds: float | None = None,
        fidelity: Fidelity | Mapping[str, Any] | None = None,
        method: Mapping[str, Any] | None = None,
    ) -> Study:
        """Create the study, or join it if it exists with the same definition."""
        goals = {"minimize": minimize, "maximize": maximize}
        objectives = [
            {"name": outcome, "goal": goal} for goal, outcome in goals.items() if outcome is not None
        ]
        if not objectives:
            raise TypeError('name the objective, as in minimize="loss" or maximize="yield"')
        definition = {
            "name": name,
            "parameters": [declare(*item) for item in parameters.items()],
            "objectives": objectives,
            "budget": budget,
            "seed": seed,
            "lease_seconds": lease_seconds,
            "fidelity": vars(fidelity) if isinstance(fidelity, Fidelity) else fidelity,
            "method": method,
        }
        return Study(self._connection, self._connection.post("/studies", definition))

    def study(self, name: str) -> Study:
        """A study that exists."""
        return Study(self._connection, self._connection.send("GET", study_path(name)))

    def studies(self) -> list[Study]:
        return [
            Study(self._connection, reply) for reply in self._connection.send("GET", "/studies")["studies"]
        ]

    def methods(self) -> dict[str, Any]:
        """The parts of a study's `method`, their options, and which of them combine."""
        return dict(self._connection.send("GET", "/methods"))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
