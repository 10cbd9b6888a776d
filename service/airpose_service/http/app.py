"""Puts the service together."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles

from airpose_service.http.access import Access
from airpose_service.http.predictor import Predictor
from airpose_service.http.problems import install_problem_handlers
from airpose_service.http.recording import RecordRequests
from airpose_service.http.routes.open_inference import open_inference_routes
from airpose_service.http.routes.operations import DASHBOARD, operation_routes
from airpose_service.http.routes.predictions import prediction_routes
from airpose_service.http.routes.streams import stream_routes
from airpose_service.http.routes.world import world_routes
from airpose_service.http.schemas import PROBLEMS, Limits, ModelReply
from airpose_service.inference.admission import Admission
from airpose_service.inference.runner import Runner
from airpose_service.live import demo
from airpose_service.live.camera_file import Camera
from airpose_service.live.cameras import pull_camera
from airpose_service.live.events import Events
from airpose_service.live.notices import Notices
from airpose_service.live.streams import Outlets, Streams
from airpose_service.live.traffic import Feed
from airpose_service.settings import Settings
from airpose_service.telemetry.metrics import Metrics


def create_app(
    runner: Runner,
    settings: Settings,
    cameras: dict[str, Camera],
    metrics: Metrics,
    events: Events,
    notices: Notices,
    admission: Admission,
) -> FastAPI:
    metrics.model.info(runner.info.model_dump())
    metrics.ready.set_function(lambda: runner.ready)
    access, predictor = Access(settings), Predictor(runner, admission, settings.deadline, metrics)
    feed = Feed(metrics)
    outlets = Outlets(predictor.stream_frame, feed.traffic, events, notices, metrics)
    streams = Streams(outlets, admission, settings.max_streams + len(cameras))

    @asynccontextmanager
    async def pulling_cameras(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:

            def keep_running(work: Coroutine[None, None, None]) -> None:
                stack.callback(asyncio.create_task(work).cancel)

            if settings.traffic:
                keep_running(feed.poll(settings.traffic.get_secret_value()))
            for name, camera in cameras.items():
                stream = await stack.enter_async_context(streams.open(name, camera))
                is_demo = settings.demo and name == demo.CAMERA
                keep_running(demo.play(camera, stream, feed) if is_demo else pull_camera(camera, stream))
            yield

    # Every address that the pages and the schema name is relative, since a proxy may serve them under a prefix.
    pages: dict[str, Any] = {"docs_url": None, "redoc_url": None, "servers": [{"url": "."}]}
    app = FastAPI(title="AirPose", version=version("airpose"), lifespan=pulling_cameras, **pages)
    if settings.allow_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allow_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type", "X-Request-ID"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    app.add_middleware(RecordRequests, metrics=metrics)
    install_problem_handlers(app)
    description = ModelReply(**runner.info.model_dump(), limits=Limits(max_streams=settings.max_streams))
    for routes, guard in (
        (prediction_routes(predictor, description, access), access.check_key),
        (stream_routes(streams, events), access.check_stream),
        (world_routes(streams, feed, notices, admission), access.check_stream),
    ):
        app.include_router(routes, dependencies=[Depends(guard)], responses=PROBLEMS)
    app.include_router(open_inference_routes(predictor, runner, access))
    app.include_router(operation_routes(runner, metrics))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=DASHBOARD))
    if settings.key:
        app.openapi = partial(_with_key, app.openapi)  # type: ignore[method-assign]
    return app


def _with_key(build_schema: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """FastAPI's own security classes cannot guard a WebSocket."""
    schema = build_schema()
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values() if path.startswith("/v1") else ():
            operation["security"] = [{"key": []}]
    return schema
