"""Idempotency: a repeated request gets the reply that the first one got."""

import hashlib
import json
from functools import cached_property
from typing import TypeVar

from pydantic import BaseModel

from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.requests import Request
from asktell_server.storage.transaction import ReplyKey, StoredReply, StoredStudy, Transaction

Reply = TypeVar("Reply", bound=BaseModel)


class Repeatable:
    def __init__(self, route: str, request: Request) -> None:
        self._request = request
        self.key = ReplyKey(route, request.worker or "", request.request_id) if request.request_id else None

    @cached_property
    def _fingerprint(self) -> str:
        # Without defaults, a field that a later release adds leaves the fingerprint as it was.
        body = self._request.model_dump(exclude={"request_id", "uid"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()

    def recall(self, transaction: Transaction, study: StoredStudy, kind: type[Reply]) -> Reply | None:
        stored = transaction.reply(study, self.key) if self.key else None
        if stored is None:
            return None
        if stored.fingerprint != self._fingerprint:
            raise Invalid(
                f"request_id {show(self._request.request_id)} was used with another body; "
                "give each new request a new request_id or Idempotency-Key"
            )
        return kind.model_validate_json(stored.body)

    def remember(self, transaction: Transaction, study: StoredStudy, reply: BaseModel) -> None:
        if self.key:
            transaction.add_reply(study, self.key, StoredReply(self._fingerprint, reply.model_dump_json()))
