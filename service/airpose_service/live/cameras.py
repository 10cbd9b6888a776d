"""Pulls the cameras that the settings name, and reconnects to one that goes away."""

import asyncio
import logging
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count

from airpose import AirPoseError
from airpose_service.live.camera_file import Camera
from airpose_service.live.streams import Arrival, Stream

_BACK_OFF_S = (0.5, 30.0)  # the first wait, which doubles, and the longest
_STEADY_FRAMES = 30  # a connection that gave fewer does not reset the wait
_log = logging.getLogger("airpose")


async def pull_camera(camera: Camera, stream: Stream, on_round: Callable[[float], object] = float) -> None:
    """Runs until it is cancelled. A file plays in a loop, and `on_round` is told the Unix time of each start."""
    loop, stopped = asyncio.get_running_loop(), threading.Event()

    def soon(function: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(function, *arguments)

    stream.options = camera.options
    threading.Thread(target=_read, args=(camera, stream, soon, on_round, stopped), name="camera", daemon=True).start()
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
    camera: Camera,
    stream: Stream,
    soon: Callable[..., None],
    on_round: Callable[[float], object],
    stopped: threading.Event,
) -> None:
    # FFmpeg is large, and most services have no camera.
    from airpose.video.addresses import address_of
    from airpose.video.reading import looped_frames, read_frames

    options, numbers, wait_s = camera.options, count(), _BACK_OFF_S[0]
    while True:
        cause = "its stream ended"
        try:
            address = address_of(camera.url.get_secret_value(), camera.certificate)
            for frame in (
                looped_frames(address, partial(soon, on_round)) if address.file else read_frames(address, True)
            ):
                if stopped.is_set():
                    return
                soon(stream.offer, Arrival(next(numbers), frame.pixels, options, frame.time_s, frame.time_s))
                wait_s = _BACK_OFF_S[0] if frame.number >= _STEADY_FRAMES else wait_s
        except Exception as error:  # only our own messages are known to be free of the URL
            cause = str(error) if isinstance(error, AirPoseError) else type(error).__name__
        soon(stream.lose, cause)
        _log.warning("Camera %s is down (%s); trying again in %.1f s", stream.name, cause, wait_s)
        if stopped.wait(wait_s * random.uniform(0.8, 1.2)):
            return
        wait_s = min(2 * wait_s, _BACK_OFF_S[1])
