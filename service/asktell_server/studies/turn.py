"""One turn at asking: claim the study, plan with nothing held, then commit if the claim still stands."""

import uuid
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid
from asktell_server.spec.fields import Params, identity
from asktell_server.spec.replies import PROMOTION, Asked, Trial
from asktell_server.spec.requests import Ask
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies.engines import Engines
from asktell_server.studies.lookup import find_study
from asktell_server.studies.planning import Plan, plan
from asktell_server.studies.queues import Ticket
from asktell_server.studies.repeats import recall, remember
from asktell_server.studies.shortages import EXPIRES

TURN_SECONDS = 2.0
RETRY_AFTER = 1.0

AskTicket = Ticket[Ask, Asked]


def take_turn(database: Database, engines: Engines, name: str, tickets: list[AskTicket]) -> None:
    """Answers tickets with one fit, unless another server has the turn."""
    holder = uuid.uuid4().hex
    with database.write() as transaction:
        study = find_study(transaction, name, None)
        tickets = recall(transaction, study, tickets, Asked)
        if not tickets or not transaction.claim_turn(study, holder, TURN_SECONDS):
            return
    tickets = _that_share_a_plan(study.definition, tickets)

    def renew() -> None:
        with suppress(Unavailable), database.write() as transaction:  # the commit finds out what was lost
            transaction.renew_turn(study, holder, TURN_SECONDS)

    replies: Mapping[AskTicket, Asked | Invalid]
    try:
        wanted = sum(ticket.size for ticket in tickets)
        planned = engines.run(plan, name, study.uid, wanted, tickets[0].request.fixed, meanwhile=renew)
        replies = _commit(database, study, holder, planned, tickets)
    except Exception as error:
        with database.write() as transaction:
            transaction.release_turn(study, holder)
        if not isinstance(error, Invalid):
            raise
        replies = dict.fromkeys(tickets, error)
    for ticket, reply in replies.items():
        ticket.answer = reply


def _that_share_a_plan(definition: Definition, tickets: list[AskTicket]) -> list[AskTicket]:
    """With the oldest. The others get the next turn."""
    if definition.per_batch or definition.by_preference:
        return tickets[:1]
    return [
        ticket for ticket in tickets if _setting(ticket.request.fixed) == _setting(tickets[0].request.fixed)
    ]


def _commit(
    database: Database, claimed: StoredStudy, holder: str, planned: Plan, tickets: list[AskTicket]
) -> dict[AskTicket, Asked]:
    with database.write() as transaction:
        study = find_study(transaction, claimed.definition.name, None)
        if study.turn_holder != holder:
            return {}
        transaction.release_turn(study, holder)
        if study.definition_version != claimed.definition_version:
            return {}
        planned = _in_light_of(transaction.trials_changed(study, planned.revision), planned, study)
        replies = _share_out(tickets, planned, study)
        if issued := {ticket: reply for ticket, reply in replies.items() if reply.trials}:
            trials = [
                trial for reply in issued.values() for trial in reply.trials if trial.id > study.trial_count
            ]
            transaction.save_trials(study, trials, planned.engine_state)
            remember(transaction, study, issued)
        return replies


def _in_light_of(changed: Iterable[Trial], planned: Plan, study: StoredStudy) -> Plan:
    """Tells went on meanwhile. They may have taken a setting, or revived a trial that was refunded."""
    taken, revived, setting = set(), 0, partial(_setting, ignored=study.definition.contexts)
    for trial in changed:
        if trial.state != "expired":  # whose worker may go on reporting
            taken |= {setting(trial.params), setting(trial.planned or {})}
        revived += bool(trial.history)
    room = int(max(min(planned.room - revived, limits.TRIALS - study.trial_count), 0))
    kept = [
        trial
        for trial in planned.trials
        if planned.repeats or trial.proposed_by == PROMOTION or setting(trial.params) not in taken
    ][:room]
    return planned if len(kept) == len(planned.trials) else replace(planned, trials=kept, shortage=None)


def _setting(params: Params, ignored: Container[str] = ()) -> frozenset[tuple[str, object]]:
    return frozenset((name, identity(value)) for name, value in params.items() if name not in ignored)


def _share_out(tickets: list[AskTicket], planned: Plan, study: StoredStudy) -> dict[AskTicket, Asked]:
    """Serve tickets in order. One that would come up short for no lasting reason waits for the next turn."""
    replies, given, unless, now = {}, 0, planned.unless, datetime.now(UTC)
    for ticket in tickets:
        request = ticket.request
        count = planned.wanted if study.definition.by_preference else request.count
        drafts = planned.trials[given : given + count]
        reason = planned.shortage if len(drafts) < count else None
        if len(drafts) < count and not reason:
            break
        lease = request.lease_seconds or study.definition.lease_seconds
        own = {"worker": request.worker, "lease_seconds": lease, "created_at": now}
        numbered = enumerate(drafts, study.trial_count + given + 1)
        if trials := [draft.numbered(number, **own) for number, draft in numbered]:
            listed = [each for pair in zip(planned.rivals, trials, strict=False) for each in pair if each]
            replies[ticket] = Asked(status="ok", trials=listed, reason=reason)
            given, unless = given + len(trials), unless or (EXPIRES if lease else None)
        elif unless:
            reason = f"{reason}, {unless}"
            replies[ticket] = Asked(status="wait", trials=[], reason=reason, retry_after=RETRY_AFTER)
        else:
            replies[ticket] = Asked(status="done", trials=[], reason=reason)
    return replies
