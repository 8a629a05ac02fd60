"""The routes. Each names a use case and nothing more."""

from hashlib import sha256
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field, TypeAdapter, ValidationError

from asktell_server.api import examples
from asktell_server.api.access import GuardedRoute, authorize, needs
from asktell_server.api.bodies import file_of, validated, with_key
from asktell_server.api.monitoring import metrics_text
from asktell_server.api.problems import documented
from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import Params, Setting
from asktell_server.spec.replies import (
    Asked,
    Best,
    Curve,
    Imported,
    Methods,
    Predictions,
    State,
    Study,
    StudyList,
    Told,
    TrialPage,
    Verdict,
)
from asktell_server.spec.requests import (
    Ask,
    Correct,
    Create,
    DecimalMark,
    Heartbeat,
    Import,
    ImportOptions,
    Predict,
    Report,
    Scope,
    StudyQuery,
    Tell,
    Update,
)
from asktell_server.spec.roles import Role
from asktell_server.studies import beliefs, catalogue, methods, reporting, sheets, telling
from asktell_server.studies.service import Service

router = APIRouter(route_class=GuardedRoute, responses=documented("4XX", 503))
unguarded = APIRouter(responses=documented("4XX", 503))
ALL_STUDIES = "/"  # the name of none, so only a token without a study covers it
READER, WORKER, ADMIN = needs(Role.reader), needs(Role.worker), needs(Role.admin)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


class ShowQuery(StudyQuery):
    candidates: bool = Field(True, description="Whether to list them.")


class TrialsQuery(StudyQuery):
    after: int = Field(0, ge=0, description="Start after this trial id.")
    limit: int = Field(1000, ge=1, le=limits.PAGE)
    state: State | None = None
    format: Literal["json", "csv"] = Field("json", description="A sheet holds all the trials, not a page.")
    decimal: DecimalMark = Field(".", description="Of a sheet. With commas, semicolons part the cells.")


class CurveQuery(StudyQuery):
    after: float = Field(-1, allow_inf_nan=False, description="Start after this fidelity.")
    limit: int = Field(limits.PAGE, ge=1, le=limits.PAGE)


class BestQuery(StudyQuery):
    scope: Scope = Field("evaluated", description="`domain` may recommend a setting that has not been run.")
    fixed: str = Field("{}", description="A JSON object: a context, or values that the settings must have.")

    @property
    def setting(self) -> Params:
        try:
            return TypeAdapter(Setting).validate_json(self.fixed)
        except ValidationError:
            raise Invalid(
                f"fixed is {show(self.fixed)} but should be a JSON object of values by name"
            ) from None


Served = Annotated[Service, Depends(_service)]
Name = Annotated[str, Path(examples=["coating"])]
TrialId = Annotated[int, Path(ge=1, examples=[1])]
Which = Annotated[StudyQuery, Query()]


@unguarded.get("/health")
async def health() -> dict[str, str]:
    """200 while the server can reach its database."""
    return {"status": "ok"}


@router.get("/metrics", openapi_extra=READER, response_class=PlainTextResponse)
async def metrics(service: Served, request: Request) -> Response:
    """For Prometheus. They are about all studies, and name none."""
    authorize(request, Role.reader, ALL_STUDIES)
    return Response(metrics_text(await service.run(catalogue.count_trials)), media_type=CONTENT_TYPE_LATEST)


@router.get("/methods", openapi_extra=READER)
async def list_methods() -> Methods:
    """The parts of a study's `method`, their options, and which of them combine."""
    return methods.list_methods()


@router.post(
    "/studies",
    status_code=201,
    responses={200: {"model": Study, "description": "It exists already."}},
    openapi_extra=WORKER,
)
async def create_study(
    service: Served, body: Annotated[Create, examples.CREATE], request: Request, response: Response
) -> Study:
    """Create a study. The same definition again gives 200, so every worker can run the same script."""
    authorize(request, Role.worker, body.name)
    study, created = await service.create(body)
    response.status_code = 201 if created else 200
    return study


@router.get("/studies", openapi_extra=READER)
async def list_studies(service: Served, request: Request) -> StudyList:
    return await service.run(catalogue.list_studies, request.state.grant)


@router.get("/studies/{name}", openapi_extra=READER)
async def show_study(service: Served, name: Name, query: Annotated[ShowQuery, Query()]) -> Study:
    """The definition, the resolved method, and how many trials are in each state."""
    return await service.run(catalogue.show_study, name, query.uid, query.candidates, on=name)


