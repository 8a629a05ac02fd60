"""One turn at asking: claim the study, compute with nothing held, then commit if the claim still stands."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from asktell_server.engine.history import History
from asktell_server.engine.propose import Proposal, propose
from asktell_server.spec import limits
from asktell_server.spec.errors import Refusal
from asktell_server.spec.replies import Asked, Trial
from asktell_server.spec.requests import Ask
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy, Transaction
from asktell_server.studies.lookup import check_uid, find_study
from asktell_server.studies.repeats import Repeatable
from asktell_server.studies.snapshots import Snapshot, Snapshots

TURN_SECONDS = 2.0


@dataclass(eq=False)
class Ticket:
    """An ask that waits for its answer."""

    request: Ask
    answer: Asked | Exception | None = None
    repeatable: Repeatable = field(init=False)

    def __post_init__(self) -> None:
        self.repeatable = Repeatable("ask", self.request)


class Turn:
    """Answers some tickets with one fit. Those that it leaves unanswered need another turn."""

    def __init__(self, database: Database, snapshots: Snapshots, name: str, tickets: list[Ticket]) -> None:
        self._database, self._snapshots, self._name, self._tickets = database, snapshots, name, tickets
        self._holder = uuid.uuid4().hex
        self._study: StoredStudy | None = None

    def take(self) -> bool:
        """False if another server has the turn."""
        if not self._claim():
            return False
        if self._study is None:
            return True
        try:
            with self._database.read() as transaction:
                snapshot = self._snapshots.of(transaction, self._study)
            count = min(sum(ticket.request.count for ticket in self._tickets), _room(snapshot.history)[0])
            proposal = propose(snapshot.model(), self._study.seed, count) if count else None
            self._commit(snapshot, proposal, count)
        except Exception:
            with self._database.write() as transaction:
                transaction.release_turn(self._study, self._holder)
            raise
        return True

    def renew(self) -> None:
        if self._study:
            with self._database.write() as transaction:
                transaction.renew_turn(self._study, self._holder, TURN_SECONDS)

    def _claim(self) -> bool:
        with self._database.write() as transaction:
            study = find_study(transaction, self._name, None)
            self._tickets = [ticket for ticket in self._tickets if _needs_trials(transaction, study, ticket)]
            if not self._tickets:
                return True
            if not transaction.claim_turn(study, self._holder, TURN_SECONDS):
                return False
        self._study = study
        return True

    def _commit(self, before: Snapshot, proposal: Proposal | None, count: int) -> None:
        with self._database.write() as transaction:
            study = find_study(transaction, self._name, None)
            if study.turn_holder != self._holder:
                return
            transaction.release_turn(study, self._holder)
            if study.definition_version != before.study.definition_version:
                return
            # Tells went on meanwhile, and may have taken a setting or changed what the budget allows.
            history = self._snapshots.of(transaction, study).history
            room, reason = _room(history)
            trials = _fresh_trials(history, proposal)[:room] if proposal else []
            exhausted = proposal is not None and len(proposal.choices) < count
            if exhausted and len(trials) < room:
                reason = "the space is exhausted: every setting is pending or has been run"
            replies = _share_out(self._tickets, trials, reason if exhausted or len(trials) == room else None)
            issued = [trial for reply in replies.values() for trial in reply.trials]
            if proposal and issued:
                transaction.save_trials(study, issued, proposal.state.model_dump_json())
            for ticket, reply in replies.items():
                if reply.trials:
                    ticket.repeatable.remember(transaction, study, reply)
        for ticket, reply in replies.items():
            ticket.answer = reply


def _needs_trials(transaction: Transaction, study: StoredStudy, ticket: Ticket) -> bool:
    try:
        check_uid(study, ticket.request.uid)
        ticket.answer = ticket.repeatable.recall(transaction, study, Asked)
    except Refusal as refusal:
        ticket.answer = refusal
    return ticket.answer is None


def _room(history: History) -> tuple[int, str]:
    """How many more trials may be handed out, and what to say once they have been."""
    rooms = [(limits.TRIALS - len(history), f"the study is full at {limits.TRIALS:,} trials")]
    if budget := history.definition.budget:
        left = max(budget - int(history.trials.charged.sum()), 0)
        rooms.append((left, f"the budget of {budget:,} trials is spent"))
    return min(rooms)


def _fresh_trials(history: History, proposal: Proposal) -> list[Trial]:
    now, trials = datetime.now(UTC), list[Trial]()
    for choice, prediction, taken in zip(
        proposal.choices, proposal.predictions, history.has_taken(proposal.points), strict=True
    ):
        if not taken:
            trial = Trial(
                id=len(history) + len(trials) + 1,
                state="pending",
                params=choice.params,
                planned=choice.params,
                prediction=prediction,
                proposed_by=choice.proposed_by,
                created_at=now,
            )
            trials.append(trial)
    return trials


def _share_out(tickets: list[Ticket], trials: list[Trial], shortage: str | None) -> dict[Ticket, Asked]:
    """Serve tickets in order. One that would come up short for no lasting reason waits for the next turn."""
    replies = {}
    for ticket in tickets:
        count, worker = ticket.request.count, ticket.request.worker
        share, trials = (
            [trial.model_copy(update={"worker": worker}) for trial in trials[:count]],
            trials[count:],
        )
        if len(share) < count and shortage is None:
            break
        reason = shortage if len(share) < count else None
        replies[ticket] = Asked(status="ok" if share else "done", trials=share, reason=reason)
    return replies
