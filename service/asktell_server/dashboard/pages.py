"""The dashboard's routes. A page is a frame that needs no model, and its panels follow."""

import mimetypes
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from asktell_server.api.access import GuardedRoute, authorize
from asktell_server.api.bodies import validated
from asktell_server.api.routes import READER, WORKER, Name, Served, TrialId
from asktell_server.dashboard import panels
from asktell_server.dashboard.rendering import render
from asktell_server.spec.errors import NotFound, show
from asktell_server.spec.roles import Role
from asktell_server.studies import catalogue

CARDS = 48  # on a page
HEADERS = {
    # Plotly and Swagger UI set styles inline, and Plotly saves a figure through a blob.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}

router = APIRouter(route_class=GuardedRoute, include_in_schema=False)


class Assets(StaticFiles):
    def __init__(self) -> None:
        mimetypes.add_type("text/javascript", ".js")  # the registry of Windows may say otherwise
        folders = [(__package__, "static"), ("plotly", "package_data"), ("fastapi_offline", "static")]
        super().__init__(packages=[*folders])

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def _page(request: Request, template: str, status: int = HTTPStatus.OK, **context: Any) -> Response:
    return HTMLResponse(render(template, grant=request.state.grant, **context), status, HEADERS)


async def _study_page(
    service: Served, request: Request, name: str, template: str, **context: Any
) -> Response:
    try:
        study = await service.run(catalogue.show_study, name, None, False, on=name)
    except NotFound:
        return _page(request, "missing", HTTPStatus.NOT_FOUND, name=name)
    return _page(request, template, study=study, chosen=request.query_params, **context)


@router.get("/", openapi_extra=READER)
async def studies_page(
    service: Served, request: Request, find: str = "", page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    """The newest first."""
    studies = (await service.run(catalogue.list_studies, request.state.grant)).studies
    found = [study for study in studies if find.casefold() in study.name.casefold()]
    found.sort(key=lambda study: study.created_at, reverse=True)
    shown, pages = found[(page - 1) * CARDS : page * CARDS], -(-len(found) // CARDS)
    return _page(request, "studies", studies=shown, count=len(studies), find=find, page=page, pages=pages)


@router.get("/new", openapi_extra=WORKER)
async def new_study_page(request: Request) -> Response:
    return _page(request, "new")


@router.get("/docs", openapi_extra=READER)
async def docs_page(request: Request) -> Response:
    return _page(request, "docs")


@router.get("/dashboard", openapi_extra=READER)
async def stamps(service: Served, request: Request, study: str | None = None) -> dict[str, str]:
    """What open pages poll."""
    authorize(request, Role.reader, study)
    found = await service.run(catalogue.stamps, study)
    return {name: stamp for name, stamp in found.items() if request.state.grant.covers(name)}


@router.get("/dashboard/{name}", openapi_extra=READER)
async def overview_page(service: Served, request: Request, name: Name) -> Response:
    return await _study_page(service, request, name, "overview")


@router.get("/dashboard/{name}/{tab}", openapi_extra=READER)
async def tab_page(
    service: Served,
    request: Request,
    name: Name,
    tab: Literal["experiments", "model", "trials", "parameters"],
) -> Response:
    return await _study_page(service, request, name, tab)


@router.get("/dashboard/{name}/trials/{trial}", openapi_extra=READER)
async def trial_page(service: Served, request: Request, name: Name, trial: TrialId) -> Response:
    return await _study_page(service, request, name, "trial", trial=trial)


@router.get("/dashboard/{name}/panels/{panel}", openapi_extra=READER)
async def panel(service: Served, request: Request, name: Name, panel: str) -> Response:
    if panel not in panels.PANELS:
        raise NotFound(f"there is no panel {show(panel)}; load the page again")
    model = panels.PANELS[panel].query
    fields = {
        key: value for key, value in request.query_params.items() if value and key in model.model_fields
    }
    html = await service.look(panels.drawn, name, panel, validated(model, fields), request.state.grant)
    return HTMLResponse(html, headers=HEADERS)
