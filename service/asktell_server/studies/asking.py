"""Queues asks by study. They wait without a thread, and those that wait together share one fit."""

import asyncio
from contextlib import suppress

from anyio import CapacityLimiter, to_thread

from asktell_server.spec import limits
from asktell_server.spec.replies import Asked
from asktell_server.spec.requests import Ask
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.studies.snapshots import Snapshots
from asktell_server.studies.turn import TURN_SECONDS, Ticket, Turn

POLL_SECONDS = 0.02  # while another server has the turn

Queue = dict[Ticket, asyncio.Event]


class Asking:
    def __init__(self, database: Database, snapshots: Snapshots, threads: CapacityLimiter) -> None:
        self._database, self._snapshots, self._threads = database, snapshots, threads
        self._queues: dict[str, tuple[Queue, asyncio.Task[None]]] = {}

    async def ask(self, name: str, request: Ask) -> Asked:
        if name not in self._queues:
            queue: Queue = {}
            self._queues[name] = queue, asyncio.create_task(self._serve(name, queue))
        ticket, answered = Ticket(request), asyncio.Event()
        self._queues[name][0][ticket] = answered
        await answered.wait()
        if isinstance(ticket.answer, Exception):
            raise ticket.answer
        assert ticket.answer
        return ticket.answer

    async def _serve(self, name: str, queue: Queue) -> None:
        while queue:
            tickets = _next_tickets(queue)
            try:
                had_turn = await self._take(Turn(self._database, self._snapshots, name, tickets))
            except Exception as error:
                had_turn = True
                for ticket in tickets:
                    ticket.answer = ticket.answer or error
            for ticket in tickets:
                if ticket.answer:
                    queue.pop(ticket).set()
            if not had_turn:
                await asyncio.sleep(POLL_SECONDS)
        del self._queues[name]

    async def _take(self, turn: Turn) -> bool:
        work = asyncio.create_task(to_thread.run_sync(turn.take, limiter=self._threads))
        while not (await asyncio.wait([work], timeout=TURN_SECONDS / 4))[0]:
            with suppress(Unavailable):  # the commit finds out whether the turn was lost
                await to_thread.run_sync(turn.renew)
        return work.result()


def _next_tickets(queue: Queue) -> list[Ticket]:
    """The oldest that fit in one batch. A repeat waits for the next turn, when its reply is stored."""
    tickets, keys, count = [], set(), 0
    for ticket in queue:
        if (key := ticket.repeatable.key) and key in keys:
            continue
        count += ticket.request.count
        if count > limits.ASK_COUNT:
            break
        tickets.append(ticket)
        keys.add(key)
    return tickets
