"""Requests wait by study, without a thread. Those that wait together share one fit, or one commit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from anyio import CapacityLimiter, to_thread
from pydantic import BaseModel

from asktell_server.spec import limits
from asktell_server.spec.requests import Request
from asktell_server.storage.transaction import ReplyKey

POLL_SECONDS = 0.02  # while another server has the turn


@dataclass(eq=False)
class Ticket[Sent: Request, Reply: BaseModel]:
    """A request that waits for its answer."""

    route: str
    request: Sent
    size: int = 1  # in trials
    answer: Reply | Exception | None = field(default=None, init=False)

    @property
    def key(self) -> ReplyKey | None:
        """What a repeat of it has in common with it."""
        request = self.request
        return ReplyKey(self.route, request.worker or "", request.request_id) if request.request_id else None

    def result(self) -> Reply:
        if isinstance(self.answer, Exception):
            raise self.answer
        assert self.answer
        return self.answer


class TrialTicket[Sent: Request, Reply: BaseModel](Ticket[Sent, Reply]):
    """A request about one trial."""

    def __init__(self, route: str, trial_id: int, request: Sent) -> None:
        super().__init__(f"{route}/{trial_id}", request)
        self.trial_id = trial_id


class Queues[Queued: Ticket[Any, Any]]:
    """`serve` runs in a thread. The tickets that it leaves unanswered come again."""

    def __init__(self, serve: Callable[[str, list[Queued]], None], threads: CapacityLimiter) -> None:
        self._serve, self._threads = serve, threads
        self._queues: dict[str, dict[Queued, asyncio.Event]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def answer(self, name: str, ticket: Queued) -> Queued:
        if name not in self._queues:
            self._queues[name], self._tasks[name] = {}, asyncio.create_task(self._drain(name))
        answered = self._queues[name][ticket] = asyncio.Event()
        await answered.wait()
        return ticket

    async def _drain(self, name: str) -> None:
        queue = self._queues[name]
        while queue:
            tickets = self._next_batch(name)
            try:
                await to_thread.run_sync(self._serve, name, tickets, limiter=self._threads)
            except Exception as error:
                for ticket in tickets:
                    ticket.answer = ticket.answer or error
            answered = [ticket for ticket in tickets if ticket.answer]
            for ticket in answered:
                queue.pop(ticket).set()
            await asyncio.sleep(0 if answered else POLL_SECONDS)
        del self._queues[name], self._tasks[name]

    def _next_batch(self, name: str) -> list[Queued]:
        """The oldest that fit together. A repeat waits for the next batch, when its reply is stored."""
        tickets, keys, size = list[Queued](), set(), 0
        for ticket in self._queues[name]:
            if (key := ticket.key) and key in keys:
                continue
            size += ticket.size
            if tickets and size > limits.ASK_COUNT:
                break
            tickets.append(ticket)
            keys.add(key)
        return tickets
