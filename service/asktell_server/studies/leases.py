"""Leases: heartbeats renew them, and every server watches for those that have run out."""

import logging
import threading
from datetime import UTC, datetime
from typing import Self

from asktell_server.spec.errors import Conflict, Refusal
from asktell_server.spec.replies import Told, Trial
from asktell_server.spec.requests import Heartbeat, Result
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies import findings
from asktell_server.studies.lookup import check_uid, find_study, find_trial
from asktell_server.studies.queues import TrialTicket

LOOK_SECONDS = 0.2
LONGEST_BLINK = 1.0  # a longer gap between two looks is downtime
NOTE_SECONDS = 5.0  # between notes that a server is watching, which tell the next how long none was

logger = logging.getLogger("asktell")

HeartbeatTicket = TrialTicket[Heartbeat, Told]


def heartbeat(database: Database, name: str, tickets: list[HeartbeatTicket]) -> None:
    with database.write() as transaction:
        study = find_study(transaction, name, None)
        trials = transaction.trials(study, {ticket.trial_id for ticket in tickets})
        answers = [_heard(study, trials, ticket) for ticket in tickets]
        transaction.leases.renew(study.id, {each.trials[0].id for each in answers if isinstance(each, Told)})
    for ticket, answer in zip(tickets, answers, strict=True):
        ticket.answer = answer


def _heard(study: StoredStudy, trials: dict[int, Trial], ticket: HeartbeatTicket) -> Told | Refusal:
    try:
        check_uid(study, ticket.request.uid)
        trial = find_trial(study, trials, ticket.trial_id)
    except Refusal as refusal:
        return refusal
    if trial.state != "pending":
        remedy = (
            "tell its result all the same, if you get one"
            if trial.state == "expired"
            else "stop its heartbeats"
        )
        return Conflict(f"trial {trial.id} is {trial.state} and has no lease to renew; {remedy}")
    return Told(trials=[trial])


class Watch:
    """A thread that expires overdue trials. Time in which no heartbeat could be heard is given back."""

    def __init__(self, database: Database) -> None:
        self._database, self._last_look = database, 0.0
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(LONGEST_BLINK)

    def _run(self) -> None:
        while not self._stopping.wait(LOOK_SECONDS):
            try:
                self.look()
            except Unavailable:
                continue  # requests report the outage
            except Exception:
                logger.exception("Leases could not be checked")

    def look(self) -> None:
        with self._database.read() as transaction:
            now, studies = transaction.leases.now(), transaction.leases.studies()
        away = not 0 <= now - self._last_look <= LONGEST_BLINK
        held_up = False
        for study in studies:
            if away or held_up or study.first_end < now or now - (study.watched_at or 0) > NOTE_SECONDS:
                began, now = now, self._settle(study.name, away or held_up, now)
                held_up |= now - began > LONGEST_BLINK
        if not held_up:  # or else the next look gives the time back to the studies that this one passed
            self._last_look = now

    def _settle(self, name: str, away: bool, began: float) -> float:
        """Returns the time."""
        with self._database.write() as transaction:
            study, leases = transaction.study(name), transaction.leases
            now = leases.now()
            if study is None:
                return now
            # Heartbeats have waited for the lock as long as we have. Another server may have heard them.
            if away or now - began > LONGEST_BLINK:
                leases.extend(study.id, max(now - max(self._last_look, study.watched_at or 0), 0))
            if overdue := transaction.trials(study, leases.overdue(study.id)).values():
                expiry, at = Result(state="expired"), datetime.now(UTC)
                expired = [findings.merged(study.definition, trial, expiry, at) for trial in overdue]
                transaction.save_trials(study, expired)
            leases.note_watch(study.id)
            return now
