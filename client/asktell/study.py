"""One study on a server."""

import copy
import math
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, SupportsFloat, TypedDict, Unpack, overload

from asktell import notebook, views
from asktell.connection import Connection, logger, scalar
from asktell.errors import Conflict, Done
from asktell.evaluation import Call, Objective
from asktell.flat import flattened
from asktell.heartbeats import Lease, heartbeats
from asktell.optimize import optimize
from asktell.parameters import Parameter
from asktell.records import Best, Imported, Interval, Trial, Trials, read_prediction
from asktell.routes import Routes
from asktell.terms import Terms, definition
from asktell.worker import Job

LEASE_SECONDS = 60.0  # under `optimize`, unless the study has its own
SILENT_SECONDS = 60.0

Values = SupportsFloat | Mapping[str, SupportsFloat | None]


class AskOptions(TypedDict, total=False):
    worker: str | None
    request_id: str | None
    lease_seconds: float | None
    fixed: Mapping[str, Any] | None


class Details(TypedDict, total=False):
    """What may be told beside a result."""

    sd: Values
    fidelity: float | None
    excluded: bool
    note: str
    metadata: Mapping[str, Any]


class SheetOptions(TypedDict, total=False):
    dry_run: bool
    decimal: str
    encoding: str
    sheet: str
    lookalikes: str


