"""Which of a study's features cannot go with each other, or with its method."""

from typing import TYPE_CHECKING

from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.method import ResolvedMethod

if TYPE_CHECKING:
    from asktell_server.spec.definition import Definition

# For each feature, the types of surrogate or search that cannot honour it, and why.
CANNOT = {
    "context": {
        "tpe": "cannot tell a context's effect from a setting's",
        "trust_region": "counts successes by results as measured",
        "additive": "searches each group by itself",
    },
    "descriptors": {"tpe": "has no distances between categories", "additive": "has one scale a parameter"},
    "periodic": {"additive": "has one scale a parameter"},
}


def check_compatible(definition: Definition) -> None:
    method, parameters = definition.resolved_method, definition.parameters
    types = {part.type for _, part in method if part}
    for feature, reasons in CANNOT.items():
        if (culprits := types & reasons.keys()) and any(getattr(each, feature, None) for each in parameters):
            culprit = min(culprits)
            raise Invalid(f"method: {show(culprit)} {reasons[culprit]}; drop it, or drop {feature}")
    for parameter in parameters:
        for parent in parameter.when or ():
            if parent in definition.contexts:
                raise Invalid(f"when of {show(parameter.name)} names the context {show(parent)}; drop one")
    wish = '"feedback": "preference"' if definition.by_preference else None
    wish = "several objectives, a target or limits" if definition.has_tradeoffs else wish
    if wish and not _weighs(method) and (definition.by_preference or method.surrogate.type != "none"):
        raise Invalid(
            f'method: a study with {wish} needs the surrogate "gp", the acquisition "ei" without xi, the '
            'batch "believer" and the search "alternating" or "global"; leave these parts out'
        )
    in_the_way = {
        wish or "": wish,
        "context": definition.contexts,
        "per_batch": definition.per_batch,
        "replicates": definition.replicates,
    }
    for feature, present in in_the_way.items():
        if present and definition.fidelity:
            raise Invalid(f"a fidelity ranks runs by one value and promotes them; drop it, or drop {feature}")


def _weighs(method: ResolvedMethod) -> bool:
    types = [part and part.type for part in (method.surrogate, method.acquisition, method.batch)]
    whole_space = method.search is not None and method.search.type in ("alternating", "global")
    return types == ["gp", "ei", "believer"] and whole_space and not getattr(method.acquisition, "xi", 0)
