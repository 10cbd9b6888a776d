"""The open streams. Each has a tracker, one frame in progress, and at most one that waits."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from airpose import AirPoseError, Options
from airpose.errors import OverloadedError, StreamInUseError
from airpose.imaging.images import jpeg_url, reduced
from airpose.pipeline.job import Guidance
from airpose.results import LiveResult, Notice, Result
from airpose.world.observer import Observer
from airpose.world.traffic import Traffic
from airpose_service.inference.admission import Admission, Holding
from airpose_service.live.camera_file import Camera
from airpose_service.live.events import Events
from airpose_service.live.notices import Notices
from airpose_service.telemetry.metrics import Metrics

_PICTURE_EVERY_S = 0.08
_CLOSING_S = 2  # a client may have closed a stream, and opened it again, before the close has come through

type Predict = Callable[[bytes | np.ndarray, Options, Guidance], Awaitable[Result]]


class Arrival(NamedTuple):
    number: int
    image: bytes | Callable[[], np.ndarray]  # encoded; or what makes its pixels, since most may be dropped
    options: Options
    captured_at: float  # Unix time, by the sender's clock
    arrived_at: float  # by ours

    @property
    def byte_count(self) -> int:
        return len(self.image) if isinstance(self.image, bytes) else 0


def refusal(frame: int | None, error: AirPoseError) -> str:
    """JSON for a frame that has no result, or with None for a text message."""
    return json.dumps({"error": error.problem(), "frame": frame})


class Outlets(NamedTuple):
    """What all streams share."""

    predict: Predict
    traffic: Traffic
    events: Events
    notices: Notices
    metrics: Metrics


class Stream:
    def __init__(self, name: str, holding: Holding, outlets: Outlets, camera: Camera | None) -> None:
        self.name, self._holding, self.is_camera = name, holding, camera is not None
        self._predict, traffic, self._events, self._notices, self._metrics = outlets
        self.closed, self.options = asyncio.Event(), Options()
        self.is_up, self.since, self.lost_for = not camera, datetime.now(UTC), ""  # `lost_for` is a lost camera's cause
        self._waiting: asyncio.Queue[Arrival | None] = asyncio.Queue(1)  # None marks a lost camera
        self._observer, self._observing = Observer(name, traffic, camera.alerts if camera else ()), threading.Lock()
        self._loop, self._pictured_at = asyncio.get_running_loop(), 0.0
        self._start: float | None = None
        if camera:
            self._metrics.camera_up.labels(name).set_function(lambda: self.is_up)
            for rule in camera.alerts:
                self._metrics.alerts.labels(name, rule.name)

    def offer(self, arrival: Arrival) -> None:
        """For a live stream: it takes the place of the frame that waits."""
        if not self.is_up:
            self._change(True, "camera_restored" if self.lost_for else None, "is back", "")
        self._drop_waiting()
        self._holding.add(arrival.byte_count)
        self._waiting.put_nowait(arrival)

    def lose(self, cause: str) -> None:
        """Its camera has gone, and with it its tracks."""
        if not self.lost_for:
            self._change(False, "camera_lost", f"is lost: {cause}", cause)
            self._drop_waiting()
            self._waiting.put_nowait(None)

    def _change(self, is_up: bool, kind: Any, happening: str, cause: str) -> None:
        self.is_up, self.since, self.lost_for = is_up, datetime.now(UTC), cause
        if kind:
            message = f"Camera {self.name} {happening}"
            self._notices.publish(Notice(kind=kind, stream=self.name, at=self.since, message=message))

    def _drop_waiting(self) -> None:
        if self._waiting.full() and (dropped := self._waiting.get_nowait()):
            self._holding.release(dropped.byte_count)
            self._metrics.dropped_frames.labels("superseded").inc()

    async def put(self, arrival: Arrival) -> None:
        """For a file: wait for room."""
        self._holding.add(arrival.byte_count)
        await self._waiting.put(arrival)

    async def replies(self) -> AsyncIterator[str]:
        """Endless: JSON for each frame that is not dropped. A bad frame costs only itself."""
        while True:
            if (arrival := await self._waiting.get()) is None:
                self.end_tracks()
                continue
            try:
                reply = await self._track(arrival)
            except AirPoseError as error:
                reply = refusal(arrival.number, error)
            finally:
                self._holding.release(arrival.byte_count)
            del arrival  # or an idle stream would keep its last frame
            yield reply

    async def _track(self, arrival: Arrival) -> str:
        image = arrival.image if isinstance(arrival.image, bytes) else await asyncio.to_thread(arrival.image)
        if self._start is None or arrival.captured_at < self._start:
            self._start = arrival.captured_at
        time_s = arrival.captured_at - self._start
        self.options = arrival.options
        found = await self._predict(image, arrival.options, self._observer.guidance(time_s))
        reply = await asyncio.to_thread(self._observe, found, image, arrival, time_s)
        sides, pictures = self._events.picture_sides(self.name), {}
        if sides and time.monotonic() - self._pictured_at > _PICTURE_EVERY_S:
            self._pictured_at, pictures = time.monotonic(), await asyncio.to_thread(_picture_urls, image, sides)
        self._events.publish(self.name, reply, pictures)
        self._metrics.result_age.observe(time.time() - arrival.arrived_at)
        return reply

    def _observe(self, found: Result, image: bytes | np.ndarray, arrival: Arrival, time_s: float) -> str:
        """In a thread, since it may decode the frame again."""
        with self._observing:
            if self.closed.is_set():
                return ""
            at = arrival.captured_at
            tracked, notices = self._observer.update(found, image, arrival.options, arrival.number, time_s, at)
            self._publish(notices)
        return LiveResult(
            **vars(tracked), stream=self.name, captured_at=datetime.fromtimestamp(at, UTC)
        ).model_dump_json()

    def end_tracks(self) -> None:
        with self._observing:
            self._publish(self._observer.finish())

    def _publish(self, notices: list[Notice]) -> None:
        for notice in notices:
            self._loop.call_soon_threadsafe(self._notices.publish, notice)


def _picture_urls(image: bytes | np.ndarray, sides: set[int]) -> dict[int, str]:
    return {side: jpeg_url(reduced(image, side)) for side in sides}


class Streams:
    """For use from the event loop alone."""

    def __init__(self, outlets: Outlets, admission: Admission, most: int) -> None:
        self._outlets, self._admission, self._most = outlets, admission, most
        self.by_name: dict[str, Stream] = {}
        outlets.metrics.streams.set_function(lambda: len(self.by_name))

    def check_room(self, name: str) -> None:
        if name in self.by_name:
            raise StreamInUseError(f"a stream named {name!r} is open already")
        if len(self.by_name) >= self._most:
            raise OverloadedError("the service has as many streams as it may hold; try again shortly")

    @asynccontextmanager
    async def open(self, name: str, camera: Camera | None = None) -> AsyncIterator[Stream]:
        if name in self.by_name:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.by_name[name].closed.wait(), _CLOSING_S)
        self.check_room(name)
        holding = self._admission.holding(for_stream=True)
        self.by_name[name] = stream = Stream(name, holding, self._outlets, camera)
        try:
            yield stream
        finally:
            del self.by_name[name]
            holding.keep_at_most(0)
            stream.closed.set()
            stream.end_tracks()
