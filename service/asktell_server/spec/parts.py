"""The parts that a method is made of, with their options. `GET /methods` shows these docstrings."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from asktell_server.spec import limits
from asktell_server.spec.acquisitions import OPTIONS, AcquisitionOptions, Amount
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
    items,
)

KernelName = Literal["matern52", "matern32", "rbf", "periodic"]
Length = Annotated[Number, Field(ge=1e-6, le=1e6)]  # in ranges of a parameter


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
if TYPE_CHECKING:  # which cannot follow a union that is made from a table
    Acquisition = AcquisitionOptions
else:
    Acquisition = Annotated[reduce(or_, OPTIONS.values()), ByType, ByName]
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