@router.post("/studies/{name}/update", openapi_extra=ADMIN)
async def update_study(service: Served, name: Name, body: Annotated[Update, examples.UPDATE]) -> Study:
    """Replace some fields of the definition. Every result is kept, and pending trials can still be told."""
    return await service.update(name, body)


@router.delete("/studies/{name}", status_code=204, openapi_extra=ADMIN)
async def delete_study(service: Served, name: Name, query: Which) -> None:
    """Delete a study with all its trials."""
    await service.run(catalogue.delete_study, name, query.uid, on=name)


@router.post("/studies/{name}/ask", openapi_extra=WORKER)
async def ask(service: Served, name: Name, body: Annotated[Ask, examples.ASK] = Ask()) -> Asked:  # noqa: B008
    """Get the next settings to run. Promotions and replicates aside, none is pending or has been run."""
    return await service.ask(name, body)


@router.post("/studies/{name}/tell", openapi_extra=WORKER)
async def tell(service: Served, name: Name, body: Annotated[Tell, examples.TELL]) -> Told:
    """Store results. The reply comes once they are on disk."""
    return await service.tell(name, body)


@router.get(
    "/studies/{name}/trials",
    openapi_extra=READER,
    response_model=TrialPage,
    responses={200: {"content": {"text/csv": {}}}},
)
async def list_trials(
    service: Served, name: Name, query: Annotated[TrialsQuery, Query()]
) -> TrialPage | Response:
    """A page of trials, or all as a sheet. That of the pending ones is a worksheet to fill in and import."""
    if query.format == "csv":
        sheet = await service.with_model(sheets.export, name, query.uid, query.state, query.decimal)
        saved_as = f"attachment; filename*=UTF-8''{quote(name, safe='')}.csv"
        return Response(sheet, media_type="text/csv", headers={"Content-Disposition": saved_as})
    return await service.run(
        catalogue.list_trials, name, query.uid, query.after, query.limit, query.state, on=name
    )


@router.post("/studies/{name}/import", openapi_extra=ADMIN | examples.IMPORT)
async def import_sheet(
    service: Served, name: Name, options: Annotated[ImportOptions, Query()], request: Request
) -> Imported:
    """Store the results in a CSV or xlsx file, all or none. The same rows again change nothing."""
    content = await file_of(request)
    fields = with_key(request, options.model_dump()) | {"digest": sha256(content).hexdigest()}
    return await service.import_sheet(name, validated(Import, fields), content)


@router.post("/studies/{name}/trials/{trial}/heartbeat", openapi_extra=WORKER)
async def heartbeat(service: Served, name: Name, trial: TrialId, body: Heartbeat = Heartbeat()) -> Told:  # noqa: B008
    """Renew a pending trial's lease. Any other trial gives 409."""
    return await service.heartbeat(name, trial, body)


@router.post("/studies/{name}/trials/{trial}/report", openapi_extra=WORKER)
async def report(
    service: Served, name: Name, trial: TrialId, body: Annotated[Report, examples.REPORT]
) -> Verdict:
    """Store a point of a running trial's curve, renew its lease, and learn whether to stop."""
    return await service.report(name, trial, body)


@router.get("/studies/{name}/trials/{trial}/reports", openapi_extra=READER)
async def read_curve(
    service: Served, name: Name, trial: TrialId, query: Annotated[CurveQuery, Query()]
) -> Curve:
    """A trial's reports, by fidelity."""
    return await service.run(reporting.read_curve, name, query.uid, trial, query.after, query.limit, on=name)


@router.post("/studies/{name}/trials/{trial}/correct", openapi_extra=ADMIN)
async def correct(
    service: Served, name: Name, trial: TrialId, body: Annotated[Correct, examples.CORRECT]
) -> Told:
    """Change a finished trial. What it said before stays in its `history`."""
    return await service.run(telling.correct, name, trial, body, on=name)


@router.get("/studies/{name}/best", openapi_extra=READER)
async def best(service: Served, name: Name, query: Annotated[BestQuery, Query()]) -> Best:
    """The best result measured, and the setting that the model rates best."""
    return await service.with_model(beliefs.best, name, query.uid, query.scope, query.setting)


@router.post("/studies/{name}/predict", openapi_extra=READER)
async def predict(service: Served, name: Name, body: Annotated[Predict, examples.PREDICT]) -> Predictions:
    """What the model expects at some settings."""
    return await service.with_model(beliefs.predict, name, body)
