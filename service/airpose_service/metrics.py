"""The Prometheus metrics. No label takes a value that a client chose."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airpose.results import ModelInfo

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics:
    def __init__(self, model: ModelInfo) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="airpose", registry=registry)
        Info("airpose_model", "The model and its backend", registry=registry).info(model.model_dump())
        self.requests = Counter("airpose_requests", "HTTP requests", ["route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "airpose_request_seconds",
            "Time from a request to its answer",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.stage_seconds = Histogram(
            "airpose_stage_seconds",
            "Time to decode a frame, for a frame to wait in the queue, and to infer a batch",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.batch_size = Histogram(
            "airpose_batch_size", "Frames in each batch", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self.queue_depth = Gauge("airpose_queue_depth", "Decoded frames waiting for a batch", registry=registry)
        self.aircraft = Counter("airpose_aircraft", "Aircraft found", registry=registry)


class CountRequests:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.request_seconds.labels(route).observe(time.perf_counter() - started)
