"""How a study chooses its next setting."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from asktell_server.spec.errors import Invalid
from asktell_server.spec.fields import Count, Declared, Flag

KernelName = Literal["matern52", "matern32", "rbf"]
DESIGN_SIZE = 5  # small budgets cannot afford more, and the model's prior does better than a design


class Design(Declared):
    """The first settings, chosen before there is a model. A `central` one starts away from the bounds."""

    type: Literal["sobol", "random"]
    size: Count | None = None
    central: Flag = False


class GaussianProcess(Declared):
    """`robust` adds what the default method uses: a warp, a trend and distrust of outliers."""

    type: Literal["gp"]
    kernel: KernelName = "matern52"
    robust: Flag = False


class NoSurrogate(Declared):
    """No model: the design never ends."""

    type: Literal["none"]


class Acquisition(Declared):
    type: Literal["ei"]


def _by_name(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


ByName = BeforeValidator(_by_name)
Surrogate = Annotated[GaussianProcess | NoSurrogate, Field(discriminator="type")]


class Method(Declared):
    """Each part is a name, or an object with `type` and options. Leave all out for the default."""

    design: Annotated[Design, ByName] | None = None
    surrogate: Annotated[Surrogate, ByName] | None = None
    acquisition: Annotated[Acquisition, ByName] | None = None

    @model_validator(mode="after")
    def _parts_combine(self) -> Self:
        if isinstance(self.surrogate, NoSurrogate) and self.acquisition:
            raise Invalid('an acquisition needs a model; drop it or choose the surrogate "gp"')
        return self

    def resolve(self) -> "ResolvedMethod":
        surrogate = self.surrogate or GaussianProcess(type="gp", robust=self.acquisition is None)
        if isinstance(surrogate, NoSurrogate):
            return ResolvedMethod(design=self.design or Design(type="sobol"), surrogate=surrogate)
        design = self.design or Design(type="sobol", central=surrogate.robust)
        return ResolvedMethod(
            design=design.model_copy(update={"size": design.size or DESIGN_SIZE}),
            surrogate=surrogate,
            acquisition=self.acquisition or Acquisition(type="ei"),
        )


class ResolvedMethod(Declared):
    """The method with its defaults filled in."""

    design: Design
    surrogate: Surrogate
    acquisition: Acquisition | None = None
