"""Starts a server."""

import os
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from asktell_server.api.access import is_loopback
from asktell_server.api.monitoring import SHARED_FOLDER
from asktell_server.app import create_app
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable
from asktell_server.studies import tokens
from asktell_server.studies.engines import after_the_parent, collect_less_often

KEEP_ALIVE_SECONDS = 75  # well past httpx's 5, or both ends close an idle connection at once and race
SHUTDOWN_SECONDS = 20  # for the requests in progress


def serve(host: str, port: int, database_url: str, workers: int, log_level: str) -> None:
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        public = not is_loopback(address)
        with Database(database_url) as database:
            if database.file and workers > 1:
                raise Unavailable("SQLite takes one writer; leave out --workers, or use PostgreSQL")
            database.migrate()
            print(f"Database: {database.backend.location}")
            print(f"Access:   {_access(database, public)}")
        print(f"Address:  http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
        config = uvicorn.Config(
            partial(_application, database_url, public),
            factory=True,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=_logging(log_level),
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,  # a loaded machine is slow to start one
        )
        if workers > 1:
            with tempfile.TemporaryDirectory() as os.environ[SHARED_FOLDER]:
                Multiprocess(config, [listener]).run()
        else:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _access(database: Database, public: bool) -> str:
    folder = database.file.parent if database.file else Path.cwd()
    if public and (path := tokens.write_first_token(database, folder)):
        return f"needs a token; an admin's is in {path}"
    if tokens.list_tokens(database):
        return "needs a token; 'asktell token list' shows them"
    return "open, to this machine only"


def _application(database_url: str, public: bool) -> FastAPI:
    """Runs in each process that serves."""
    after_the_parent(lambda: signal.raise_signal(signal.SIGTERM))
    sys.setswitchinterval(0.001)  # small requests wait less for the thread of a large one
    collect_less_often()
    return create_app(database_url, public)


def _logging(level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"asktell": {"level": level.upper()}},
    }
