"""The way in: a server, and the studies on it."""

from collections.abc import Mapping
from typing import Any, Self, Unpack

import httpx

from asktell import notebook
from asktell.connection import Connection
from asktell.parameters import Parameter
from asktell.routes import find_study
from asktell.study import Study
from asktell.terms import Terms, definition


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
        self._connection = Connection(url, token, timeout, retry_for, transport)

    @property
    def url(self) -> str:
        """The server's address, which is also its dashboard's."""
        return self._connection.address

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def _repr_html_(self) -> str:
        return notebook.client(self.url)

    def create_study(self, name: str, parameters: Mapping[str, Parameter], **terms: Unpack[Terms]) -> Study:
        """Create the study, or join it if it exists, or once existed, with the same definition."""
        fields = definition(parameters, terms)
        if "objectives" not in fields and fields.get("feedback") != "preference":
            raise TypeError('name the objective, as in minimize="loss" or maximize="yield"')
        return Study(self._connection, self._connection.post("/studies", {"name": name, **fields}))

    def study(self, name: str) -> Study:
        """A study that exists."""
        return Study(self._connection, find_study(self._connection, name))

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
