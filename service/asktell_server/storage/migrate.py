"""Brings a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from asktell_server.storage.errors import Unavailable


def migrate(connection: Connection) -> None:
    """Upgrade inside the caller's transaction, whose lock keeps two starting servers apart."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "asktell_migrations:")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored is not None and stored not in known:
        raise Unavailable(
            f"the database has the schema {stored}, from a newer asktell or another program; "
            "upgrade asktell or choose another database"
        )
    command.upgrade(config, "head")
