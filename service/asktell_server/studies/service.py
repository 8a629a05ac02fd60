"""What the use cases of one server share."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from cachetools import LRUCache

from asktell_server.spec.replies import Asked, Imported, Study, Told, Verdict
from asktell_server.spec.requests import Ask, Create, Heartbeat, Import, Report, Tell, Update
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.studies import catalogue, sheets, updating
from asktell_server.studies.engines import Engines
from asktell_server.studies.leases import HeartbeatTicket, heartbeat
from asktell_server.studies.queues import Queues
from asktell_server.studies.reporting import ReportTicket, report
from asktell_server.studies.telling import TellTicket, tell
from asktell_server.studies.turn import AskTicket, take_turn

if TYPE_CHECKING:
    from asktell_server.studies.snapshots import Snapshots

ENGINES = 16  # at most, for asks; as many again for other uses of a model
ONLOOKERS = 2
SEEN_CHARACTERS = 2**24
PLAIN_THREADS = 6  # fewer than there are connections
WRITING_THREADS = 40
IMPORT_TRIES = 8


class Service:
    def __init__(self, database: Database, engines: Engines, onlookers: Engines) -> None:
        self.database, self._engines, self._onlookers = database, engines, onlookers
        self._looking, self._seen = CapacityLimiter(ONLOOKERS), LRUCache[object, str](SEEN_CHARACTERS, len)
        # Fits have threads of their own, so that tells never queue behind them.
        fitting, writing = CapacityLimiter(ENGINES), CapacityLimiter(WRITING_THREADS)
        self._asks = Queues[AskTicket](partial(take_turn, database, engines), fitting)
        self._tells = Queues[TellTicket](partial(tell, database), writing)
        self._heartbeats = Queues[HeartbeatTicket](partial(heartbeat, database), writing)
        self._reports = Queues[ReportTicket](partial(report, database), writing)
        self._believing, self._plain = CapacityLimiter(ENGINES), CapacityLimiter(PLAIN_THREADS)
        self._lanes = WeakValueDictionary[tuple[object, str], asyncio.Lock]()

    async def create(self, request: Create) -> tuple[Study, bool]:
        if request.is_restricted:
            await self.with_model(updating.check_runnable, request.name, request)
        return await self.run(catalogue.create_study, request, on=request.name)

    async def update(self, name: str, request: Update) -> Study:
        while isinstance(draft := await self.with_model(updating.draft, name, request), updating.Draft):
            if reply := await self.run(updating.commit, name, request, draft, on=name):
                return reply
        return draft

    async def import_sheet(self, name: str, request: Import, content: bytes) -> Imported:
        for _ in range(IMPORT_TRIES):
            draft = await self.with_model(sheets.draft, name, request, content)
            if not isinstance(draft, sheets.Draft):
                return draft
            if reply := await self.run(sheets.commit, name, request, draft, on=name):
                return reply
        raise Unavailable("the sheet's trials keep changing while it is read; try again")

    async def ask(self, name: str, request: Ask) -> Asked:
        return (await self._asks.answer(name, AskTicket("ask", request, request.count))).result()

    async def tell(self, name: str, request: Tell) -> Told:
        return (await self._tells.answer(name, TellTicket("tell", request, len(request.each)))).result()

    async def heartbeat(self, name: str, trial_id: int, request: Heartbeat) -> Told:
        return (await self._heartbeats.answer(name, HeartbeatTicket("heartbeat", trial_id, request))).result()

    async def report(self, name: str, trial_id: int, request: Report) -> Verdict:
        return (await self._reports.answer(name, ReportTicket("report", trial_id, request))).result()

    async def with_model[*Arguments, Answer](
        self, use_case: Callable[[Snapshots, str, *Arguments], Answer], name: str, *arguments: *Arguments
    ) -> Answer:
        return await self._in_lane(
            "model", name, partial(self._engines.run, use_case, name, *arguments), self._believing
        )

    async def look[*Arguments](
        self, use_case: Callable[[Snapshots, str, *Arguments], str], name: str, *arguments: *Arguments
    ) -> str:
        """For figures and pages. They take no engine from an ask, and all who look share one answer."""
        async with self._lane("look", name):
            key = use_case, name, repr(arguments), *(await self.run(catalogue.stamps, name)).values()
            if (answer := self._seen.get(key)) is None:
                call = partial(self._onlookers.run, use_case, name, *arguments)
                answer = await to_thread.run_sync(call, limiter=self._looking)
                if len(answer) <= self._seen.maxsize:
                    self._seen[key] = answer
            return answer

    async def run[*Arguments, Answer](
        self, use_case: Callable[[Database, *Arguments], Answer], *arguments: *Arguments, on: str = ""
    ) -> Answer:
        """`on` names the study."""
        return await self._in_lane(use_case, on, partial(use_case, self.database, *arguments), self._plain)

    async def _in_lane[Answer](
        self, kind: object, name: str, call: Callable[[], Answer], threads: CapacityLimiter
    ) -> Answer:
        async with self._lane(kind, name):
            return await to_thread.run_sync(call, limiter=threads)

    def _lane(self, kind: object, name: str) -> asyncio.Lock:
        """One call of a kind at a time for each study, so that a slow study leaves room for the others."""
        return self._lanes.setdefault((kind, name), asyncio.Lock())
