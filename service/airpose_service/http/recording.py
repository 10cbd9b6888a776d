"""ASGI middleware that gives each request an id, counts it and logs it."""

import logging
import re
import time
import uuid

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airpose_service.telemetry.logs import request_id
from airpose_service.telemetry.metrics import Metrics

_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_ROUTINE = ("/health/live", "/health/ready", "/metrics", "/v1/status", "/v2/health/live", "/v2/health/ready")
_OPEN_ENDED = ("/v1/events", "/v1/notices", "/v1/streams/{name}")
_log = logging.getLogger("airpose.access")


class RecordRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        given = dict(scope["headers"]).get(_HEADER, b"")
        own_id = given if _USABLE_ID.fullmatch(given) else uuid.uuid4().hex.encode()
        request_id.set(own_id.decode())
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            if "status" in message or message["type"] == "websocket.accept":
                status = message.get("status", 101)
                message["headers"] = [*message.get("headers", ()), (_HEADER, own_id)]
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            # The route's pattern, never the path or the query, which are a client's text.
            route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - started
            self._metrics.requests.labels(route, status).inc()
            if route not in _OPEN_ENDED:
                self._metrics.request_seconds.labels(route).observe(seconds)
            if route not in _ROUTINE or status != 200:
                client = (scope.get("client") or [None])[0]
                fields = {"route": route, "status": status, "ms": round(1000 * seconds, 1), "client": client}
                _log.info("request", extra={"fields": fields})
