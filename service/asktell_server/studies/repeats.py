"""Idempotency: a repeated request gets the reply that the first one got."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from asktell_server.spec.errors import Invalid, Refusal, show
from asktell_server.spec.requests import Request, StudyRequest
from asktell_server.storage.transaction import StoredReply, StoredStudy, Transaction
from asktell_server.studies.lookup import check_uid
from asktell_server.studies.queues import Ticket


def recall[Sent: Request, Reply: BaseModel](
    transaction: Transaction, study: StoredStudy, tickets: Sequence[Ticket[Sent, Reply]], kind: type[Reply]
) -> list[Ticket[Sent, Reply]]:
    """Answers the repeats, and those meant for another study of this name. Returns the rest."""
    stored = transaction.replies(study, [key for ticket in tickets if (key := ticket.key)])
    for ticket in tickets:
        try:
            if isinstance(ticket.request, StudyRequest):
                check_uid(study, ticket.request.uid)
            if (key := ticket.key) in stored:
                _check_same(ticket.request, stored[key])
                ticket.answer = kind.model_validate_json(stored[key].body)
        except Refusal as refusal:
            ticket.answer = refusal
    return [ticket for ticket in tickets if not ticket.answer]


def remember[Queued: Ticket[Any, Any]](
    transaction: Transaction, study: StoredStudy, replies: Mapping[Queued, BaseModel]
) -> None:
    transaction.add_replies(
        study,
        {
            key: StoredReply(_fingerprint(ticket.request), reply.model_dump_json())
            for ticket, reply in replies.items()
            if (key := ticket.key)
        },
    )


def _check_same(request: Request, stored: StoredReply) -> None:
    if stored.fingerprint != _fingerprint(request):
        raise Invalid(
            f"request_id {show(request.request_id)} was used with another body; "
            "give each new request a new request_id or Idempotency-Key"
        )


def _fingerprint(request: Request) -> str:
    # Without defaults, a field that a later release adds leaves the fingerprint as it was.
    body = request.model_dump(exclude={"request_id", "uid"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
