"""The use cases, called in this process."""

from asktell_server.spec.requests import Ask, Create, Report, Tell
from asktell_server.studies import catalogue, reporting, telling
from asktell_server.studies.queues import Ticket
from asktell_server.studies.snapshots import Snapshots
from asktell_server.studies.turn import take_turn
from helpers import definition


class LocalEngines:
    """Records every plan, and calls `during` once, between the first plan and its commit."""

    def __init__(self, database, during=None):
        self.plans, self._during, self._snapshots = [], during, Snapshots(database)

    def run(self, use_case, *arguments, meanwhile):
        self.plans.append(use_case(self._snapshots, *arguments))
        if self._during and len(self.plans) == 1:
            self._during(self.plans[0], meanwhile)
        return self.plans[-1]


def create(database, *parameters, name="s", **fields):
    return catalogue.create_study(database, Create(**definition(*parameters, name=name, **fields)))[0]


def ask(database, count=1, engines=None, name="s", **fields):
    ticket = Ticket("ask", Ask(count=count, **fields), count)
    while not ticket.answer:
        take_turn(database, engines or LocalEngines(database), name, [ticket])
    return ticket.result()


def tell(database, name="s", **fields):
    telling.tell(database, name, [ticket := Ticket("tell", Tell(**fields))])
    return ticket.result()


def report(database, trial, name="s", **fields):
    reporting.report(database, name, [ticket := reporting.ReportTicket("report", trial, Report(**fields))])
    return ticket.result()


def trials(database, name="s"):
    return catalogue.list_trials(database, name, None, 0, 10_000, None).trials
