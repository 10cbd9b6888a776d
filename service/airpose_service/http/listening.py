"""Runs the app on uvicorn."""

import socket
from functools import partial
from typing import Any

import uvicorn

from airpose_service.http.app import create_app
from airpose_service.http.protocols import HttpProtocol, WebSocketProtocol
from airpose_service.http.schemas import MAX_FRAME_BYTES
from airpose_service.inference.admission import Admission
from airpose_service.inference.runner import Runner
from airpose_service.live.camera_file import Camera
from airpose_service.live.events import Events
from airpose_service.live.notices import Notices
from airpose_service.settings import Settings
from airpose_service.telemetry.metrics import Metrics

_GRACE_S = 15  # beyond the deadline, for uploads that are under way


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, events: Events, notices: Notices) -> None:
        super().__init__(config)
        self._events, self._notices = events, notices

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._events.close()  # or it would wait for the listeners, which never finish
        self._notices.close()
        await super().shutdown(sockets)


def listen(runner: Runner, settings: Settings, cameras: dict[str, Camera], metrics: Metrics) -> None:
    events, notices, admission = Events(metrics), Notices(metrics), Admission(settings.max_requests)
    websockets: Any = partial(WebSocketProtocol, admission)
    config = uvicorn.Config(
        create_app(runner, settings, cameras, metrics, events, notices, admission),
        settings.host,
        settings.port,
        http=HttpProtocol,
        ws=websockets,
        log_config=None,
        access_log=False,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # images do not shrink, and trying costs as much as decoding them
        timeout_graceful_shutdown=int(settings.deadline) + _GRACE_S,
    )
    _Server(config, events, notices).run()
