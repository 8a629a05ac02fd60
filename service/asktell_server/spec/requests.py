"""The bodies of POST requests, and what all queries of a study share."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, ModelWrapValidatorHandler, Tag, model_validator

from asktell_server.spec import limits
from asktell_server.spec.definition import Definition, Parameters, StudyName, Terms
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
from asktell_server.spec.replies import Comparison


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
DecimalMark = Literal[".", ","]
RequestId = Annotated[Name, BeforeValidator(lambda key: str(key) if is_number(key) else key)]


class StudyQuery(Declared):
    uid: str | None = Field(None, description="The study's uid. A mismatch gives 409.")


class Request(Declared):
    request_id: RequestId | None = Field(None, description="Makes a repeat return the first reply.")
    worker: Name | None = Field(None, description="Who is asking or telling.")


class StudyRequest(Request):
    uid: Name | None = Field(None, description="The study's uid. A mismatch gives 409.")


class Create(Request, Definition):
    pass


class Update(StudyRequest, Terms):
    """Each field that is given replaces the study's whole. Null brings back its default."""

    name: StudyName | None = None
    parameters: Parameters | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _null_is_given(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        update = validate(data)
        update.model_fields_set.update(data.keys() & Terms.model_fields if isinstance(data, dict) else ())
        return update

    @property
    def changes(self) -> set[str]:
        return self.model_fields_set & Definition.model_fields.keys()


class ImportOptions(StudyRequest):
    dry_run: bool = Field(False, description="Check and count, but store nothing.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark, where the sheet leaves it open.")
    encoding: Name = Field("utf-8-sig", description="Of a CSV file.")
    lookalikes: Literal["same", "new"] | None = Field(
        None, description="What a row is that equals an imported one in all but its extra columns."
    )
    sheet: Name | None = Field(None, description="Of a workbook, where several fit the study.")


class Import(ImportOptions):
    digest: str  # of the file


class Ask(StudyRequest):
    count: Annotated[int, integer(1, limits.ASK_COUNT), Whole] = 1
    fixed: Setting = Field({}, description="Values that all these trials are to have.")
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
    winner: Count | None = Field(None, description="The trial that was preferred to the `loser`.")
    loser: Count | None = None
    tie: Annotated[list[Count], Field(max_length=2)] | None = Field(None, description="Two equal trials.")

    @model_validator(mode="after")
    def _whole_comparison(self) -> Self:
        given = self.model_fields_set & Result.model_fields.keys()
        if not (verdict := given & {"winner", "loser", "tie"}):
            return self
        if verdict not in ({"winner", "loser"}, {"tie"}) or len({*self.compared}) != 2:
            raise Invalid("a comparison names two different trials; send winner and loser, or else tie")
        if beside := given - verdict - {"note"}:
            raise Invalid(f"{min(beside)} stands beside a comparison; tell it to its trial by itself")
        return self

    @property
    def compared(self) -> list[int]:
        """The two trials of a comparison, a winner first."""
        return self.tie or [trial for trial in (self.winner, self.loser) if trial]

    @property
    def trials(self) -> list[int]:
        """The stored trials that it is about."""
        return [self.trial] if self.trial else self.compared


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
    comparisons: Annotated[list[Comparison], items(0, limits.COMPARISONS), Lone] | None = Field(
        None, description="Replaces the trial's."
    )


class Predict(StudyRequest):
    points: Annotated[
        list[Setting], items(0, limits.PREDICT_POINTS), counted_first(limits.PREDICT_POINTS), Lone
    ]
