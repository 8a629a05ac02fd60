"""Stores results and corrections."""

from collections import ChainMap
from collections.abc import Collection, MutableMapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, Refusal, naming
from asktell_server.spec.replies import Reported, Told, Trial
from asktell_server.spec.requests import Correct, Tell
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies import curves, findings
from asktell_server.studies.lookup import check_uid, find_study, find_trial
from asktell_server.studies.queues import Ticket, TrialTicket
from asktell_server.studies.repeats import recall, remember

TellTicket = Ticket[Tell, Told]


def tell(database: Database, name: str, tickets: list[TellTicket]) -> None:
    """Answers all the tickets with one commit. Each is stored whole, or refused without the others."""
    now, replies = datetime.now(UTC), dict[TellTicket, Told]()
    seen, unasked = _build_unasked(database, name, tickets, now)
    with database.write() as transaction:
        study = find_study(transaction, name, seen.uid if seen else None)
        if seen and seen.definition_version != study.definition_version:
            return  # the tickets come again
        tickets = recall(transaction, study, [ticket for ticket in tickets if not ticket.answer], Told)
        ids = {number for ticket in tickets for result in ticket.request.each for number in result.trials}
        changed: dict[int, Trial] = {}
        known, count = ChainMap(changed, transaction.trials(study, ids)), study.trial_count
        news, refusals, reports = {}, {}, []
        for ticket in tickets:
            try:
                told, reported = _told(study, known, ticket.request, unasked.get(ticket, {}), count, now)
            except Refusal as refusal:
                refusals[ticket] = refusal
                continue
            replies[ticket], count = Told(trials=told), count + len(unasked.get(ticket, {}))
            if fresh := {trial.id: trial for trial in told if trial is not known.get(trial.id)}:
                changed |= fresh
                news[ticket] = replies[ticket]
                reports += reported
        if changed:
            transaction.save_trials(study, list(changed.values()))
            if reports:
                transaction.reports.save(study.id, study.definition.outcomes[0], reports)
            remember(transaction, study, news)
    for ticket in tickets:  # only now, since a refusal too may rest on what was just committed
        ticket.answer = replies.get(ticket) or refusals[ticket]


def _build_unasked(
    database: Database, name: str, tickets: list[TellTicket], now: datetime
) -> tuple[StoredStudy | None, dict[TellTicket, dict[int, Trial]]]:
    """The study, and trials for results that nobody asked for. They can be many, so no lock is held."""
    tickets = [ticket for ticket in tickets if not all(result.trials for result in ticket.request.each)]
    if not tickets:
        return None, {}
    with database.read() as transaction:
        study = find_study(transaction, name, None)
    built: dict[TellTicket, dict[int, Trial]] = {ticket: {} for ticket in tickets}
    for ticket, trials in built.items():
        request = ticket.request
        try:
            check_uid(study, request.uid)
            for index, result in enumerate(request.each):
                if not result.trials:
                    with _naming(request, index):
                        trials[index] = findings.unasked(study.definition, result, request.worker, now)
        except Refusal as refusal:
            ticket.answer = refusal
    return study, built


def _told(
    study: StoredStudy,
    known: MutableMapping[int, Trial],
    request: Tell,
    unasked: dict[int, Trial],
    count: int,
    now: datetime,
) -> tuple[list[Trial], list[tuple[int, Reported]]]:
    """Each trial of the request once, in order, and the reports among them. New ids continue `count`."""
    give_ids(unasked.values(), count)
    told, reports = dict[int, Trial](), []
    for index, result in enumerate(request.each):
        if not result.trials:
            told[unasked[index].id] = unasked[index]
            continue
        with _naming(request, index):
            trial, *others = (find_trial(study, ChainMap(told, known), number) for number in result.trials)
            if others:
                told |= {
                    each.id: each
                    for each in findings.compared(study.definition, trial, others[0], result, now)
                }
                continue
            told[trial.id], report = curves.after_tell(study.definition, trial, result, now)
            reports += [(trial.id, report)] if report else []
    return list(told.values()), reports


def give_ids(trials: Collection[Trial], count: int) -> None:
    """They continue the study's `count`."""
    if count + len(trials) > limits.TRIALS:
        raise Invalid(f"a study holds at most {limits.TRIALS:,} trials; go on in a new study")
    for trial_id, trial in enumerate(trials, count + 1):
        trial.id = trial.root = trial_id


def _naming(request: Tell, index: int) -> AbstractContextManager[None]:
    return naming(f"results[{index}]" if request.results else "")


def correct(database: Database, name: str, trial_id: int, request: Correct) -> Told:
    ticket = TrialTicket[Correct, Told]("correct", trial_id, request)
    with database.write() as transaction:
        study = find_study(transaction, name, None)
        if not recall(transaction, study, [ticket], Told):
            return ticket.result()
        stored = find_trial(study, transaction.trials(study, [trial_id]), trial_id)
        trial = findings.corrected(study.definition, stored, request, datetime.now(UTC))
        reply = Told(trials=[trial])
        if trial is not stored:
            transaction.save_trials(study, [trial])
            remember(transaction, study, {ticket: reply})
        return reply
