"""What a token allows."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """Each may do all that those before it may."""

    reader = "reader"
    worker = "worker"
    admin = "admin"


@dataclass(frozen=True)
class Grant:
    role: Role
    study: str | None = None  # the only one in scope

    def has(self, role: Role) -> bool:
        ranks = list(Role)
        return ranks.index(self.role) >= ranks.index(role)

    def covers(self, study: str) -> bool:
        return self.study in (None, study)
