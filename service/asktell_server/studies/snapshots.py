"""An engine process's disposable cache of studies, and the only way to the engine."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

from cachetools import LRUCache

from asktell_server.engine.arrays import Rows
from asktell_server.engine.history import History
from asktell_server.engine.insight.progress import Timeline
from asktell_server.engine.insight.view import View
from asktell_server.engine.model import Model, fit
from asktell_server.engine.recommend import over_the_domain
from asktell_server.engine.schedule import Schedule, schedule
from asktell_server.engine.spaces import Spaces
from asktell_server.engine.state import State
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import Params
from asktell_server.spec.replies import Trial
from asktell_server.spec.requests import Scope
from asktell_server.storage.database import Database
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies.engines import CACHED_STUDIES
from asktell_server.studies.lookup import find_study

TRIALS_AT_ONCE = 20_000  # bounds the memory of loading a large study


@dataclass(frozen=True)
class Snapshot:
    """A study at one revision."""

    study: StoredStudy
    history: History
    database: Database

    def trials(self, ids: list[int]) -> dict[int, Trial]:
        """Whole, and as they are stored now."""
        return _load(self.database, self.study, ids)

    @cached_property
    def model(self) -> Model:
        return fit(self.history, State.read(self.study.engine_state, self.study.definition_version))

    @cached_property
    def _over_the_domain(self) -> tuple[Rows, list[Params]]:
        return over_the_domain(self.model)

    def recommend(self, fixed: Params, scope: Scope) -> tuple[list[int], list[Params]]:
        """The ids of some trials, and some settings that have no result."""
        if scope == "evaluated":
            rows, untried = self.model.fixing(fixed).recommend(), list[Params]()
        else:
            rows, untried = over_the_domain(self.model.fixing(fixed)) if fixed else self._over_the_domain
        if not len(rows) and not untried and not self.history.definition.by_preference:
            history = self.history.fixing(fixed)
            rows = history.best_measured(among=history.inside)
        return (rows + 1).tolist(), untried

    def last_of(self, rows: Rows) -> Trial | None:
        return next(iter(self.trials((rows[-1:] + 1).tolist()).values()), None)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.history, partial(_load, self.database, self.study))

    @cached_property
    def _views(self) -> LRUCache[tuple[str, int], View]:
        return LRUCache(2)

    def view(self, outcome: str, results: int | None) -> View:
        """A replay is fitted afresh, since today's hyperparameters know what came later."""
        timeline = self.timeline
        key = outcome, len(timeline.rows[:results])
        if key not in self._views:
            if replays := key[1] < len(timeline.rows):
                timeline = replace(timeline, history=timeline.after(key[1]))
            model = fit(timeline.history, State()) if replays else self.model
            self._views[key] = View(model, timeline, outcome, self.study.seed)
        return self._views[key]

    def schedule(self, count: int, beside: list[Trial], fixed: Params) -> Schedule:
        """What is to go out together with some trials that are not stored yet."""
        model = replace(self.model, history=self.model.history.updated(beside)) if beside else self.model
        return schedule(model.fixing(fixed), self.study.seed, count)


def _load(database: Database, study: StoredStudy, ids: list[int]) -> dict[int, Trial]:
    if not ids:
        return {}
    with database.read() as transaction:
        return transaction.trials(study, ids)


class Snapshots:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._latest = LRUCache[tuple[int, str, int], Snapshot](CACHED_STUDIES)

    def check_runnable(self, definition: Definition) -> None:
        """Refuses a definition that leaves no setting."""
        Spaces(definition).of({}, {})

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
        self._latest[key] = Snapshot(study, history, self.database)
        return self._latest[key]
