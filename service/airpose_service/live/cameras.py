"""Pulls the cameras that the settings name, and reconnects to one that goes away."""

import asyncio
import logging
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from airpose import AirPoseError
from airpose_service.live.camera_file import Camera
from airpose_service.live.streams import Arrival, Stream
from airpose_service.telemetry.metrics import Metrics

_BACK_OFF_S = (0.5, 30.0)  # the first wait, which doubles, and the longest
_STEADY_FRAMES = 30  # a connection that gave fewer does not reset the wait
_log = logging.getLogger("airpose")


async def pull_camera(camera: Camera, stream: Stream, metrics: Metrics) -> None:
    """Runs until it is cancelled."""
    loop, stopped = asyncio.get_running_loop(), threading.Event()

    def offer(arrival: Arrival) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(stream.offer, arrival)

    arguments = (stream.name, camera, offer, metrics.camera_up.labels(stream.name).set, stopped)
    threading.Thread(target=_read, args=arguments, name="camera", daemon=True).start()
    try:
        while True:
            try:
                async for _ in stream.replies():  # the listeners have had it
                    pass
            except Exception:
                _log.exception("A frame of camera %s failed", stream.name)
    finally:
        stopped.set()


def _read(
    name: str, camera: Camera, offer: Callable[[Arrival], None], set_up: Callable[[int], None], stopped: threading.Event
) -> None:
    # FFmpeg is large, and most services have no camera.
    from airpose.video.addresses import address_of
    from airpose.video.reading import read_frames

    options, numbers, wait_s = camera.options, count(), _BACK_OFF_S[0]
    while True:
        cause = "its stream ended"
        try:
            for frame in read_frames(address_of(camera.url.get_secret_value(), camera.certificate), live=True):
                if stopped.is_set():
                    return
                offer(Arrival(next(numbers), frame.pixels, options, frame.time_s, frame.time_s))
                set_up(1)
                wait_s = _BACK_OFF_S[0] if frame.number >= _STEADY_FRAMES else wait_s
        except Exception as error:  # only our own messages are known to be free of the URL
            cause = str(error) if isinstance(error, AirPoseError) else type(error).__name__
        set_up(0)
        _log.warning("Camera %s is down (%s); trying again in %.1f s", name, cause, wait_s)
        if stopped.wait(wait_s * random.uniform(0.8, 1.2)):
            return
        wait_s = min(2 * wait_s, _BACK_OFF_S[1])
