"""Tokens: made, listed and revoked on the database, and checked by every server."""

import asyncio
import hashlib
import os
import secrets
import time
from itertools import count
from pathlib import Path

from anyio import CapacityLimiter, to_thread

from asktell_server.spec.errors import NotFound
from asktell_server.spec.fields import composed
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.database import Database
from asktell_server.storage.tokens import StoredToken
from asktell_server.storage.transaction import Transaction

FRESH_SECONDS = 0.5


def create_token(database: Database, grant: Grant, label: str | None) -> str:
    with database.write() as transaction:
        return _add(transaction, grant, label)


def list_tokens(database: Database) -> list[StoredToken]:
    with database.read() as transaction:
        return transaction.tokens.all()


def revoke_token(database: Database, token_id: int) -> None:
    with database.write() as transaction:
        if token_id not in (token.id for token in transaction.tokens.all()):
            raise NotFound(f"there is no token {token_id}; 'asktell token list' shows the ids")
        transaction.tokens.revoke(token_id)


def write_first_token(database: Database, folder: Path) -> Path | None:
    """If the database never had a token: a new file, which only its owner can read, with an admin's."""
    with database.write() as transaction:
        transaction.reserve("/tokens")
        if transaction.tokens.all():
            return None
        names = (folder / ("asktell.token" if n == 1 else f"asktell-{n}.token") for n in count(1))
        path = next(path for path in names if not path.exists())  # the others belong to other databases
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(_add(transaction, Grant(Role.admin), str(path)), file=file, flush=True)
            os.fsync(file.fileno())
        return path


def _add(transaction: Transaction, grant: Grant, label: str | None) -> str:
    token = f"asktell_{secrets.token_hex(24)}"
    transaction.tokens.add(
        _digest(token.encode()), Grant(grant.role, grant.study and composed(grant.study)), label
    )
    return token


def _digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()  # a token is random, so a slow hash would add nothing


class Keyring:
    """A server's copy of the tokens."""

    def __init__(self, database: Database, public: bool) -> None:
        self._database, self.open = database, not public
        self._grants: dict[str, Grant] = {}
        self._read_at = -FRESH_SECONDS
        self._reading: asyncio.Task[None] | None = None
        self._thread = CapacityLimiter(1)  # its own, so that busy ones hold up no other request

    async def grant(self, token: bytes) -> Grant | None:
        """What the token allows. Afterwards `open` is up to date too."""
        now, digest = time.monotonic(), _digest(token)
        await self._read_since(now - FRESH_SECONDS)
        if token and not self.open and digest not in self._grants:
            await self._read_since(now)  # it may be brand new
        return Grant(Role.admin) if self.open else self._grants.get(digest)

    async def _read_since(self, moment: float) -> None:
        """Those that wait together share one read, and its failure."""
        while self._read_at < moment:
            if not self._reading or self._reading.done():
                self._reading = asyncio.create_task(self._read())
            await asyncio.shield(self._reading)

    async def _read(self) -> None:
        began = time.monotonic()
        tokens = await to_thread.run_sync(list_tokens, self._database, limiter=self._thread)
        self._grants = {token.digest: token.grant for token in tokens if not token.revoked_at}
        self._read_at, self.open = began, self.open and not tokens
