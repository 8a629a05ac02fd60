"""Runs the migrations on the connection that the server passes in.

A URL is never passed through Alembic's configuration, whose errors would print its password.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
