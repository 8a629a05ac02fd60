"""Brings a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from asktell_server.storage.errors import Unavailable


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "asktell_migrations:")
    return config


def migrate(connection: Connection, create: bool, upgrade: bool) -> None:
    """Works inside the caller's transaction, whose lock keeps two starting servers apart."""
    config = configuration(connection)
    newest, *older = (script.revision for script in ScriptDirectory.from_config(config).walk_revisions())
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored not in (None, newest, *older):
        raise Unavailable(
            f"the database has the schema {stored}, from a newer asktell or another program; "
            "upgrade asktell or choose another database"
        )
    if stored is None and not create:
        raise Unavailable("the database holds nothing of asktell's; name yours with --database")
    if stored in older and not upgrade:  # its server may be running
        raise Unavailable(
            f"the database has the older schema {stored}; use the asktell that serves it, "
            "or upgrade it with 'asktell serve'"
        )
    if stored != newest:
        command.upgrade(config, "head")
