"""A backup is an SQLite database of its own. It can be served as it is, or restored into another."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

from asktell_server.spec.errors import Conflict, NotFound, show, suggest
from asktell_server.spec.fields import composed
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
            copied = _copy(database, backup, names, tokens=True)
        sqlite.publish(Path(folder, "backup.db"), path)
    return copied


def restore(database: Database, path: Path, names: Sequence[str], tokens: bool | None = None) -> list[str]:
    """Adds the studies, all or none. The backup stays as it is, since only a copy of it is upgraded."""
    with tempfile.TemporaryDirectory() as folder:
        sqlite.duplicate(path, Path(folder, "backup.db"))
        with Database(Path(folder, "backup.db")) as backup:
            backup.migrate()
            return _copy(backup, database, names, tokens)


def _copy(source: Database, target: Database, names: Sequence[str], tokens: bool | None) -> list[str]:
    names = list(map(composed, names))
    with source.read() as reading, target.write() as writing:
        studies = {study.definition.name: study.id for study in reading.studies()}
        wanted = sorted({*names} or studies)
        for name in wanted:
            _check(name, studies, writing)
        transfer.copy_tokens(
            reading.connection, writing.connection, _token_ids(reading, writing, names, tokens)
        )
        for name in wanted:
            new_id = transfer.copy_study(reading.connection, writing.connection, studies[name])
            writing.leases.extend(new_id, math.inf)  # its workers need time to find it
        return wanted


def _token_ids(
    source: Transaction, target: Transaction, names: Sequence[str], wanted: bool | None
) -> list[int]:
    """Copying tokens lets more people in, and leaving them shuts workers out, so the user must choose."""
    known = {token.digest for token in target.tokens.all()}
    new = [token for token in source.tokens.all() if token.digest not in known]
    new = [token for token in new if not names or any(map(token.grant.covers, names))]
    if wanted is None and new and (names or known):
        raise Conflict("the backup has tokens that the database lacks; add --tokens or --no-tokens")
    return [] if wanted is False else [token.id for token in new]


def _check(name: str, studies: dict[str, int], target: Transaction) -> None:
    if name not in studies:
        raise NotFound(f"there is no study named {show(name)}; {suggest(name, studies)}")
    target.reserve(name)
    if target.study(name):
        raise Conflict(
            f"study {show(name)} is in the database already; delete it, or name others with --study"
        )
