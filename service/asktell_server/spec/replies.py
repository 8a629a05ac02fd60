"""What the server answers."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from asktell_server.spec.combinations import Combination
from asktell_server.spec.fidelity import Fidelity, Level
from asktell_server.spec.fields import Count, Declared, Note, Params
from asktell_server.spec.goals import Limit, Objective
from asktell_server.spec.method import ResolvedMethod
from asktell_server.spec.parameters import Parameter
from asktell_server.spec.restrictions import Constraint

State = Literal["pending", "completed", "failed", "cancelled", "expired", "stopped"]
PROMOTION = "promotion"  # what proposed a trial that takes its parent's setting further
IMPORT = "import"  # what proposed a trial that a sheet added


class Interval(BaseModel):
    """The noise-free value in the user's units: its posterior median, and a 95% interval."""

    mean: float
    low: float
    high: float


Prediction = dict[str, Interval]
PredictionIfAny = Annotated[Prediction | None, Field(exclude_if=lambda prediction: prediction is None)]


class Revision(BaseModel):
    """A change to a finished trial."""

    at: datetime
    reason: str | None
    was: dict[str, Any] = Field(description="What changed, as it was before. Null for what was added.")


class Mark(BaseModel):
    """The objective at one fidelity."""

    fidelity: Level
    value: float


class Comparison(Declared):
    """How a trial fared against an earlier one."""

    against: Count
    result: Literal["won", "lost", "tied"]
    note: Note | None = None


class Trial(BaseModel):
    id: int
    state: State
    params: Params = Field(description="What was run, or is to be run.")
    planned: Params | None = Field(None, description="What was suggested. Null if nobody asked.")
    assumed: list[str] = Field([], description="The contexts in `params` that nobody has stated for it.")
    fidelity: Level | None = Field(None, description="How far to run; once it has ended, how far it ran.")
    planned_fidelity: Level | None = None
    values: dict[str, float] = {}
    sd: dict[str, float] = {}
    comparisons: list[Comparison] = []
    prediction: PredictionIfAny = None
    proposed_by: str
    worker: str | None = None
    parent: int | None = Field(None, description="The trial that it promotes, or that expired.")
    root: int = Field(description="The first of its chain of parents, to key checkpoints by.")
    bracket: int | None = Field(None, description="Of successive halving, counted from 0.")
    milestones: list[Mark] = Field([], description="Its first report at each rung, and its last report.")
    bars: list[Mark] = Field([], description="It is stopped if it reports worse than these.")
    attempt: int = Field(1, description="How many times the setting has gone out.")
    lease_seconds: float | None = Field(None, description="It expires after this long without a heartbeat.")
    excluded: bool = False
    note: str | None = None
    metadata: dict[str, Any] = {}
    created_at: datetime
    finished_at: datetime | None = None
    history: list[Revision] = []

    def numbered(self, number: int, **changes: Any) -> Self:
        """A new trial with its id. Without a parent it is its own root."""
        return self.model_copy(update={"id": number, "root": self.root if self.parent else number, **changes})


class Study(BaseModel):
    name: str
    uid: str
    parameters: list[Parameter]
    version: int = Field(description="Of the definition: 1, and one more for each update.")
    objectives: list[Objective]
    limits: list[Limit]
    feedback: str
    constraints: list[Constraint]
    forbidden: list[Params]
    candidate_count: int | None
    candidates: list[Params] | None = Field(
        None, exclude_if=lambda listed: listed is None, description="Only where one study is shown."
    )
    replicates: bool
    budget: int | None
    seed: int
    lease_seconds: float | None
    fidelity: Fidelity | None
    method: ResolvedMethod
    counts: dict[State, int]
    created_at: datetime

    @cached_property
    def outcomes(self) -> list[str]:
        return list(
            dict.fromkeys([each.name for each in self.objectives] + [each.name for each in self.limits])
        )

    @cached_property
    def parameter_by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}


class StudyList(BaseModel):
    studies: list[Study]


class Asked(BaseModel):
    status: Literal["ok", "wait", "done"]
    trials: list[Trial]
    reason: str | None = Field(description="Why there are fewer trials than were asked for.")
    retry_after: float | None = Field(None, description="Seconds to wait before asking again.")


class Told(BaseModel):
    trials: list[Trial]


class Imported(BaseModel):
    """How many of a sheet's rows did what."""

    added: int = Field(description="They gave a result, to a pending trial or as a new one, or filled a gap.")
    unchanged: int
    blank: int = Field(description="They have no result yet.")
    dry_run: bool
    extra_columns: list[str] = Field(description="Those that the study does not declare. They are kept.")


class Verdict(BaseModel):
    stop: bool = Field(description="Whether to end the run. Its last report is then its result.")


class Reported(BaseModel):
    fidelity: Level
    values: dict[str, float]


class Curve(BaseModel):
    reports: list[Reported]
    next: Level | None = Field(description="Pass it as `after` for the next page.")


class TrialPage(BaseModel):
    trials: list[Trial]
    next: int | None = Field(description="Pass it as `after` for the next page.")


class Recommendation(BaseModel):
    params: Params
    prediction: PredictionIfAny = None
    trial: int | None = Field(description="Null if the setting has not been run.")


class Best(BaseModel):
    observed: list[Trial] = Field(description="The best value measured, or the Pareto set.")
    recommended: list[Recommendation] = Field(description="The setting that the model rates best.")


class Predictions(BaseModel):
    predictions: list[Prediction]


class PartType(BaseModel):
    type: str
    summary: str
    options: dict[str, Any] = Field(description="Their defaults. Null for what is fitted or worked out.")


class Methods(BaseModel):
    parts: dict[str, list[PartType]]
    combinations: list[Combination]
    default: ResolvedMethod
