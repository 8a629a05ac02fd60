"""Reads request bodies: JSON or a file, within the size limit, with the Idempotency-Key header folded in.

They are validated here rather than by FastAPI, so that a large one can leave the event loop.
"""

from collections.abc import Callable, Coroutine
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from asktell_server.spec import limits
from asktell_server.spec.errors import show

JSON = "application/json"
LARGE_BYTES = 2**15


_large_bodies = CapacityLimiter(2)  # each can take hundreds of megabytes once parsed


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        model: Any = self.body_field and self.body_field.field_info.annotation

        async def read_then_handle(request: Request) -> Response:
            if not model:
                return await handle(request)
            body = await _bytes(request)
            if len(body) < LARGE_BYTES:
                return await handle(_ReadRequest(request, _validated(model, request, body)))
            parsed = await to_thread.run_sync(_validated, model, request, body, limiter=_large_bodies)
            return await handle(_ReadRequest(request, parsed))

        return read_then_handle


class _ReadRequest(Request):
    """Hands FastAPI a body that is already validated."""

    def __init__(self, request: Request, fields: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", JSON.encode())]
        super().__init__(request.scope, request.receive)
        self._fields = fields

    async def body(self) -> bytes:
        return b"read"

    async def json(self) -> Any:
        return self._fields


def _validated(model: type[BaseModel], request: Request, body: bytearray) -> BaseModel:
    return validated(model, with_key(request, _fields(request, body)))


def validated[Model: BaseModel](model: type[Model], fields: Any) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestValidationError([first | {"loc": ("body", *first["loc"])}], body=fields) from None


def _fields(request: Request, body: bytearray) -> Any:
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    if body and media_type != JSON and not media_type.endswith("+json"):
        raise HTTPException(
            415, f"the body is sent as {show(media_type)}; add the header 'Content-Type: {JSON}'"
        )
    if body.count(b"{") + body.count(b"[") > limits.BODY_BRACKETS:
        raise HTTPException(
            413, f"the body has over {limits.BODY_BRACKETS:,} objects and lists; send it in parts"
        )
    try:
        # NaN gets through, for the field that holds it to explain.
        fields = from_json(body.decode("utf-8-sig").strip() or "{}", allow_inf_nan=True)
    except ValueError as error:
        raise HTTPException(422, f"the body is not valid JSON in UTF-8: {error}") from None
    if fields in ([], None):  # how R, MATLAB and PHP write an empty object
        return {}
    return fields


def with_key(request: Request, fields: Any) -> Any:
    key = request.headers.get("idempotency-key")
    if key is None or not isinstance(fields, dict):
        return fields
    if fields.get("request_id") is not None and str(fields["request_id"]) != key:
        raise HTTPException(
            422, f"request_id differs from Idempotency-Key {show(key)}; send only one of them"
        )
    return fields | {"request_id": key}


async def file_of(request: Request) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(415, "the body is a form; send the file itself, as curl --data-binary @FILE does")
    return bytes(await _bytes(request))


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
