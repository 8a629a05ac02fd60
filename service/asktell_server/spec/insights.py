"""The data behind the dashboard's figures, and how to ask for them. Every value is in the user's units."""

from pydantic import BaseModel, Field

from asktell_server.spec import limits
from asktell_server.spec.fidelity import Level
from asktell_server.spec.fields import Params, Scalar
from asktell_server.spec.replies import Interval, State
from asktell_server.spec.requests import StudyQuery

FEWEST_JUDGED = 8  # results


class ViewQuery(StudyQuery):
    outcome: str | None = Field(None, description="The first objective, unless another outcome is named.")
    results: int | None = Field(None, ge=0, description="Replays the study as it was after that many.")


class SlicesQuery(ViewQuery):
    start: int = Field(0, ge=0, description="How many parameters to skip.")
    limit: int = Field(12, ge=1, le=limits.SLICES)


class ContourQuery(ViewQuery):
    x: str | None = Field(None, description="A parameter. By default the numeric one that matters most.")
    y: str | None = None


class Point(BaseModel):
    """A result."""

    number: int = Field(description="Its place in the order in which the results came.")
    trial: int
    params: Params
    values: dict[str, float]
    fidelity: Level | None
    feasible: bool = Field(description="Whether it has every outcome, and meets the limits.")


class Record(BaseModel):
    number: int
    trial: int
    value: float


class Progress(BaseModel):
    results: int
    sample: list[Point] = Field(description="All results, or in a large study the best and an even sample.")
    records: dict[str, list[Record]] = Field(description="By objective, the results that beat all before.")
    front: list[Point] = Field(description="The best result, or the Pareto set. A large one is thinned.")


class LearningCurve(BaseModel):
    trial: int = Field(description="The last of its chain of promotions.")
    state: State
    fidelities: list[Level]
    values: list[float]


class LearningCurves(BaseModel):
    runs: int
    curves: list[LearningCurve] = Field(description="Of the best and the latest runs, the best first.")


class Slice(BaseModel):
    """The model along one parameter. The others stay as in `through`, but a mixture keeps its total."""

    parameter: str
    through: Params | None = Field(description="The best setting in which it applies. Null without a model.")
    values: list[Scalar]
    predictions: list[Interval | None] = Field(description="Null where a setting cannot be run.")
    acquisition: list[float | None] = Field(description="From 0 to 1, the highest on this slice.")


class Slices(BaseModel):
    outcome: str
    results: int
    slices: list[Slice]
    sample: list[Point] = Field(description="With only the parameters of these slices.")
    suggestion: Params | None = Field(description="What an ask would get. In a replay, what came next.")


class Contour(BaseModel):
    outcome: str
    x: str
    y: str
    through: Params
    x_values: list[Scalar]
    y_values: list[Scalar]
    predictions: list[list[Interval | None]] = Field(description="A row for each of the `y_values`.")
    sample: list[Point]
    suggestion: Params | None


class Check(BaseModel):
    trial: int
    measured: float
    predicted: Interval = Field(description="From the other results. It includes the noise.")
    suspect: bool = Field(description="Whether it may be an outlier.")
    ignored: bool = Field(description="Whether the model has set it aside.")


class Headroom(BaseModel):
    """By how much the best possible setting beats the best that was run, if the model is right."""

    expected: float = Field(description="The median.")
    high: float = Field(description="The model gives less than this a chance of 95%.")
    share: float = Field(description="`high`, over the distance from the best result to a typical one.")


class Diagnostics(BaseModel):
    outcome: str
    results: int
    checks: list[Check] = Field(description="Leave-one-out, for the results that the model uses.")
    rank_correlation: float | None = Field(description="Of predicted and measured.")
    coverage: float | None = Field(description="The share of the checks that lie within their intervals.")
    importance: dict[str, float] = Field(description="Each parameter's share of the effects, largest first.")
    headroom: Headroom | None

    @property
    def can_be_judged(self) -> bool:
        return self.results >= FEWEST_JUDGED and (self.rank_correlation is not None or not self.checks)
