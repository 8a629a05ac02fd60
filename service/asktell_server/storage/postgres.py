"""What it takes to use PostgreSQL safely. Nothing outlives a transaction, so a pooler may stand between."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, Engine, event

from asktell_server.storage import backend
from asktell_server.storage.errors import Unavailable

CONNECTIONS = 10  # of each engine
# Without these, a host that vanishes holds up a request for many minutes. The URL may override them.
TIMEOUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "10"}
BEFORE_WRITING = f"""SELECT
    set_config('lock_timeout', '{backend.LOCK_WAIT_SECONDS}s', true),
    set_config('idle_in_transaction_session_timeout', '60s', true),
    CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""


class Postgres:
    def __init__(self, url: URL) -> None:
        if any("@" in (part or "") for part in (url.host, url.database)):
            raise Unavailable("the database's URL holds a second @; write one in a password as %40")
        self.location = url.set(drivername="postgresql").difference_update_query(
            [name for name in url.query if name not in ("host", "port", "dbname", "service")]
        ).render_as_string(hide_password=True)  # fmt: skip
        self._url = url.set(drivername="postgresql+psycopg", query={**TIMEOUTS, **url.query})

    def writer(self) -> Engine:
        """A writer locks its study's row and then reads, so it must see what was committed meanwhile."""
        engine = self._engine(isolation_level="READ COMMITTED")
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(BEFORE_WRITING))
        return engine

    def writing(self) -> nullcontext[None]:
        return nullcontext()

    def reader(self) -> Engine:
        return self._engine(isolation_level="REPEATABLE READ")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        engine = self._engine(isolation_level="READ COMMITTED")
        try:
            with engine.begin() as connection:
                encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
                if encoding not in ("UTF8", "SQL_ASCII"):
                    raise Unavailable(
                        f"{self.location} has the encoding {encoding}, which cannot hold every name; "
                        "create a database with ENCODING UTF8"
                    )
                backend.reserve(connection, "/schema")
                yield connection
        finally:
            engine.dispose()

    def _engine(self, **options: Any) -> Engine:
        arguments = {"prepare_threshold": None, "client_encoding": "utf8"}
        return backend.engine(
            self._url,
            connect_args=arguments,
            pool_pre_ping=True,
            pool_size=CONNECTIONS,
            max_overflow=0,
            **options,
        )
