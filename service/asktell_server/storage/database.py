"""Opens a database and hands out transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import URL, exc, make_url

from asktell_server.storage.backend import Backend
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.postgres import Postgres
from asktell_server.storage.sqlite import Sqlite
from asktell_server.storage.transaction import Transaction
lazy from asktell_server.storage.migrate import migrate  # Alembic is slow to import

# The database is away, locked, full or read-only, as opposed to a statement being wrong.
OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError)


class Database:
    """It connects on first use. A Path stands for an SQLite file."""

    def __init__(self, url: str | Path) -> None:
        self.url, self.backend = url, _backend(url)
        self.file = self.backend.path if isinstance(self.backend, Sqlite) else None
        try:
            self._writer, self._reader = self.backend.writer(), self.backend.reader()
        except exc.ArgumentError as error:
            raise Unavailable(f"the database's URL is wrong: {error}") from None

    def migrate(self, *, create: bool = True, upgrade: bool = True) -> None:
        """Build the schema if there is none, and upgrade an older one. What is not allowed is refused."""
        if not create and self.file and not self.file.exists():
            raise Unavailable(f"there is no database {self.file}; name yours with --database")
        try:
            with self.backend.migrating() as connection:
                migrate(connection, create, upgrade)
            self._writer.connect().close()  # an SQLite file is in WAL mode before the first reader comes
        except exc.DBAPIError as error:
            raise Unavailable(f"cannot open {self.backend.location}: {_cause(error)}") from None

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view that waits for no writer."""
        with _outages(), self._reader.begin() as connection:
            yield Transaction(connection, writing=False)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """All or nothing, and on disk once the block ends."""
        with _outages(), self._writer.connect() as connection, self.backend.writing(), connection.begin():
            yield Transaction(connection, writing=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.dispose()
        self._writer.dispose()


def _backend(url: str | Path) -> Backend:
    remedy = "give a URL such as sqlite:///asktell.db or postgresql://user:password@host/asktell"
    try:
        parsed = make_url(url) if isinstance(url, str) else URL.create("sqlite", database=str(url))
    except exc.ArgumentError, ValueError:
        raise Unavailable(f"the database is not a URL; {remedy}") from None
    match parsed.get_backend_name():
        case "sqlite":
            return Sqlite(parsed)
        case "postgresql" | "postgres":
            return Postgres(parsed)
        case other:
            raise Unavailable(f"{other} databases are not supported; {remedy}")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except OUTAGES as error:
        raise Unavailable(f"the database failed ({_cause(error)}); try again") from None
    except exc.TimeoutError, TimeoutError:
        raise Unavailable("the database is busy; try again") from None


def _cause(error: exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]
