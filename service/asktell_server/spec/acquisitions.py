"""The table of acquisitions. It names their code, so that a server can check a method without loading it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import Declared, Flag, Number, is_number


def _number_or_schedule(value: Any) -> Any:
    if value != "schedule" and not (is_number(value) and 0 <= value <= 1e12):
        raise Invalid(f'{show(value)} should be a number from 0 to 1e12, or "schedule"')
    return value


Amount = Annotated[Number, Field(ge=0)]
Beta = Annotated[float | Literal["schedule"], BeforeValidator(_number_or_schedule)]


@dataclass(frozen=True)
class Row:
    """Each acquisition works with a GP, in the whole space, a trust region or an embedding."""

    file: str  # in engine/acquisition
    title: str  # of its class there, and of its schema in the OpenAPI document
    summary: str
    options: Mapping[str, Any] = field(default_factory=dict)  # a type and a default for each
    also_with: Collection[Literal["additive", "alternating", "forest", "tpe"]] = ()
    default_batch: Literal["believer", "greedy"] = "believer"


ACQUISITIONS = {
    "ei": Row(
        "improvement",
        "ExpectedImprovement",
        "Expected improvement by more than `xi`. `augmented` discounts results that would be mostly noise.",
        options={"xi": (Amount, 0.0), "augmented": (Flag, False)},
        also_with=["additive", "alternating", "forest", "tpe"],
    ),
    "pi": Row(
        "probability",
        "ProbabilityOfImprovement",
        "The probability of an improvement by more than `xi`.",
        options={"xi": (Amount, 0.0)},
        also_with=["additive", "forest"],
    ),
    "ucb": Row(
        "bound",
        "ConfidenceBound",
        "The upper confidence bound: mean + sqrt(beta) sd.",
        options={"beta": (Beta, 4.0)},
        also_with=["additive", "forest"],
    ),
    "thompson": Row(
        "thompson",
        "Thompson",
        "Thompson sampling: the optimum of one function drawn from the posterior.",
        default_batch="greedy",
    ),
    "kg": Row(
        "knowledge",
        "KnowledgeGradient",
        "The knowledge gradient: how much one noisy result is expected to improve the best posterior mean.",
    ),
    "es": Row(
        "entropy", "EntropySearch", "Entropy search: the expected fall in the entropy of the optimum's place."
    ),
    "pes": Row(
        "predictive",
        "PredictiveEntropySearch",
        "Predictive entropy search: what knowing the optimum's place would tell about the result.",
    ),
    "mes": Row(
        "max_value",
        "MaxValueEntropySearch",
        "Max-value entropy search: what the result tells about the optimum's value.",
        also_with=["additive"],
    ),
}


class AcquisitionOptions(Declared):
    type: str


def _model(name: str, row: Row) -> type[AcquisitionOptions]:
    fields: dict[str, Any] = {"type": (Literal[name], name), **row.options}
    return create_model(row.title, __base__=AcquisitionOptions, __doc__=row.summary, **fields)


OPTIONS = {name: _model(name, row) for name, row in ACQUISITIONS.items()}
# Definitions travel between processes, and pickle looks a class up by its name.
globals().update({model.__name__: model for model in OPTIONS.values()})


def acquisition(name: str, **options: Any) -> AcquisitionOptions:
    return OPTIONS[name](**options)
