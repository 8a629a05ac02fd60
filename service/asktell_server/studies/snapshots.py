"""An engine process's disposable cache of studies, and the only way to the engine."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from cachetools import LRUCache

from asktell_server.engine.history import History
from asktell_server.engine.model import Model, fit
from asktell_server.engine.recommend import better_than_any_tried
from asktell_server.engine.schedule import Schedule, schedule
from asktell_server.engine.state import State
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import Trial
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies.lookup import find_study

CACHED_STUDIES = 32
TRIALS_AT_ONCE = 20_000  # bounds the memory of loading a large study


@dataclass(frozen=True)
class Snapshot:
    """A study at one revision."""

    study: StoredStudy
    history: History

    @cached_property
    def model(self) -> Model:
        return fit(self.history, State.read(self.study.engine_state))

    @cached_property
    def most_promising(self) -> Params | None:
        return better_than_any_tried(self.model)

    def schedule(self, count: int, beside: list[Trial]) -> Schedule:
        """What is to go out together with some trials that are not stored yet."""
        model = replace(self.model, history=self.model.history.updated(beside)) if beside else self.model
        return schedule(model, self.study.seed, count)


class Snapshots:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._latest = LRUCache[tuple[int, str, int], Snapshot](CACHED_STUDIES)

    def of(self, name: str, uid: str | None) -> Snapshot:
        with self.database.read() as transaction:
            study = find_study(transaction, name, uid)
            key = (study.id, study.uid, study.definition_version)  # a restored study has a new id
            cached = self._latest.get(key)
            if cached and cached.study.revision == study.revision:
                return cached
            if cached and cached.study.revision < study.revision:
                history, changed = cached.history, transaction.trials_changed(study, cached.study.revision)
            else:
                history, changed = History.empty(study.definition), transaction.trials_changed(study, 0)
            while some := list(islice(changed, TRIALS_AT_ONCE)):
                history = history.updated(some)
        self._latest[key] = Snapshot(study, history)
        return self._latest[key]
