"""A log line and Prometheus metrics for each request."""

import logging
import os
import time

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asktell_server.spec.replies import State

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where the processes of one server add up their metrics

logger = logging.getLogger("asktell.requests")

_requests = Counter("asktell_requests", "Requests answered", ["route", "status"])
_seconds = Histogram("asktell_request_seconds", "The time that requests took", ["route"])
_trials = Gauge("asktell_trials", "Trials in the database", ["state"], multiprocess_mode="mostrecent")


class Monitoring:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                _record(scope, status, time.perf_counter() - began)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Callers choose paths, so a label is a route's name. A query may hold a token, so is never logged."""
    route = getattr(scope.get("route"), "name", "none")
    _requests.labels(route, status).inc()
    _seconds.labels(route).observe(seconds)
    routine = route in ("health", "heartbeat", "metrics", "stamps", "panel") and status == 200
    level = logging.WARNING if status >= 500 else logging.DEBUG if routine else logging.INFO
    caller, path = (scope["client"] or "-")[0], scope["raw_path"].decode("latin-1")
    logger.log(level, "%s %s %s %d %.0f ms", caller, scope["method"], path, status, 1e3 * seconds)


def metrics_text(trials: dict[State, int]) -> bytes:
    for state, count in trials.items():
        _trials.labels(state).set(count)
    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry)
