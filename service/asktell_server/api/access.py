"""Who may call: programs on this machine if the server is open, and otherwise whoever has its token."""

import base64
import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from asktell_server.api.problems import problem
from asktell_server.spec.errors import show

FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and not (self._token and scope["path"] == "/health")
        refusal = self._refusal(Headers(scope=scope)) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return problem(403, f"Origin {show(origin)} is another site; call from a program instead")
        if self._token:
            if secrets.compare_digest(_credential(headers), self._token.encode()):
                return None
            detail = "the token is missing or wrong; send 'Authorization: Bearer TOKEN', or set ASKTELL_TOKEN"
            return problem(401, detail, {"WWW-Authenticate": 'Basic realm="asktell"'})
        remedy = "an open server answers only its own machine, so use 127.0.0.1 or serve with --host"
        if not is_loopback(_hostname(host)):
            return problem(403, f"Host {show(host)} is foreign; {remedy}")
        if any(name in headers for name in FORWARDING_HEADERS):
            return problem(403, f"the request came through a proxy; {remedy}")
        return None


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
