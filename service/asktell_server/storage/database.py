"""Opens a database and hands out transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Engine, exc

from asktell_server.storage import sqlite
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.migrate import migrate
from asktell_server.storage.transaction import Transaction


class Database:
    def __init__(self, url: str) -> None:
        self.path: Path = sqlite.locate(url)
        try:
            with sqlite.migrating(self.path) as connection:
                migrate(connection)
        except exc.DBAPIError as error:
            raise Unavailable(f"cannot open the database {self.path}: {error.orig}") from error
        self._writer, self._readers = sqlite.writer(self.path), sqlite.readers(self.path)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view that waits for no writer."""
        with _transaction(self._readers) as transaction:
            yield transaction

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """All or nothing, and on disk once the block ends."""
        with _transaction(self._writer) as transaction:
            yield transaction

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()


@contextmanager
def _transaction(engine: Engine) -> Iterator[Transaction]:
    try:
        with engine.begin() as connection:
            yield Transaction(connection)
    except exc.OperationalError as error:
        raise Unavailable(f"the database failed ({error.orig}); try again") from error
    except exc.TimeoutError as error:
        raise Unavailable("the database is busy; try again") from error
