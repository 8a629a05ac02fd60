"""Puts the web application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from asktell_server.api import insights, problems
from asktell_server.api.access import Access
from asktell_server.api.monitoring import Monitoring
from asktell_server.api.routes import router, unguarded
from asktell_server.dashboard import pages
from asktell_server.storage.database import Database
from asktell_server.studies.engines import Engines
from asktell_server.studies.leases import Watch
from asktell_server.studies.service import Service
from asktell_server.studies.tokens import Keyring

DESCRIPTION = """Bayesian optimization as a service: ask for the next experiment, tell its result.

Any POST may carry an `Idempotency-Key` header or a `request_id` field, and is then safe to repeat."""


def create_app(database_url: str, public: bool) -> FastAPI:
    """A server that other machines can reach is never open, whatever its database says."""
    database = Database(database_url)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            database,
            Engines(database_url) as engines,
            Engines(database_url, background=True) as onlookers,
            Watch(database),
        ):
            app.state.service = Service(database, engines, onlookers)
            yield

    app = FastAPI(
        title="asktell",
        version=version("asktell"),
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        redirect_slashes=False,  # many clients follow a redirected POST with a GET, or not at all
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(router)
    app.include_router(insights.router)
    app.include_router(unguarded)
    app.include_router(pages.router)
    app.mount("/static", pages.Assets())
    app.add_middleware(Access, keyring=Keyring(database, public))
    app.add_middleware(Monitoring)
    problems.install(app)
    return app
