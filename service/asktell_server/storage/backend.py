"""What the kinds of database have in common, and the two things that they spell differently."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Double, Engine, FunctionElement, create_engine, func, select
from sqlalchemy.ext.compiler import compiles

LOCK_WAIT_SECONDS = 30


class Backend(Protocol):
    location: str  # for people to read, so without a password

    def writer(self) -> Engine:
        """Its commits are durable."""

    def writing(self) -> AbstractContextManager[object]:
        """To be held around each of the writer's transactions."""

    def reader(self) -> Engine:
        """Its transactions see one moment, and wait for no writer."""

    def migrating(self) -> AbstractContextManager[Connection]:
        """A transaction that may change the schema, and that only one process has at a time."""


def engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        json_serializer=lambda value: to_json(value).decode(),
        json_deserializer=from_json,
        hide_parameters=True,  # errors end up in logs
        pool_timeout=LOCK_WAIT_SECONDS,
        **options,
    )


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, which all servers share."""

    type = Double()
    inherit_cache = True


compiles(Now, "sqlite")(lambda *_, **__: "((julianday('now') - 2440587.5) * 86400)")
compiles(Now, "postgresql")(lambda *_, **__: "date_part('epoch', clock_timestamp())")


def reserve(connection: Connection, name: str) -> None:
    """Waits until no other transaction has reserved the name. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(f"asktell {name}", 0))))
