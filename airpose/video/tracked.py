"""Tracks the aircraft of one video in this process."""

import os
import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from airpose.estimator import Estimator
from airpose.options import Options
from airpose.results import LiveResult, TrackedResult
from airpose.tracking import Tracker
from airpose.video.addresses import address_of
from airpose.video.reading import VideoFrame, read_frames

_READ_AHEAD = 4


def track_video(
    estimator: Estimator,
    source: str | os.PathLike[str],
    options: Options | None = None,
    live: bool | None = None,
    certificate: str | os.PathLike[str] | None = None,
) -> Generator[tuple[np.ndarray, TrackedResult]]:
    """Each frame's RGB pixels and result. A file loses no frame; a live stream drops those it has no time for.

    >>> for _, result in track_video(Estimator(), "landing.mp4"):
    ...     print(result.time_s, [aircraft.track_id for aircraft in result.aircraft])
    """
    address = address_of(os.fspath(source), Path(certificate) if certificate else None)
    options, tracker, start = options or Options(), Tracker(), None
    for frame in _in_background(read_frames(address, live)):
        start = frame.time_s if start is None else start
        pixels = frame.pixels()
        result = tracker.step(estimator, pixels, options, frame.number, frame.time_s - start)
        if frame.live:
            captured_at = datetime.fromtimestamp(frame.time_s, UTC)
            result = LiveResult(**vars(result), stream=address.name, captured_at=captured_at)
        yield pixels, result


def _in_background(frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
    """Decodes in another thread. A new live frame takes the place of the one that waits."""
    waiting: queue.Queue[VideoFrame | Exception | None] = queue.Queue(_READ_AHEAD)
    stopped = threading.Event()

    def discard_one() -> None:
        with suppress(queue.Empty):
            waiting.get_nowait()

    def read() -> None:
        ending = None
        try:
            for frame in frames:
                if frame.live:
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
