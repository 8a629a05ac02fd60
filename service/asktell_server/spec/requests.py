"""The bodies of POST requests."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fidelity import Level
from asktell_server.spec.fields import (
    ColumnName,
    Count,
    Declared,
    Flag,
    Lease,
    Lone,
    Metadata,
    Name,
    Note,
    Number,
    Setting,
    Whole,
    counted_first,
    integer,
    is_number,
    items,
)


def _measured(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f'{show(value)} is not a result; for a run that gave none, tell "state": "failed"')
    return value


Measured = Annotated[Number, BeforeValidator(_measured)]
Deviation = Annotated[Number, Field(ge=0)]
Deviations = Annotated[
    Annotated[Deviation, Tag("number")]
    | Annotated[dict[str, Deviation | None], items(0, limits.OUTCOMES), Tag("object")],
    Discriminator(lambda sd: "object" if isinstance(sd, dict) else "number"),
]
Scope = Literal["evaluated", "domain"]
RequestId = Annotated[Name, BeforeValidator(lambda key: str(key) if is_number(key) else key)]


class Request(Declared):
    request_id: RequestId | None = Field(None, description="Makes a repeat return the first reply.")
    worker: Name | None = Field(None, description="Who is asking or telling.")


class StudyRequest(Request):
    uid: Name | None = Field(None, description="The study's uid. A mismatch gives 409.")


class Create(Request, Definition):
    pass


class Ask(StudyRequest):
    count: Annotated[int, integer(1, limits.ASK_COUNT), Whole] = 1
    lease_seconds: Lease | None = Field(None, description="For these trials, instead of the study's.")


class Heartbeat(StudyRequest):
    pass


class Measurement(Declared):
    value: Measured | None = Field(None, description="The objective's value.")
    values: Annotated[dict[ColumnName, Measured | None], items(0, limits.OUTCOMES)] | None = Field(
        None, description="Outcomes by name. Null means not measured."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.value is not None and self.values is not None:
            raise Invalid("value and values are both given; send one of them")
        return self


class Report(StudyRequest, Measurement):
    fidelity: Level = Field(description="How far the run has come.")


class Findings(Measurement):
    """What can be said of a trial, whether it is told or corrected."""

    fidelity: Level | None = Field(None, description="How far it ran, if not to the trial's fidelity.")
    sd: Deviations | None = Field(None, description="Known noise, shaped like the values.")
    params: Setting | None = Field(None, description="What was really run.")
    state: Literal["completed", "failed", "cancelled", "expired"] | None = None
    excluded: Flag | None = Field(None, description="Stored, but never modelled or recommended.")
    note: Note | None = None
    metadata: Metadata | None = None


class Result(Findings):
    trial: Count | None = Field(None, description="Leave out for a result that nobody asked for.")


class Tell(StudyRequest, Result):
    """One result, or several in `results`, which are stored all or none."""

    results: Annotated[list[Result], items(1, limits.TRIALS), counted_first(limits.TRIALS), Lone] | None = (
        None
    )

    @model_validator(mode="after")
    def _one_or_many(self) -> Self:
        if self.results and (beside := self.model_fields_set & set(Result.model_fields)):
            raise Invalid(f"{min(beside)} stands beside results; move it into each result")
        return self

    @property
    def each(self) -> list[Result]:
        return self.results or [self]


class Correct(StudyRequest, Findings):
    reason: Note | None = None


class Predict(StudyRequest):
    points: Annotated[
        list[Setting], items(0, limits.PREDICT_POINTS), counted_first(limits.PREDICT_POINTS), Lone
    ]
