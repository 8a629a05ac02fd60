"""The server's answers as plain objects. Fields that a newer server adds are ignored."""

import math
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self, SupportsIndex, overload

from asktell import notebook, views
from asktell.text import printable
lazy from asktell.study import Study, Values


@dataclass(frozen=True)
class Interval:
    """The model's estimate of the noise-free value, and a 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        """With enough digits to tell the ends apart."""
        ratio = abs(self.mean) / (self.high - self.low) if self.high > self.low else math.inf
        digits = min(3 + int(math.log10(min(max(ratio, 10), 1e15))), 15)
        return f"{self.mean:.{digits}g} (95%: {self.low:.{digits}g} to {self.high:.{digits}g})"


def read_prediction(reply: dict[str, Any] | None) -> dict[str, Interval]:
    return {name: Interval(ends["mean"], ends["low"], ends["high"]) for name, ends in (reply or {}).items()}


@dataclass(frozen=True)
class Trial:
    id: int
    state: str
    params: dict[str, Any]
    values: dict[str, float]
    fidelity: Any  # an int or a float, as the study's are; None without one
    prediction: dict[str, Interval] = field(repr=False)
    planned: dict[str, Any] | None = field(repr=False)
    assumed: list[str] = field(repr=False)
    planned_fidelity: float | None = field(repr=False)
    sd: dict[str, float] = field(repr=False)
    comparisons: list[dict[str, Any]] = field(repr=False)
    proposed_by: str = field(repr=False)
    worker: str | None = field(repr=False)
    parent: int | None = field(repr=False)
    root: int = field(repr=False)
    attempt: int = field(repr=False)
    lease_seconds: float | None = field(repr=False)
    excluded: bool = field(repr=False)
    note: str | None = field(repr=False)
    metadata: dict[str, Any] = field(repr=False)
    created_at: datetime = field(repr=False)
    finished_at: datetime | None = field(repr=False)
    history: list[dict[str, Any]] = field(repr=False)
    study_uid: str = field(repr=False)

    @classmethod
    def read(cls, reply: dict[str, Any], study_uid: str) -> Self:
        known: dict[str, Any] = {each.name: reply.get(each.name) for each in fields(cls)}
        times = {
            key: known[key] and datetime.fromisoformat(known[key]) for key in ("created_at", "finished_at")
        }
        known.update(times, study_uid=study_uid, prediction=read_prediction(known["prediction"]))
        return cls(**known)

    def _repr_html_(self) -> str:
        return notebook.sections([views.trials([self])])


class Trials(list[Trial]):
    """A list that a notebook shows as a table."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Trial: ...

    @overload
    def __getitem__(self, index: slice) -> Trials: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Trial | Trials:
        return Trials(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    def _repr_html_(self) -> str:
        return notebook.trials(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """IPython's plain form, which a notebook saves beside the table."""
        printer.text("[" + ",\n ".join(notebook.abridged(self, notebook.ROWS, repr, "...")) + "]")


@dataclass(frozen=True)
class RunningTrial(Trial):
    """What `optimize` gives an objective that has a parameter `trial`."""

    study: Study = field(repr=False)

    def report(self, fidelity: float, value: Values) -> bool:
        """Send a point of the learning curve. True means stop: the report is then the trial's result."""
        return self.study.report(self, fidelity, value)


@dataclass(frozen=True)
class Imported:
    """How many of a sheet's rows gave a result, were known already, or have none yet."""

    added: int
    unchanged: int
    blank: int
    extra_columns: list[str]  # that the study does not declare

    @classmethod
    def read(cls, reply: dict[str, Any]) -> Self:
        return cls(**{each.name: reply[each.name] for each in fields(cls)})


@dataclass(frozen=True)
class Recommendation:
    params: dict[str, Any]
    prediction: dict[str, Interval]
    trial: int | None  # None for a setting that has not been run


@dataclass(frozen=True)
class Best:
    """Both lists are empty until there is a result, and hold the Pareto set under several objectives."""

    observed: list[Trial]
    recommended: list[Recommendation]

    @classmethod
    def read(cls, reply: dict[str, Any], study_uid: str) -> Self:
        recommended = [
            Recommendation(each["params"], read_prediction(each.get("prediction")), each["trial"])
            for each in reply["recommended"]
        ]
        return cls([Trial.read(trial, study_uid) for trial in reply["observed"]], recommended)

    def __str__(self) -> str:
        lines = []
        for trial in (trial for trial in self.observed if trial.values):
            lines += [
                f"Best measured: trial {trial.id}, {_pairs(trial.values)}{_how_far(trial)}",
                f"  at {_pairs(trial.params)}",
            ]
        for each in self.recommended:
            expected = f", expected {_pairs(each.prediction)}" if each.prediction else ""
            which = f"trial {each.trial}" if each.trial else "a new setting"
            lines += [f"Recommended: {which}{expected}", f"  at {_pairs(each.params)}"]
        return "\n".join(map(printable, lines)) or views.NO_RESULTS

    def _repr_html_(self) -> str:
        return notebook.sections(views.best(self))


def _how_far(trial: Trial) -> str:
    return "" if trial.fidelity is None else f", fidelity {trial.fidelity}"


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} = {v:.6g}" if isinstance(v, float) else f"{name} = {v}" for name, v in values.items()
    )
