"""A disposable cache of what the engine needs, brought up to date by revision."""

import threading
from collections import OrderedDict
from itertools import islice

from asktell_server.engine.history import History
from asktell_server.engine.model import Model, fit
from asktell_server.engine.state import State
from asktell_server.storage.transaction import StoredStudy, Transaction

CACHED_STUDIES = 32
TRIALS_AT_ONCE = 20_000  # bounds the memory of loading a large study


class Snapshot:
    """A study at one revision. It is never changed, so threads share it."""

    def __init__(self, study: StoredStudy, history: History) -> None:
        self.study, self.history = study, history
        self._model: Model | None = None
        self._fitting = threading.Lock()

    def model(self) -> Model:
        """Fitted at most once, however many read it. Call it with no transaction open."""
        with self._fitting:
            if self._model is None:
                self._model = fit(self.history, State.read(self.study.engine_state))
            return self._model


class Snapshots:
    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, int], Snapshot] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, transaction: Transaction, study: StoredStudy) -> Snapshot:
        """The study as the transaction sees it, or newer if another has got there first.

        Call it before the transaction writes trials, so that only committed ones are cached.
        """
        key = (study.uid, study.definition_version)
        cached = self._latest.get(key)
        if cached and cached.study.revision >= study.revision:
            return cached
        history, since = (
            (cached.history, cached.study.revision) if cached else (History.empty(study.definition), 0)
        )
        changed = transaction.trials_changed(study, since)
        while some := list(islice(changed, TRIALS_AT_ONCE)):
            history = history.updated(some)
        snapshot = Snapshot(study, history)
        with self._lock:
            self._latest[key] = snapshot
            self._latest.move_to_end(key)
            if len(self._latest) > CACHED_STUDIES:
                self._latest.popitem(last=False)
        return snapshot
