"""The routes of one study, with the server's replies as they come."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from asktell.connection import Connection, scalar
from asktell.errors import NotFound


def _path(name: str) -> str:
    if "/" in name or name in ("", ".", ".."):  # it would lead to another route
        raise NotFound(f"no study can have the name {name!r}")
    return f"/studies/{quote(name, safe='')}"


def find_study(connection: Connection, name: str, candidates: bool = False) -> dict[str, Any]:
    return dict(connection.send("GET", _path(name), {"candidates": candidates}))


class Routes:
    """Each request carries the `uid`, so none reaches a later study of the same name."""

    def __init__(self, connection: Connection, name: str, uid: str) -> None:
        self.connection, self.path, self.uid = connection, _path(name), uid

    @property
    def page(self) -> str:
        return f"{self.connection.address}/dashboard{self.path.removeprefix('/studies')}"

    def get(self, route: str, **query: Any) -> Any:
        return self.connection.send("GET", self.path + route, {"uid": self.uid, **query})

    def post(self, route: str, **fields: Any) -> Any:
        return self.connection.post(f"{self.path}/{route}", {"uid": self.uid, **fields})

    def update(self, fields: Mapping[str, Any]) -> Any:
        return self.connection.post(f"{self.path}/update", {"uid": self.uid, **fields}, nulls=True)

    def trials(self, state: str | None, after: int | None = 0) -> Iterator[dict[str, Any]]:
        """From all pages."""
        while after is not None:
            page = self.get("/trials", after=after, state=state)
            yield from page["trials"]
            after = page["next"]

    def best(self, scope: str, fixed: Mapping[str, Any]) -> Any:
        values = json.dumps({name: scalar(value) for name, value in fixed.items()}) if fixed else None
        return self.get("/best", scope=scope, fixed=values)

    def sheet(self, state: str | None, decimal: str) -> bytes:
        return bytes(self.get("/trials", format="csv", state=state, decimal=decimal))

    def import_sheet(self, content: bytes, **options: Any) -> Any:
        query = {"uid": self.uid, "request_id": uuid.uuid4().hex, **options}
        return self.connection.send("POST", f"{self.path}/import", query, file=content)

    def delete(self) -> None:
        with suppress(NotFound):  # a repeat after a lost reply finds it gone
            self.connection.send("DELETE", self.path, {"uid": self.uid})
