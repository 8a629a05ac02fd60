"""What the use cases of one server share."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread

from asktell_server.spec.replies import Asked, Told
from asktell_server.spec.requests import Ask, Heartbeat, Tell
from asktell_server.storage.database import Database
from asktell_server.studies.engines import Answer, Arguments, Engines
from asktell_server.studies.leases import HeartbeatTicket, heartbeat
from asktell_server.studies.queues import Queues
from asktell_server.studies.telling import TellTicket, tell
from asktell_server.studies.turn import AskTicket, take_turn

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots

MOST_ENGINES = max(8, min(os.cpu_count() or 1, 16))
WRITING_THREADS = 40


class Service:
    def __init__(self, database: Database, engines: Engines) -> None:
        self.database, self._engines = database, engines
        # Fits have threads of their own, so that tells never queue behind them.
        self._fitting, writing = CapacityLimiter(MOST_ENGINES), CapacityLimiter(WRITING_THREADS)
        self._asks = Queues[AskTicket](partial(take_turn, database, engines), self._fitting)
        self._tells = Queues[TellTicket](partial(tell, database), writing)
        self._heartbeats = Queues[HeartbeatTicket](partial(heartbeat, database), writing)
        self._readers = WeakValueDictionary[str, asyncio.Lock]()

    async def ask(self, name: str, request: Ask) -> Asked:
        return (await self._asks.answer(name, AskTicket("ask", request, request.count))).result()

    async def tell(self, name: str, request: Tell) -> Told:
        return (await self._tells.answer(name, TellTicket("tell", request, len(request.each)))).result()

    async def heartbeat(self, name: str, trial_id: int, request: Heartbeat) -> Told:
        return (await self._heartbeats.answer(name, HeartbeatTicket(trial_id, request))).result()

    async def with_model(
        self, use_case: Callable[["Snapshots", str, *Arguments], Answer], name: str, *arguments: *Arguments
    ) -> Answer:
        """One at a time for each study, so that its readers share a fit and leave engines for the others."""
        async with self._readers.setdefault(name, asyncio.Lock()):
            call = partial(self._engines.run, use_case, name, *arguments)
            return await to_thread.run_sync(call, limiter=self._fitting)
