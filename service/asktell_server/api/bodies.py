"""Reads request bodies: JSON only, within the size limit, with the Idempotency-Key header folded in."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from asktell_server.spec import limits
from asktell_server.spec.errors import show

JSON = "application/json"


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def read_then_handle(request: Request) -> Response:
            return await handle(_ReadRequest(request, await _fields(request)) if self.body_field else request)

        return read_then_handle


class _ReadRequest(Request):
    """Hands FastAPI a body that is already parsed."""

    def __init__(self, request: Request, fields: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", JSON.encode())]
        super().__init__(request.scope, request.receive)
        self._fields = fields

    async def body(self) -> bytes:
        return b"read"

    async def json(self) -> Any:
        return self._fields


async def _fields(request: Request) -> Any:
    body = await _bytes(request)
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    if body and media_type != JSON and not media_type.endswith("+json"):
        raise HTTPException(
            415, f"the body is sent as {show(media_type)}; add the header 'Content-Type: {JSON}'"
        )
    try:
        # NaN gets through, for the field that holds it to explain.
        fields = from_json(body.decode("utf-8-sig").strip() or "{}", allow_inf_nan=True)
    except ValueError as error:
        raise HTTPException(422, f"the body is not valid JSON in UTF-8: {error}") from None
    if fields == []:  # how R, MATLAB and PHP write an empty object
        fields = {}
    key = request.headers.get("idempotency-key")
    if key is None or not isinstance(fields, dict):
        return fields
    if fields.get("request_id") is not None and str(fields["request_id"]) != key:
        raise HTTPException(
            422, f"request_id differs from Idempotency-Key {show(key)}; send only one of them"
        )
    return fields | {"request_id": key}


async def _bytes(request: Request) -> bytearray:
    too_large = HTTPException(413, f"the body is over {limits.BODY_BYTES // 2**20} MB; send it in parts")
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.BODY_BYTES:
            raise too_large
    return body
