"""Stores the reports of running trials, and reads them back as curves."""

from datetime import UTC, datetime

from asktell_server.spec.errors import Refusal
from asktell_server.spec.replies import Curve, Mark, Trial, Verdict
from asktell_server.spec.requests import Report
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy, Transaction
from asktell_server.studies import curves, findings
from asktell_server.studies.lookup import find_study, find_trial
from asktell_server.studies.queues import TrialTicket
from asktell_server.studies.repeats import recall, remember

ReportTicket = TrialTicket[Report, Verdict]


def report(database: Database, name: str, tickets: list[ReportTicket]) -> None:
    """Answers all the tickets with one commit. Saving a pending trial renews its lease."""
    verdicts, refusals = dict[ReportTicket, Verdict](), dict[ReportTicket, Refusal]()
    with database.write() as transaction:
        study = find_study(transaction, name, None)
        recall(transaction, study, tickets, Verdict)
        tickets = [ticket for ticket in tickets if not ticket.answer]
        known, changed = transaction.trials(study, {ticket.trial_id for ticket in tickets}), {}
        for ticket in tickets:
            try:
                trial = _heard(transaction, study, find_trial(study, known, ticket.trial_id), ticket.request)
            except Refusal as refusal:
                refusals[ticket] = refusal
                continue
            known[trial.id] = changed[trial.id] = trial
            verdicts[ticket] = Verdict(stop=trial.state == "stopped")
        if changed:
            transaction.save_trials(study, list(changed.values()))
            remember(transaction, study, verdicts)
    for ticket in tickets:
        ticket.answer = verdicts.get(ticket) or refusals[ticket]


def _heard(transaction: Transaction, study: StoredStudy, trial: Trial, request: Report) -> Trial:
    definition = study.definition
    report = findings.reported(definition, trial, request)

    def standing(mark: Mark) -> tuple[int, int, int]:
        return transaction.reports.standing(study.id, mark.fidelity, mark.value, without=trial.id)

    trial = curves.after_report(definition, trial, report, standing, datetime.now(UTC))
    transaction.reports.save(study.id, definition.outcomes[0], [(trial.id, report)])
    return trial


def read_curve(
    database: Database, name: str, uid: str | None, trial_id: int, after: float, limit: int
) -> Curve:
    with database.read() as transaction:
        study = find_study(transaction, name, uid)
        find_trial(study, transaction.trials(study, [trial_id]), trial_id)
        page = transaction.reports.page(study.id, trial_id, after, limit + 1)
    return Curve(reports=page[:limit], next=page[limit - 1].fidelity if len(page) > limit else None)
