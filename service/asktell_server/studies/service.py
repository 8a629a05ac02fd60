"""What the use cases of one server share."""

import os
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import CapacityLimiter, to_thread

from asktell_server.storage.database import Database
from asktell_server.studies.asking import Asking
from asktell_server.studies.snapshots import Snapshots

Arguments = TypeVarTuple("Arguments")
Answer = TypeVar("Answer")


class Service:
    def __init__(self, database: Database) -> None:
        self.database, self.snapshots = database, Snapshots()
        # Fits have threads of their own, so that tells never queue behind them.
        self._fitting = CapacityLimiter(2 + (os.cpu_count() or 1))
        self.asking = Asking(database, self.snapshots, self._fitting)

    async def with_model(
        self, use_case: Callable[[Database, Snapshots, *Arguments], Answer], *arguments: *Arguments
    ) -> Answer:
        return await to_thread.run_sync(
            use_case, self.database, self.snapshots, *arguments, limiter=self._fitting
        )
