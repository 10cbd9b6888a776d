"""Tracks the aircraft of one video in this process."""

import os
import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from airpose.estimator import Estimator
from airpose.options import Options
from airpose.results import LiveResult, TrackedResult
from airpose.tracking import Tracker
from airpose.video.sources import VideoFrame, is_live, public_name, read_file, read_live

_READ_AHEAD = 4


def track_video(
    estimator: Estimator, source: str | os.PathLike[str], options: Options | None = None, live: bool | None = None
) -> Generator[tuple[np.ndarray, TrackedResult]]:
    """Each frame's RGB pixels and result. A file loses no frame; a live stream drops those it has no time for.

    >>> for _, result in track_video(Estimator(), "landing.mp4"):
    ...     print(result.time_s, [aircraft.track_id for aircraft in result.aircraft])
    """
    name, options, tracker, start = os.fspath(source), options or Options(), Tracker(), None
    live = is_live(name) if live is None else live
    for frame in _in_background(read_live(name) if live else read_file(name), drop=live):
        start = frame.time_s if start is None else start
        pixels, time_s = frame.pixels(), frame.time_s - start
        result = tracker.step(estimator, pixels, options, frame.number, time_s)
        if live:
            captured_at = datetime.fromtimestamp(frame.time_s, UTC)
            result = LiveResult(**vars(result), stream=public_name(name), captured_at=captured_at)
        yield pixels, result


def _in_background(frames: Iterator[VideoFrame], drop: bool) -> Iterator[VideoFrame]:
    """Decodes in another thread. With `drop`, a new frame takes the place of the one that waits."""
    waiting: queue.Queue[VideoFrame | Exception | None] = queue.Queue(1 if drop else _READ_AHEAD)
    stopped = threading.Event()

    def discard_one() -> None:
        with suppress(queue.Empty):
            waiting.get_nowait()

    def read() -> None:
        ending = None
        try:
            for frame in frames:
                if drop:
                    discard_one()
                waiting.put(frame)
                if stopped.is_set():
                    return
        except Exception as error:
            ending = error
        if not stopped.is_set():
            waiting.put(ending)

    reader = threading.Thread(target=read, name="video", daemon=True)
    reader.start()
    try:
        while (item := waiting.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stopped.set()
        discard_one()  # frees the reader, if it waits for room
        reader.join(1)
