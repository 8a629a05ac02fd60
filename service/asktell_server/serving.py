"""Starts a server."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from asktell_server.api.access import is_loopback
from asktell_server.api.app import create_app
from asktell_server.storage.database import Database
from asktell_server.storage.errors import Unavailable

KEEP_ALIVE_SECONDS = 75  # well past httpx's 5, or both ends close an idle connection at once and race


def serve(host: str, port: int, database_url: str) -> None:
    try:
        listener = _listen(host, port)
        database = Database(database_url)
        address, port = listener.getsockname()[:2]
        token_file = None if is_loopback(address) else database.path.with_name("asktell.token")
        token = _token(token_file) if token_file else None
    except (OSError, Unavailable) as error:
        raise SystemExit(f"asktell cannot start: {error}") from None
    print(f"Database: {database.path}")
    print(f"Access:   needs the token in {token_file}" if token else "Access:   open, to this machine only")
    print(f"Address:  http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
    config = uvicorn.Config(
        create_app(database, token),
        workers=1,
        log_level="warning",
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    # The matrices are small: more BLAS threads only slow them and fight with other requests.
    with threadpool_limits(1), suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _token(path: Path) -> str:
    """The token in the file, which is made on first use and only its owner can read."""
    with open(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        if not (token := file.read().strip()):
            print(token := secrets.token_urlsafe(32), file=file)
    return token
