"""What a study runs next. With a fidelity a scheduler gives orders, and the method settings for new ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from asktell_server.engine.batch import Choice
from asktell_server.engine.history import History
from asktell_server.engine.model import Model
from asktell_server.engine.propose import Proposal, propose
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.asha import asha_orders
from asktell_server.engine.schedulers.brackets import bracket_orders
from asktell_server.engine.schedulers.forecast import Forecast
from asktell_server.engine.schedulers.orders import Order, never_waiting, paused
from asktell_server.engine.state import State
from asktell_server.spec import parts
from asktell_server.spec.replies import Prediction


@dataclass(frozen=True)
class Entry:
    order: Order
    choice: Choice | None  # unless it is a promotion
    prediction: Prediction | None

    @property
    def parent(self) -> int:
        """Its id, or 0."""
        return 0 if self.order.parent is None else self.order.parent + 1


@dataclass(frozen=True)
class Schedule:
    entries: list[Entry]
    state: State
    exhausted: bool  # the space has no more settings


def schedule(model: Model, seed: int, count: int) -> Schedule:
    history, purse, forecast = model.history, model.history.purse(), None
    if _forecasts(model):  # it weighs promotions against new settings, so these are chosen first
        wanted = int(min(count, purse.settings)) if purse.fidelity >= history.definition.rungs[-1] else 0
        proposal = propose(model, seed, wanted)
        forecast = Forecast(model, proposal.points)
        orders = _orders(history, forecast, count, len(proposal.choices))
    else:
        orders = _orders(history, None, count, purse.settings)
        proposal = propose(model, seed, wanted := sum(order.new for order in orders))
        if len(proposal.choices) < wanted:
            orders = _orders(history, None, count, len(proposal.choices))
    exhausted = len(proposal.choices) < wanted
    return Schedule(_entries(model, orders, proposal, forecast), proposal.state, exhausted)


def _forecasts(model: Model) -> bool:
    """Once the design is out, and half of it is back."""
    size = model.history.definition.resolved_method.design.size or 0
    if not model.curves:
        return False
    tried = model.history.tried()
    all_out = tried >= min(size, model.history.space.size) or not model.history.purse().settings
    return all_out and int(model.history.trials.told.sum()) >= min(size, tried) / 2


def _orders(history: History, forecast: Forecast | None, count: int, settings: float) -> list[Order]:
    """With up to that many new settings. When nothing else is due, one last run may go to full fidelity."""
    purse = replace(history.purse(), settings=settings)
    orders = list(islice(forecast.orders(purse) if forecast else _by_rule(history, purse), count))
    if orders or not _last_call(history):
        return orders
    parent = forecast.favourite if forecast else next(iter(paused(history).tolist()), None)
    return [Order(history.definition.rungs[-1], parent)] if parent is not None or settings else []


def _by_rule(history: History, purse: Purse) -> Iterator[Order]:
    rungs = history.definition.rungs
    match history.definition.resolved_method.scheduler:
        case None:
            return never_waiting([], Order(), 0, purse)
        case parts.Forecast():  # its design
            return never_waiting([], Order(rungs[0]), rungs[-1], purse)
        case parts.Asha():
            return asha_orders(history, purse)
        case _:
            return bracket_orders(history, purse)


def _last_call(history: History) -> bool:
    """Whether a full run is affordable, and either there is none yet or the budget is nearly spent."""
    rungs, left = history.definition.rungs, history.purse().fidelity
    if not rungs or left < rungs[-1] or history.may_promote():
        return False
    return left < sum(rungs) or not (history.runs.finished | history.trials.pending).any()


def _entries(model: Model, orders: list[Order], proposal: Proposal, forecast: Forecast | None) -> list[Entry]:
    """Promotions come first."""
    new, promotions = [order for order in orders if order.new], [order for order in orders if not order.new]
    promoted = model.history.trials.points[np.array([order.parent for order in promotions], int)]
    orders = promotions + new
    if forecast and forecast.watches:
        orders = forecast.with_bars(orders, np.vstack([promoted, proposal.points[: len(new)]]))
    predictions = model.predict(promoted) if model.predicts else [None] * len(promoted)
    choices = [*[None] * len(promoted), *proposal.choices]
    return list(map(Entry, orders, choices, [*predictions, *proposal.predictions], strict=False))
