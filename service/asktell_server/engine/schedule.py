"""What a study runs next. With a fidelity a scheduler gives orders, and the method settings for new ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat

import numpy as np

from asktell_server.engine.batch import Choice
from asktell_server.engine.history import History
from asktell_server.engine.model import Model
from asktell_server.engine.propose import Proposal, propose
from asktell_server.engine.purse import Purse
from asktell_server.engine.schedulers.asha import asha_orders
from asktell_server.engine.schedulers.brackets import bracket_orders
from asktell_server.engine.schedulers.forecast import Forecast
from asktell_server.engine.schedulers.orders import Order, leader, never_waiting
from asktell_server.engine.state import State
from asktell_server.spec import parts
from asktell_server.spec.replies import Prediction

Scheduler = Callable[[Purse], Iterator[Order]]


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
    history, purse = model.history, model.history.purse()
    if _forecasts(model):  # it weighs promotions against new settings, so these come first
        wanted = int(min(count, purse.settings)) if purse.fidelity >= history.definition.rungs[-1] else 0
        proposal = propose(model, seed, wanted)
        forecast = Forecast(model, proposal.points)
        orders = _orders(history, forecast.orders, count, len(proposal.choices), lambda: forecast.favourite)
    else:
        forecast, orders_with = None, partial(_orders, history, _by_rule(history), count)
        orders = orders_with(purse.settings, partial(leader, history))
        proposal = propose(model, seed, wanted := sum(order.new for order in orders))
        if len(proposal.choices) < wanted:
            orders = orders_with(len(proposal.choices), partial(leader, history))
    return Schedule(
        _entries(model, orders, proposal, forecast), proposal.state, len(proposal.choices) < wanted
    )


def _forecasts(model: Model) -> bool:
    """Once the design is out, and half of it is back."""
    size = model.history.definition.resolved_method.design.size or 0
    if not model.curves:
        return False
    tried = model.history.tried()
    all_out = tried >= min(size, model.history.space.size) or not model.history.purse().settings
    return all_out and model.history.trials.told.sum() >= min(size, tried) / 2


def _by_rule(history: History) -> Scheduler:
    rungs = history.definition.rungs
    match history.definition.resolved_method.scheduler:
        case None:
            return lambda purse: repeat(Order(), int(min(purse.settings, 2**31)))
        case parts.Forecast():
            return partial(never_waiting, [], Order(rungs[0]), rungs[-1])
        case parts.Asha():
            return partial(asha_orders, history)
        case _:
            return partial(bracket_orders, history)


def _orders(
    history: History, scheduler: Scheduler, count: int, settings: float, favourite: Callable[[], int | None]
) -> list[Order]:
    """With up to that many new settings. When nothing else is due, one last run may go to full fidelity."""
    orders = list(islice(scheduler(replace(history.purse(), settings=settings)), count))
    if orders or not _last_call(history):
        return orders
    parent = favourite()
    return [Order(history.definition.rungs[-1], parent)] if parent is not None or settings else []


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
    return list(map(Entry, orders, choices, [*predictions, *proposal.predictions]))
