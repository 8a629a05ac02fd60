"""The parts that a method is made of, with their options. `GET /methods` shows these docstrings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import (
    Count,
    Declared,
    Flag,
    Lone,
    Name,
    Number,
    Whole,
    integer,
    is_number,
    items,
)

KernelName = Literal["matern52", "matern32", "rbf", "periodic"]
Amount = Annotated[Number, Field(ge=0)]
Length = Annotated[Number, Field(ge=1e-6, le=1e6)]  # in ranges of a parameter


def _number_or_schedule(value: Any) -> Any:
    if value != "schedule" and not (is_number(value) and 0 <= value <= 1e12):
        raise Invalid(f'{show(value)} should be a number from 0 to 1e12, or "schedule"')
    return value


class Sobol(Declared):
    """A scrambled Sobol sequence. A `central` one starts away from the bounds."""

    type: Literal["sobol"] = "sobol"
    size: Count | None = None
    central: Flag = False


class LatinHypercube(Declared):
    """One setting in each of `size` slices of every parameter, with the settings far apart."""

    type: Literal["lhs"] = "lhs"
    size: Annotated[int, integer(1, limits.HYPERCUBE), Whole] | None = None


class RandomDesign(Declared):
    """Independent, evenly drawn settings."""

    type: Literal["random"] = "random"
    size: Count | None = None


class Grid(Declared):
    """A full grid of about `size` settings, and then ever finer ones."""

    type: Literal["grid"] = "grid"
    size: Annotated[int, integer(1, limits.TRIALS), Whole] | None = None


class GaussianProcess(Declared):
    """A Gaussian process, fitted where no value is given. `robust` adds a warp, a trend and outliers."""

    type: Literal["gp"] = "gp"
    kernel: KernelName = "matern52"
    length_scale: Length | None = None
    period: Length | None = None
    signal_sd: Annotated[Number, Field(gt=0)] | None = None
    noise_sd: Amount | None = None
    robust: Flag = False

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.period and self.kernel != "periodic":
            raise Invalid('only the kernel "periodic" has a period; choose it or drop the period')
        if self.robust and (self.signal_sd, self.noise_sd) != (None, None):
            raise Invalid("a robust GP warps results, so signal_sd and noise_sd have no unit; drop robust")
        if self.robust and self.kernel == "periodic":
            raise Invalid('a robust GP adds a trend, which is not "periodic"; drop robust')
        return self


class Forest(Declared):
    """A random forest with local search, as in SMAC."""

    type: Literal["forest"] = "forest"


class Parzen(Declared):
    """The tree-structured Parzen estimator: settings that are likelier among good results than among bad."""

    type: Literal["tpe"] = "tpe"
    good_share: Annotated[Number, Field(gt=0, le=0.5)] = 0.12
    samples: Annotated[int, integer(1, 256), Whole] = 24
    random_share: Annotated[Number, Field(ge=0, le=1)] = 0.0


class NoSurrogate(Declared):
    """No model: the design never ends."""

    type: Literal["none"] = "none"


class ExpectedImprovement(Declared):
    """Expected improvement by more than `xi`. `augmented` discounts results that would be mostly noise."""

    type: Literal["ei"] = "ei"
    xi: Amount = 0.0
    augmented: Flag = False


class ProbabilityOfImprovement(Declared):
    """The probability of an improvement by more than `xi`."""

    type: Literal["pi"] = "pi"
    xi: Amount = 0.0


class ConfidenceBound(Declared):
    """The upper confidence bound: mean + sqrt(beta) sd."""

    type: Literal["ucb"] = "ucb"
    beta: Annotated[float | Literal["schedule"], BeforeValidator(_number_or_schedule)] = 4.0


class Thompson(Declared):
    """Thompson sampling: the optimum of one function drawn from the posterior."""

    type: Literal["thompson"] = "thompson"


class KnowledgeGradient(Declared):
    """The knowledge gradient: how much one noisy result is expected to improve the best posterior mean."""

    type: Literal["kg"] = "kg"


class EntropySearch(Declared):
    """Entropy search: the expected fall in the entropy of the optimum's place."""

    type: Literal["es"] = "es"


class PredictiveEntropySearch(Declared):
    """Predictive entropy search: what knowing the optimum's place would tell about the result."""

    type: Literal["pes"] = "pes"