class Study:
    """Get one from `Client`. It can be shared by threads and sent to other processes."""

    def __init__(self, connection: Connection, reply: dict[str, Any]) -> None:
        self._routes = Routes(connection, reply["name"], reply["uid"])
        self.name: str = reply["name"]
        self.uid: str = reply["uid"]
        self._idle_since: float | None = None
        self._define(reply)

    def _define(self, reply: dict[str, Any]) -> None:
        self.parameters: list[dict[str, Any]] = reply["parameters"]
        self.objectives: list[dict[str, Any]] = reply["objectives"]
        self.limits: list[dict[str, Any]] = reply["limits"]
        self.constraints: list[dict[str, Any]] = reply["constraints"]
        self.budget: int | None = reply["budget"]
        self.lease_seconds: float | None = reply["lease_seconds"]
        self.fidelity: dict[str, Any] | None = reply["fidelity"]

    @property
    def url(self) -> str:
        """Its page in the dashboard."""
        return self._routes.page

    def __repr__(self) -> str:
        return f"Study({self.name!r})"

    def _repr_html_(self) -> str:
        """Only what is known here: the server may be away."""
        return notebook.sections(views.study(vars(self)), link=self.url)

    @overload
    def ask(self, **options: Unpack[AskOptions]) -> Trial: ...

    @overload
    def ask(self, count: int, **options: Unpack[AskOptions]) -> Trials: ...

    def ask(self, count: int | None = None, **options: Unpack[AskOptions]) -> Trial | Trials:
        """The next trial, or a list of up to `count`. Raises `Done` when there are none left.

        A lease is kept alive while this process lives. While a pending trial could make room, it waits.
        """
        if count is None and not self.objectives:
            raise TypeError("a preference study hands out pairs; call first, second = study.ask(2)")
        while True:
            trials, retry_after = self._ask_once(
                threading.get_ident(), runs_here=False, count=count, **options
            )
            if trials:
                return trials[0] if count is None else Trials(trials)
            time.sleep(retry_after)

    def _ask_once(self, caller: int, runs_here: bool, **fields: Any) -> tuple[list[Trial], float]:
        """Trials, or else the seconds to wait. `caller` is the thread that would be waiting."""
        reply = self._routes.post(
            "ask", **{name: value for name, value in fields.items() if value is not None}
        )
        trials = [Trial.read(trial, self.uid) for trial in reply["trials"]]
        if not trials and (reply["status"] == "done" or self._waits_for_itself(caller)):
            raise Done(reply["reason"])
        if trials:
            self._idle_since = None
        else:
            self._note_waiting(reply["reason"])
        for trial in trials:
            if trial.state == "pending" and (seconds := trial.lease_seconds):
                connection, path = self._routes.connection, self._routes.path
                heartbeats.hold(Lease(connection, path, (self.uid, trial.id), seconds, runs_here))
        return trials, reply["retry_after"]

    def _note_waiting(self, reason: str) -> None:
        """A trial that nobody tells would otherwise leave its study's workers waiting in silence."""
        self._idle_since = self._idle_since or time.monotonic()
        if time.monotonic() - self._idle_since > SILENT_SECONDS:
            logger.warning("%r has no trial now: %s", self, reason)
            self._idle_since = math.inf

    def _waits_for_itself(self, caller: int) -> bool:
        """Whether the thread holds a trial that is still pending, and that would thus never expire."""
        for lease in heartbeats.held(self.uid):
            if lease.holder == caller and not lease.runs_here:
                with suppress(Conflict):
                    self._routes.post(f"trials/{lease.key[1]}/heartbeat")
                    return True
                heartbeats.release(lease.key)  # somebody else has told it
        return False

    def __iter__(self) -> Iterator[Trial]:
        """Asks for one trial after another, until the study is done."""
        try:
            while True:
                yield (trial := self.ask())
        except Done:
            return
        except GeneratorExit:  # the loop was left, and others may be waiting for its trial
            heartbeats.release((self.uid, trial.id))

    def tell(
        self,
        trial: Trial | int,
        value: Values,
        *,
        params: Mapping[str, Any] | None = None,
        **details: Unpack[Details],
    ) -> Trial:
        """Store a result: a number, or numbers by outcome. `params` says what was really run."""
        return self._tell("tell", trial=self._id(trial), params=params, **_values(value), **details)

    def compare(self, winner: Trial | int, loser: Trial | int, note: str | None = None) -> None:
        """In a preference study, store which of two trials is the better."""
        self._tell("tell", winner=self._id(winner), loser=self._id(loser), note=note)

    def tie(self, first: Trial | int, second: Trial | int, note: str | None = None) -> None:
        self._tell("tell", tie=[self._id(first), self._id(second)], note=note)

    def report(self, trial: Trial | int, fidelity: float, value: Values) -> bool:
        """Send a point of a running trial's curve. True means stop: the report is then its result."""
        number = self._id(trial)
        # A repeat replaces the report, so it needs no request_id, whose reply would be stored.
        reply = self._routes.post(
            f"trials/{number}/report", fidelity=scalar(fidelity), request_id=None, **_values(value)
        )
        if reply["stop"]:
            heartbeats.release((self.uid, number))
        return bool(reply["stop"])

    def reports(self, trial: Trial | int) -> dict[float, dict[str, float]]:
        """A trial's curve: its values by fidelity."""
        curve, after = dict[float, dict[str, float]](), -1
        while after is not None:
            page = self._routes.get(f"/trials/{self._id(trial)}/reports", after=after)
            curve |= {report["fidelity"]: report["values"] for report in page["reports"]}
            after = page["next"]
        return curve

    def finish(self, trial: Trial | int) -> Trial:
        """End a trial with its last report as its result."""
        return self._tell("tell", trial=self._id(trial), state="completed")

    def add(
        self, params: Mapping[str, Any], value: Values | None = None, **details: Unpack[Details]
    ) -> Trial:
        """Store a result that nobody asked for."""
        return self._tell("tell", params=params, **_values(value), **details)

    def fail(self, trial: Trial | int, note: str | None = None) -> Trial:
        """It ran and gave nothing. Later suggestions avoid such settings."""
        return self._tell("tell", trial=self._id(trial), state="failed", note=note)

    def cancel(self, trial: Trial | int) -> Trial:
        """It was never run. The budget is refunded."""
        return self._tell("tell", trial=self._id(trial), state="cancelled")

    def expire(self, trial: Trial | int) -> Trial:
        """It cannot be finished here. The budget is refunded, and its setting goes out again."""
        return self._tell("tell", trial=self._id(trial), state="expired")

    def correct(
        self,
        trial: Trial | int,
        value: Values | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        reason: str | None = None,
        comparisons: Sequence[Mapping[str, Any]] | None = None,
        **details: Unpack[Details],
    ) -> Trial:
        """Change a finished trial. What it said before stays in its history."""
        fields = {"params": params, "reason": reason, "comparisons": comparisons, **_values(value)}
        return self._tell(f"trials/{self._id(trial)}/correct", **fields, **details)

    def update(self, parameters: Mapping[str, Parameter] | None = None, **terms: Unpack[Terms]) -> None:
        """Replace each part of the definition that is given, and keep every result. None removes a part.

        `minimize`, `maximize` and `target` are one part together.
        """
        self._define(self._routes.update(definition(parameters, terms)))

    def export(self, path: str | os.PathLike[str], state: str | None = None, decimal: str = ".") -> None:
        """Save the trials as a CSV file. That of the "pending" ones is a worksheet. It overwrites no file."""
        sheet = self._routes.sheet(state, decimal)
        with Path(path).open("xb") as file:  # it may be a worksheet that is half filled in
            file.write(sheet)

    def import_sheet(self, path: str | os.PathLike[str], **options: Unpack[SheetOptions]) -> Imported:
        """Store the results in a CSV or xlsx file, all or none. The same rows again change nothing."""
        return Imported.read(self._routes.import_sheet(Path(path).read_bytes(), **options))

    def optimize(
        self,
        objective: Objective,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        trials: int | None = None,
        lease_seconds: float | None = None,
        progress: bool = True,
    ) -> Best:
        """Call `objective(**params)` for trial after trial, until the study is done or `trials` have run.

        The objective also gets the fidelity under its name, or the `trial` if it has such a parameter.
        `workers` trials run at once, in threads or on the `executor`. A call that raises or returns NaN
        fails its trial, and the loop goes on.
        """
        if not self.objectives:
            raise TypeError("a preference study has no objective to optimize; use ask(2) and compare")
        if workers is None:  # no public attribute says how large an executor is
            workers = getattr(executor, "_max_workers", os.cpu_count() or 1) if executor else 1
        lease = lease_seconds or self.lease_seconds or LEASE_SECONDS
        optimize(Job(self, Call(self, objective), executor, lease), workers, trials, progress)
        return self.best()

    def best(self, scope: str = "evaluated", fixed: Mapping[str, Any] | None = None) -> Best:
        """With the scope "domain", the recommendation may be a setting that has not been run."""
        return Best.read(self._routes.best(scope, fixed or {}), self.uid)

    def predict(self, points: Sequence[Mapping[str, Any]]) -> list[dict[str, Interval]]:
        """What the model expects at each setting, by outcome."""
        return [read_prediction(each) for each in self._routes.post("predict", points=points)["predictions"]]

    def trials(self, state: str | None = None) -> Trials:
        return Trials(Trial.read(trial, self.uid) for trial in self._routes.trials(state))

    def records(self, state: str | None = None) -> list[dict[str, Any]]:
        """One flat dict for each trial, all with the same keys, as `pandas.DataFrame` takes them."""
        return flattened(self.trials(state), vars(self))

    def counts(self) -> dict[str, int]:
        """How many trials are in each state."""
        return dict(self._routes.get("", candidates=False)["counts"])

    def delete(self) -> None:
        self._routes.delete()
        for lease in heartbeats.held(self.uid):
            heartbeats.release(lease.key)

    def retrying_for(self, seconds: float) -> Self:
        """The same study, with another limit on how long its requests wait for an absent server."""
        study, connection = copy.copy(self), self._routes.connection
        changed = connection.changed(retry_for=seconds, timeout=min(connection.timeout, seconds + 1))
        study._routes = Routes(changed, self.name, self.uid)
        return study

    def _tell(self, route: str, **fields: Any) -> Trial:
        trials = [Trial.read(trial, self.uid) for trial in self._routes.post(route, **fields)["trials"]]
        for trial in trials:
            heartbeats.release((self.uid, trial.id))
        return trials[0]

    def _id(self, trial: Trial | int) -> int:
        if not isinstance(trial, Trial):
            return trial
        if trial.study_uid != self.uid:
            raise Conflict(
                f"trial {trial.id} came from another study than {self.name!r}; tell it to that one"
            )
        return trial.id


def _values(value: Values | None) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {"values": {name: scalar(each) for name, each in value.items()}}
    return {"value": scalar(value)}
