"""A backup is an SQLite database of its own. It can be served as it is, or restored into another."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

from asktell_server.spec.errors import Conflict, NotFound, show, suggest
from asktell_server.storage import sqlite, transfer
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import Transaction


def back_up(database: Database, path: Path, names: Sequence[str]) -> list[str]:
    """The studies as they were at one moment. The file appears only once it is whole."""
    if path.exists():
        raise Conflict(f"{path} exists; choose a new name, so that no backup is overwritten")
    with tempfile.TemporaryDirectory() as folder:  # on a local disk, while the backup may go to a share
        with Database(Path(folder, "backup.db")) as backup:
            backup.migrate()
            copied = _copy(database, backup, names)
        sqlite.publish(Path(folder, "backup.db"), path)
    return copied


def restore(database: Database, path: Path, names: Sequence[str]) -> list[str]:
    """Adds the studies, all or none. The backup stays as it is, since only a copy of it is upgraded."""
    with tempfile.TemporaryDirectory() as folder:
        sqlite.duplicate(path, Path(folder, "backup.db"))
        with Database(Path(folder, "backup.db")) as backup:
            backup.migrate()
            return _copy(backup, database, names)


def _copy(source: Database, target: Database, names: Sequence[str]) -> list[str]:
    """Without names: every study, and the tokens too unless the target has its own."""
    with source.read() as reading, target.write() as writing:
        writing.wait_until_alone()
        studies = {study.definition.name: study.id for study in reading.studies()}
        wanted = list(dict.fromkeys(names) or studies)
        for name in wanted:
            _check(name, studies, writing)
        for name in wanted:
            new_id = transfer.copy_study(reading.connection, writing.connection, studies[name])
            writing.leases.extend(new_id, math.inf)  # its workers need time to find it
        if not names and not writing.tokens.all():
            transfer.copy_tokens(reading.connection, writing.connection)
        return wanted


def _check(name: str, studies: dict[str, int], target: Transaction) -> None:
    if name not in studies:
        raise NotFound(f"there is no study named {show(name)}; {suggest(name, studies)}")
    if target.study(name):
        raise Conflict(
            f"study {show(name)} is in the database already; delete it, or name others with --study"
        )
