"""Who may call: programs on this machine if the server is open, and otherwise whoever has a token."""

import base64
import ipaddress
import logging
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from asktell_server.api.bodies import JsonRoute
from asktell_server.api.problems import problem
from asktell_server.spec.errors import show
from asktell_server.spec.fields import composed
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.errors import Unavailable
from asktell_server.studies.tokens import Keyring

FORWARDING_HEADERS = (
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
)
ROLE_KEY = "x-role"  # in a route's OpenAPI description

logger = logging.getLogger("asktell")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Finds the caller's grant, before any route is looked up or any body read."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return problem(403, f"Origin {show(origin)} is another site; call from a program instead")
        try:
            grant = scope["state"]["grant"] = await self._keyring.grant(_credential(headers))
        except Unavailable as error:  # the caller is a stranger so far, and is not told where the database is
            logger.warning("%s", error)
            return problem(503, "the database is away; try again")
        if self._keyring.open:
            remedy = "an open server answers only its own machine, so use 127.0.0.1 or create a token"
            if not is_loopback(_hostname(host)):
                return problem(403, f"Host {show(host)} is foreign; {remedy}")
            # A bare proxy_pass in nginx sends no such header, and shows only by its HTTP/1.0.
            if scope["http_version"] == "1.0" or any(name in headers for name in FORWARDING_HEADERS):
                return problem(403, f"the request looks forwarded by a proxy; {remedy}")
        elif grant is None and scope["path"] != "/health":
            remedy = (
                "send 'Authorization: Bearer TOKEN', set ASKTELL_TOKEN, or give a browser it as the password"
            )
            detail = f"the token is missing, wrong or revoked; {remedy}"
            return problem(401, detail, {"WWW-Authenticate": 'Basic realm="asktell"'})
        return None


class GuardedRoute(JsonRoute):
    """Checks the caller's role and scope."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, role = super().get_route_handler(), (self.openapi_extra or {}).get(ROLE_KEY, Role.admin)

        async def authorize_then_handle(request: Request) -> Response:
            if "name" in request.path_params:
                request.path_params["name"] = composed(request.path_params["name"])
            authorize(request, role, request.path_params.get("name"))
            return await handle(request)

        return authorize_then_handle


def needs(role: Role) -> dict[str, Any]:
    """A route's `openapi_extra`. One without it needs an admin."""
    return {ROLE_KEY: role}


def authorize(request: Request, role: Role, study: str | None) -> None:
    grant: Grant = request.state.grant
    if not grant.has(role):
        raise HTTPException(403, f"the token has the role {grant.role}, and this needs {role}; use another")
    if study is not None and not grant.covers(study):
        raise HTTPException(403, f"the token is for the study {show(grant.study)} alone; use another")


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _credential(headers: Headers) -> bytes:
    """A bearer token, or the password of HTTP Basic."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
