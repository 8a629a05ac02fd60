"""The routes of the data behind the dashboard's figures."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from asktell_server.api.access import GuardedRoute
from asktell_server.api.bodies import JSON
from asktell_server.api.problems import documented
from asktell_server.api.routes import READER, Name, Served, Which
from asktell_server.spec.insights import (
    Contour,
    ContourQuery,
    Diagnostics,
    LearningCurves,
    Progress,
    Slices,
    SlicesQuery,
    ViewQuery,
)
from asktell_server.studies import insights
from asktell_server.studies.service import Service

router = APIRouter(prefix="/studies/{name}", route_class=GuardedRoute, responses=documented("4XX", 503))


async def _reply(service: Service, use_case: Callable[..., BaseModel], name: str, query: Any) -> Response:
    return Response(await service.look(insights.as_json, name, use_case, query), media_type=JSON)


@router.get("/progress", openapi_extra=READER, response_model=Progress)
async def progress(service: Served, name: Name, query: Which) -> Response:
    """The results in the order in which they came, the best so far, and the Pareto set."""
    return await _reply(service, insights.progress, name, query)


@router.get("/curves", openapi_extra=READER, response_model=LearningCurves)
async def learning_curves(service: Served, name: Name, query: Which) -> Response:
    """The learning curves of the best and the latest runs."""
    return await _reply(service, insights.learning_curves, name, query)


@router.get("/slices", openapi_extra=READER, response_model=Slices)
async def slices(service: Served, name: Name, query: Annotated[SlicesQuery, Query()]) -> Response:
    """The model and the acquisition along each parameter, through the best setting."""
    return await _reply(service, insights.slices, name, query)


@router.get("/contour", openapi_extra=READER, response_model=Contour)
async def contour(service: Served, name: Name, query: Annotated[ContourQuery, Query()]) -> Response:
    """The model over two parameters, through the best setting."""
    return await _reply(service, insights.contour, name, query)


@router.get("/diagnostics", openapi_extra=READER, response_model=Diagnostics)
async def diagnostics(service: Served, name: Name, query: Annotated[ViewQuery, Query()]) -> Response:
    """Leave-one-out checks, suspected outliers, which parameters matter, and how much is left to gain."""
    return await _reply(service, insights.diagnostics, name, query)
