"""The routes. Each names a use case and nothing more."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import Field

from asktell_server.api import examples
from asktell_server.api.bodies import JsonRoute
from asktell_server.api.problems import documented
from asktell_server.spec import limits
from asktell_server.spec.fields import Declared
from asktell_server.spec.replies import Asked, Best, Predictions, State, Study, StudyList, Told, TrialPage
from asktell_server.spec.requests import Ask, Correct, Create, Predict, Tell
from asktell_server.studies import beliefs, catalogue, telling
from asktell_server.studies.service import Service

router = APIRouter(route_class=JsonRoute, responses=documented("4XX", 503))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


class StudyQuery(Declared):
    uid: str | None = Field(None, description="The study's uid. A mismatch gives 409.")


class TrialsQuery(StudyQuery):
    after: int = Field(0, ge=0, description="Start after this trial id.")
    limit: int = Field(1000, ge=1, le=limits.PAGE)
    state: State | None = None


Served = Annotated[Service, Depends(_service)]
Name = Annotated[str, Path(examples=["coating"])]
Which = Annotated[StudyQuery, Query()]


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.post(
    "/studies", status_code=201, responses={200: {"model": Study, "description": "It exists already."}}
)
def create_study(service: Served, body: Annotated[Create, examples.CREATE], response: Response) -> Study:
    """Create a study. The same definition again gives 200, so every worker can run the same script."""
    study, created = catalogue.create_study(service.database, body)
    response.status_code = 201 if created else 200
    return study


@router.get("/studies")
def list_studies(service: Served) -> StudyList:
    return catalogue.list_studies(service.database)


@router.get("/studies/{name}")
def show_study(service: Served, name: Name, query: Which) -> Study:
    """The definition, the resolved method, and how many trials are in each state."""
    return catalogue.show_study(service.database, name, query.uid)


@router.delete("/studies/{name}", status_code=204)
def delete_study(service: Served, name: Name, query: Which) -> None:
    """Delete a study with all its trials."""
    catalogue.delete_study(service.database, name, query.uid)


@router.post("/studies/{name}/ask")
async def ask(service: Served, name: Name, body: Annotated[Ask, examples.ASK] = Ask()) -> Asked:  # noqa: B008
    """Get the next settings to run. None of them is pending, completed or failed already."""
    return await service.asking.ask(name, body)


@router.post("/studies/{name}/tell")
def tell(service: Served, name: Name, body: Annotated[Tell, examples.TELL]) -> Told:
    """Store results. The reply comes once they are on disk."""
    return telling.tell(service.database, name, body)


@router.get("/studies/{name}/trials")
def list_trials(service: Served, name: Name, query: Annotated[TrialsQuery, Query()]) -> TrialPage:
    return catalogue.list_trials(service.database, name, query.uid, query.after, query.limit, query.state)


@router.post("/studies/{name}/trials/{trial}/correct")
def correct(
    service: Served,
    name: Name,
    trial: Annotated[int, Path(ge=1, examples=[1])],
    body: Annotated[Correct, examples.CORRECT],
) -> Told:
    """Change a finished trial. What it said before stays in its `history`."""
    return telling.correct(service.database, name, trial, body)


@router.get("/studies/{name}/best")
async def best(service: Served, name: Name, query: Which) -> Best:
    """The best result measured, and the evaluated setting that the model rates best."""
    return await service.with_model(beliefs.best, name, query.uid)


@router.post("/studies/{name}/predict")
async def predict(service: Served, name: Name, body: Annotated[Predict, examples.PREDICT]) -> Predictions:
    """What the model expects at some settings."""
    return await service.with_model(beliefs.predict, name, body)