class MaxValueEntropySearch(Declared):
    """Max-value entropy search: what the result tells about the optimum's value."""

    type: Literal["mes"] = "mes"


class Greedy(Declared):
    """Each setting adds most to the joint acquisition of all that run together."""

    type: Literal["greedy"] = "greedy"


class Believer(Declared):
    """The kriging believer: pending trials count as coming out as predicted."""

    type: Literal["believer"] = "believer"


class Liar(Declared):
    """The constant liar: pending trials count as equal to the worst, mean or best result."""

    type: Literal["liar"] = "liar"
    lie: Literal["worst", "mean", "best"] = "worst"


class Global(Declared):
    """The whole space."""

    type: Literal["global"] = "global"


class Alternating(Declared):
    """Near the best setting and everywhere, in turns."""

    type: Literal["alternating"] = "alternating"


class TrustRegion(Declared):
    """A box around the best setting that grows, shrinks and starts over, as in TuRBO."""

    type: Literal["trust_region"] = "trust_region"


class Rembo(Declared):
    """A random embedding of a few `dimensions`."""

    type: Literal["rembo"] = "rembo"
    dimensions: Count | None = None


def _nested(groups: Any) -> Any:
    if isinstance(groups, list) and len(groups) > 1 and all(isinstance(each, str) for each in groups):
        raise Invalid(f"{show(groups)} could be one group or several; give each group as a list of its own")
    return groups


Group = Annotated[list[Name], items(1, limits.ADDITIVE_PARAMETERS), Lone]


class Additive(Declared):
    """A sum over `groups` of parameters. Without them it learns groups of up to `dimensions`."""

    type: Literal["additive"] = "additive"
    groups: (
        Annotated[list[Group], items(1, limits.ADDITIVE_PARAMETERS), Lone, BeforeValidator(_nested)] | None
    ) = None
    dimensions: Count | None = None

    @model_validator(mode="after")
    def _given_or_learnt(self) -> Self:
        if self.groups and self.dimensions:
            raise Invalid("dimensions limits the groups that are learnt; send it or groups, not both")
        return self


class _Scheduler(Declared):
    type: str
    eta: Annotated[int, integer(2, 1000), Whole] = 3


class Forecast(_Scheduler):
    """A run goes on while a GP of all the learning curves gives it a fair chance of ending as the best."""

    type: Literal["forecast"] = "forecast"


class SuccessiveHalving(_Scheduler):
    """Once a rung is complete, its best 1/`eta` run to `eta` times the fidelity."""

    type: Literal["successive_halving"] = "successive_halving"


class Hyperband(_Scheduler):
    """Brackets of successive halving, from many short runs to a few full ones."""

    type: Literal["hyperband"] = "hyperband"


class Bohb(_Scheduler):
    """Hyperband, with settings from TPE on the highest fidelity that has enough results."""

    type: Literal["bohb"] = "bohb"


class Asha(_Scheduler):
    """Successive halving that never waits: a result among the best 1/`eta` of its rung so far is promoted."""

    type: Literal["asha"] = "asha"


def _by_name(value: Any) -> Any:
    if not isinstance(value, str | dict | Declared):
        raise Invalid(f"{show(value)} should be a name, or an object with a type")
    return {"type": value} if isinstance(value, str) else value


ByType, ByName = Field(discriminator="type"), BeforeValidator(_by_name)

Design = Annotated[Sobol | LatinHypercube | RandomDesign | Grid, ByType, ByName]
Surrogate = Annotated[GaussianProcess | Forest | Parzen | NoSurrogate, ByType, ByName]
MarginalAcquisition = ExpectedImprovement | ProbabilityOfImprovement | ConfidenceBound
Acquisition = Annotated[
    MarginalAcquisition
    | Thompson
    | KnowledgeGradient
    | EntropySearch
    | PredictiveEntropySearch
    | MaxValueEntropySearch,
    ByType,
    ByName,
]
BatchRule = Annotated[Greedy | Believer | Liar, ByType, ByName]
Search = Annotated[Global | Alternating | TrustRegion | Rembo | Additive, ByType, ByName]
Scheduler = Annotated[Forecast | SuccessiveHalving | Hyperband | Bohb | Asha, ByType, ByName]

PARTS: dict[str, Any] = {
    "design": Design,
    "surrogate": Surrogate,
    "acquisition": Acquisition,
    "batch": BatchRule,
    "search": Search,
    "scheduler": Scheduler,
}
