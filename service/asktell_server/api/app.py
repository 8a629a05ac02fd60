"""Puts the web application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from asktell_server.api import problems
from asktell_server.api.access import Access
from asktell_server.api.routes import router
from asktell_server.storage.database import Database
from asktell_server.studies.service import Service

DESCRIPTION = """Bayesian optimization as a service: ask for the next experiment, tell its result.

Any POST may carry an `Idempotency-Key` header or a `request_id` field, and is then safe to repeat."""


def create_app(database: Database, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.service = Service(database)
        yield
        database.close()

    app = FastAPI(
        title="asktell",
        version=version("asktell"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,  # many clients follow a redirected POST with a GET, or not at all
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(router)
    app.add_middleware(Access, token=token)
    problems.install(app)
    return app
