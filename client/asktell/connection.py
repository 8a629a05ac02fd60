"""Talks HTTP to one server, and rides out its absences."""

import copy
import json
import logging
import os
import random
import re
import ssl
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, Self, SupportsFloat

import httpx

from asktell import errors

logger = logging.getLogger("asktell")

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 10.0
FIRST_CONTACT_SECONDS = 10.0  # a server that has never answered is more likely misnamed than restarting
LONGEST_PAUSE = 5.0
TRY_AGAIN = (408, 429, 502, 503, 504)
REFUSALS: dict[int, type[errors.Refused]] = {
    401: errors.Denied,
    403: errors.Denied,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.Invalid,
    422: errors.Invalid,
}


class Connection:
    """Safe to share between threads, to pickle and to inherit through a fork.

    Without a `url` or a `token` it takes the environment's. An empty `token` means none.
    """

    def __init__(
        self,
        url: str | None,
        token: str | None,
        timeout: float,
        retry_for: float,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url = _parsed(url or os.environ.get("ASKTELL_URL") or DEFAULT_URL)
        self.token = (os.environ.get("ASKTELL_TOKEN", "") if token is None else token).strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token holds a character that no token has; copy it again")
        self.timeout, self.connect_timeout, self.transport = timeout, CONNECT_SECONDS, transport
        self.retry_for, self.first_contact, self._has_answered = retry_for, FIRST_CONTACT_SECONDS, False
        self._clients: dict[int, httpx.Client] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_clients": {}}

    def changed(self, **settings: float) -> Self:
        """With another `timeout`, `connect_timeout`, `retry_for` or `first_contact`."""
        other = copy.copy(self)
        vars(other).update(settings)
        return other

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def post(self, path: str, fields: Mapping[str, Any], nulls: bool = False) -> Any:
        """Every attempt has the same request_id, so the server acts once. Only `nulls` sends a None."""
        given = {"request_id": uuid.uuid4().hex, **fields}
        body = {name: value for name, value in given.items() if nulls or value is not None}
        return self.send("POST", path, body=json.dumps(body, default=_plain))

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: str | None = None,
        file: bytes | None = None,
    ) -> Any:
        """The reply's JSON, or the bytes of a sheet."""
        query = {name: value for name, value in (query or {}).items() if value is not None}
        patience = self.retry_for if self._has_answered else min(self.retry_for, self.first_contact)
        timeout = httpx.Timeout(self.timeout, connect=min(self.timeout, self.connect_timeout))
        first_failure = None if self._has_answered else time.monotonic()  # it may never have been there
        pause, warned = 0.05, False
        while True:
            try:
                response = self._client().request(
                    method, path, params=query, content=body or file, timeout=timeout
                )
            except httpx.TransportError as error:
                trouble = f"{type(error).__name__}: {error}"
            else:
                self._has_answered = True
                if response.status_code not in TRY_AGAIN:
                    return self._read(response, body)
                trouble = _detail(response)
            first_failure = first_failure or time.monotonic()
            waited = time.monotonic() - first_failure
            if waited >= patience:
                raise self._unavailable(
                    f"gave no answer for {waited:.0f} s ({trouble}); is it running?", body
                )
            if waited > LONGEST_PAUSE and not warned:
                logger.warning("%s is away (%s); trying for up to %.0f s", self._name, trouble, patience)
                warned = True
            time.sleep(min(pause * random.uniform(0.5, 1), patience - waited))
            pause = min(1.5 * pause, LONGEST_PAUSE)

    @property
    def address(self) -> str:
        """The URL without any password, to show."""
        return str(self.url.copy_with(userinfo=b"")).rstrip("/")

    @property
    def _name(self) -> str:
        return f"The asktell server at {self.address}"

    def _client(self) -> httpx.Client:
        """One for each process, since connections must not cross a fork."""
        if os.getpid() not in self._clients:
            authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            client = httpx.Client(
                base_url=self.address,  # httpx logs each URL whole
                auth=(self.url.username, self.url.password) if self.url.userinfo else None,
                headers={"Content-Type": "application/json", **authorization},
                limits=httpx.Limits(max_connections=None),  # one for each thread that works
                transport=self.transport,
                # Plain HTTP is spared the loading of certificates: this context trusts none.
                verify=self.url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                # Proxy variables would apply to this machine too.
                trust_env=self.url.host not in ("localhost", "127.0.0.1", "::1"),
            )
            self._clients.setdefault(os.getpid(), client)
        return self._clients[os.getpid()]

    def _read(self, response: httpx.Response, body: str | None) -> Any:
        if response.is_client_error:
            raise REFUSALS.get(response.status_code, errors.Refused)(_detail(response))
        if response.status_code == 204:
            return None
        if response.is_success and response.headers.get("content-type", "").startswith("text/csv"):
            return response.content
        if not response.is_success or response.headers.get("content-type") != "application/json":
            raise self._unavailable(f"answered {_detail(response)}", body)
        return response.json()

    def _unavailable(self, what: str, body: str | None) -> errors.Unavailable:
        error = errors.Unavailable(
            f"{self._name} {what}" + (f"\nThe request was: {body[:2000]}" if body else "")
        )
        error.request = body
        return error


def _parsed(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    shown = re.sub(r".*@", "...@", url)  # without any password
    raise ValueError(f"the server's URL is {shown!r}; write it like {DEFAULT_URL}")


def _detail(response: httpx.Response) -> str:
    if response.headers.get("content-type") == "application/problem+json":
        return str(response.json()["detail"])
    return f"{response.status_code} {response.reason_phrase}: {response.text[:200]!r}"


def scalar(value: Any) -> Any:
    """An array or tensor of one element is that number, and a masked one is None."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    return scalar(plain[0]) if isinstance(plain, list) and len(plain) == 1 else plain


def _plain(value: Any) -> Any:
    """What JSON cannot write by itself: numpy and torch values, decimals, ranges."""
    if is_dataclass(value):
        return vars(value)
    if hasattr(value, "columns") and hasattr(value, "to_dict"):  # a data frame
        return value.to_dict("records")
    if hasattr(value, "items"):
        return dict(value.items())
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        return plain
    if isinstance(value, SupportsFloat):
        return float(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{value!r} cannot be sent; use numbers, strings, booleans, lists and dicts")
