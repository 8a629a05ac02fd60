"""The queries on tokens. Only a token's digest is stored."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select, update

from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.tables import tokens


@dataclass(frozen=True)
class StoredToken:
    id: int
    digest: str
    grant: Grant
    label: str | None
    created_at: datetime
    revoked_at: datetime | None


_all = select(tokens).order_by(tokens.c.id)


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._execute = connection.execute

    def all(self) -> list[StoredToken]:
        """Revoked ones too, since a server that has had a token never opens again."""
        return [
            StoredToken(
                row.id,
                row.digest,
                Grant(Role(row.role), row.study),
                row.label,
                row.created_at,
                row.revoked_at,
            )
            for row in self._execute(_all)
        ]

    def add(self, digest: str, grant: Grant, label: str | None) -> int:
        added = insert(tokens).values(
            digest=digest, role=grant.role.value, study=grant.study, label=label, created_at=datetime.now(UTC)
        )
        return int(self._execute(added.returning(tokens.c.id)).scalar_one())

    def revoke(self, token_id: int) -> None:
        active = update(tokens).where(tokens.c.id == token_id, tokens.c.revoked_at.is_(None))
        self._execute(active.values(revoked_at=datetime.now(UTC)))
