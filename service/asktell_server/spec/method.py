"""How a study chooses its next setting: the parts that it names, and the defaults for the rest."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from asktell_server.spec import limits
from asktell_server.spec.acquisitions import acquisition
from asktell_server.spec.combinations import completed
from asktell_server.spec.errors import Invalid, show, suggest
from asktell_server.spec.fields import Declared
from asktell_server.spec.parts import (
    Acquisition,
    Additive,
    Alternating,
    Asha,
    BatchRule,
    Design,
    Forecast,
    GaussianProcess,
    NoSurrogate,
    Parzen,
    RandomDesign,
    Rembo,
    Scheduler,
    Search,
    Sobol,
    Surrogate,
    TrustRegion,
)

DESIGN_SIZE = 5  # small budgets cannot afford more, and a GP's prior does better than a design
SIZE_WITHOUT_PRIOR = 10
SHORT_RUNS_FIRST = 8
FEW_DIMENSIONS = 4  # of an embedding, or of a group that is learnt
FORECAST_NEEDS = ("surrogate", "acquisition", "search")

DEFAULT: dict[str, Any] = {
    "design": Sobol(central=True),
    "surrogate": GaussianProcess(robust=True),
    "acquisition": acquisition("ei", augmented=True),
    "search": Alternating(),
}
BOHB: dict[str, Any] = {
    "design": RandomDesign(),
    "surrogate": Parzen(good_share=0.15, samples=64, random_share=1 / 3),
}
AT_RANDOM: dict[str, Any] = {"design": RandomDesign(), "surrogate": NoSurrogate()}


class ResolvedMethod(Declared):
    """The method with its defaults filled in."""

    design: Design
    surrogate: Surrogate
    acquisition: Acquisition | None = None
    batch: BatchRule | None = None
    search: Search | None = None
    scheduler: Scheduler | None = None


class Method(Declared):
    """Each part is a name, or an object with `type` and options. Leave all out for the default."""

    design: Design | None = None
    surrogate: Surrogate | None = None
    acquisition: Acquisition | None = None
    batch: BatchRule | None = None
    search: Search | None = None
    scheduler: Scheduler | None = None

    def resolve(self, parameters: Collection[str], budget: int | None, has_fidelity: bool) -> ResolvedMethod:
        """Refuses what cannot work."""
        if self.scheduler and not has_fidelity:
            raise Invalid("a scheduler needs the study's fidelity; declare it or drop the scheduler")
        named = {part: choice for part, choice in self if choice}
        named = self._implied(has_fidelity) | named
        _check_scheduler(named)
        types = completed({part: choice.type for part, choice in named.items()})
        method = ResolvedMethod.model_validate({"design": "sobol"} | types | named)
        _check_options(method)
        return method.model_copy(
            update={"design": _sized(method, budget), "search": _fitted_to(parameters, method.search)}
        )

    def _implied(self, has_fidelity: bool) -> dict[str, Any]:
        """The parts that go with those that are named."""
        names_a_model = self.surrogate or self.acquisition or self.search
        match self.scheduler and self.scheduler.type:
            case None if names_a_model:
                return {"scheduler": Asha()} if has_fidelity else {}
            case None:
                return DEFAULT | ({"scheduler": Forecast()} if has_fidelity else {})
            case "forecast":
                return DEFAULT
            case "bohb":
                return BOHB
            case _:
                return {} if names_a_model or self.batch else AT_RANDOM


def _check_options(method: ResolvedMethod) -> None:
    surrogate = method.surrogate
    if surrogate.type == "tpe" and method.acquisition != acquisition("ei"):
        raise Invalid('under the surrogate "tpe", "ei" is a ratio of densities; drop its options')
    if surrogate.type == "forest" and getattr(method.acquisition, "augmented", False):
        raise Invalid('the surrogate "forest" does not estimate the noise; drop augmented')
    if isinstance(method.search, Additive) and isinstance(surrogate, GaussianProcess):
        if surrogate.robust:
            raise Invalid('a robust GP warps results, which are then not "additive"; drop robust')
        if surrogate.kernel == "periodic":
            raise Invalid('the search "additive" has no "periodic" kernel; choose another kernel')


def _check_scheduler(named: dict[str, Any]) -> None:
    scheduler = named["scheduler"].type if "scheduler" in named else None
    if scheduler == "forecast" and any(named[part] != DEFAULT[part] for part in FORECAST_NEEDS):
        raise Invalid(f'the scheduler "forecast" needs the default {", ".join(FORECAST_NEEDS)}; use "asha"')
    if scheduler == "bohb" and named["surrogate"].type != "tpe":
        raise Invalid('the scheduler "bohb" has the surrogate "tpe"; for another, use "hyperband"')
    if scheduler and isinstance(named.get("search"), TrustRegion):
        raise Invalid('a "trust_region" counts successes among full runs only; with a fidelity use "global"')


def _sized(method: ResolvedMethod, budget: int | None) -> Design:
    design, surrogate = method.design, method.surrogate.type
    if design.size or (surrogate == "none" and design.type in ("sobol", "random")):
        return design
    if surrogate == "none" and budget:
        size = min(budget, limits.HYPERCUBE) if design.type == "lhs" else budget
    elif isinstance(method.scheduler, Forecast):
        size = SHORT_RUNS_FIRST
    else:
        size = DESIGN_SIZE if surrogate == "gp" else SIZE_WITHOUT_PRIOR
    return design.model_copy(update={"size": size})


def _fitted_to(parameters: Collection[str], search: Search | None) -> Search | None:
    if not isinstance(search, Rembo | Additive):
        return search
    count = len(parameters)
    if isinstance(search, Additive) and count > limits.ADDITIVE_PARAMETERS:
        raise Invalid(
            f'the search "additive" takes {limits.ADDITIVE_PARAMETERS} parameters, not {count}; '
            'use "trust_region" or the default'
        )
    if isinstance(search, Additive) and search.groups:
        return Additive(groups=_every_group(search.groups, parameters))
    if search.dimensions and search.dimensions > count:
        raise Invalid(f"search.dimensions is {search.dimensions}; keep to the number of parameters, {count}")
    return search.model_copy(update={"dimensions": search.dimensions or min(FEW_DIMENSIONS, count)})


def _every_group(groups: list[list[str]], parameters: Collection[str]) -> list[list[str]]:
    """A parameter in none of the groups is one by itself."""
    uses = Counter(name for group in groups for name in group)
    for name, count in uses.items():
        if name not in parameters:
            raise Invalid(
                f"search.groups holds the unknown parameter {show(name)}; {suggest(name, parameters)}"
            )
        if count > 1:
            raise Invalid(f"search.groups holds {show(name)} twice; put each parameter in one group")
    return groups + [[name] for name in sorted(parameters) if name not in uses]
