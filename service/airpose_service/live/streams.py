"""The open streams. Each has a tracker, one frame in progress, and at most one that waits."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import cv2
import numpy as np

from airpose import AirPoseError, Options
from airpose.errors import OverloadedError, StreamInUseError
from airpose.geometry import crops
from airpose.imaging.frames import Frame
from airpose.pipeline.job import Guidance
from airpose.results import LiveResult, Result
from airpose.tracking import Tracker
from airpose_service.inference.admission import Admission, Holding
from airpose_service.live.events import Events
from airpose_service.telemetry.metrics import Metrics

_PICTURE_SIDE, _PICTURE_EVERY_S = 960, 0.08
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


class Stream:
    def __init__(self, name: str, holding: Holding, predict: Predict, events: Events, metrics: Metrics) -> None:
        self.name, self._holding, self._predict, self._events, self._metrics = name, holding, predict, events, metrics
        self.closed = asyncio.Event()
        self._waiting: asyncio.Queue[Arrival] = asyncio.Queue(1)
        self._tracker, self._pictured_at = Tracker(), 0.0
        self._start: float | None = None

    def offer(self, arrival: Arrival) -> None:
        """For a live stream: it takes the place of the frame that waits."""
        if self._waiting.full():
            self._holding.release(self._waiting.get_nowait().byte_count)
            self._metrics.dropped_frames.labels("superseded").inc()
        self._holding.add(arrival.byte_count)
        self._waiting.put_nowait(arrival)

    async def put(self, arrival: Arrival) -> None:
        """For a file: wait for room."""
        self._holding.add(arrival.byte_count)
        await self._waiting.put(arrival)

    async def replies(self) -> AsyncIterator[str]:
        """Endless: JSON for each frame that is not dropped. A bad frame costs only itself."""
        while True:
            arrival = await self._waiting.get()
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
        found = await self._predict(image, arrival.options, self._tracker.guidance(time_s))
        tracked = self._tracker.update(found, arrival.options, arrival.number, time_s)
        captured_at = datetime.fromtimestamp(arrival.captured_at, UTC)
        reply = LiveResult(**vars(tracked), stream=self.name, captured_at=captured_at).model_dump_json()
        picture = None
        if self._events.wants_pictures(self.name) and time.monotonic() - self._pictured_at > _PICTURE_EVERY_S:
            self._pictured_at, picture = time.monotonic(), await asyncio.to_thread(_picture_url, image)
        self._events.publish(self.name, reply, picture)
        self._metrics.result_age.observe(time.time() - arrival.arrived_at)
        return reply


def _picture_url(image: bytes | np.ndarray) -> str:
    frame = Frame(image, _PICTURE_SIDE)
    scale = min(1, _PICTURE_SIDE / max(frame.size))
    width, height = (max(1, round(side * scale)) for side in frame.size)
    pixels = cv2.cvtColor(frame.warp(crops.scaling(scale), (width, height)), cv2.COLOR_RGB2BGR)
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.data).decode()


class Streams:
    """For use from the event loop alone."""

    def __init__(self, predict: Predict, admission: Admission, events: Events, metrics: Metrics, most: int) -> None:
        self._parts, self._admission, self._most = (predict, events, metrics), admission, most
        self.by_name: dict[str, Stream] = {}
        metrics.streams.set_function(lambda: len(self.by_name))

    @asynccontextmanager
    async def open(self, name: str) -> AsyncIterator[Stream]:
        if name in self.by_name:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.by_name[name].closed.wait(), _CLOSING_S)
        if name in self.by_name:
            raise StreamInUseError(f"a stream named {name!r} is open already")
        if len(self.by_name) >= self._most:
            raise OverloadedError("the service has as many streams as it may hold; try again shortly")
        holding = self._admission.holding(for_stream=True)
        self.by_name[name] = stream = Stream(name, holding, *self._parts)
        try:
            yield stream
        finally:
            del self.by_name[name]
            holding.keep_at_most(0)
            stream.closed.set()
