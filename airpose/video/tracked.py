"""Tracks the aircraft of one video in this process."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from airpose.errors import InvalidRequestError
from airpose.estimator import Estimator
from airpose.options import Options
from airpose.results import LiveResult, Notice, TrackedResult
from airpose.video.addresses import address_of
from airpose.video.reading import VideoFrame, read_frames
from airpose.world.observer import Observer
from airpose.world.replay import Replay

_READ_AHEAD = 4


def track_video(
    estimator: Estimator,
    source: str | os.PathLike[str],
    options: Options | None = None,
    live: bool | None = None,
    certificate: str | os.PathLike[str] | None = None,
    traffic: str | os.PathLike[str] | None = None,
    start_time: datetime | None = None,
    on_notice: Callable[[Notice], object] = lambda notice: None,
) -> Generator[tuple[np.ndarray, TrackedResult]]:
    """Each frame's RGB pixels and result. A file loses no frame; a live stream drops those it has no time for.

    `traffic` is a recorded feed, and `start_time` is that of the first frame.

    >>> for _, result in track_video(Estimator(), "landing.mp4"):
    ...     print(result.time_s, [aircraft.track_id for aircraft in result.aircraft])
    """
    address, options = address_of(os.fspath(source), Path(certificate) if certificate else None), options or Options()
    replay = _replay(Path(traffic), start_time, options) if traffic else None
    observer, first_s = Observer(address.name, replay), None
    try:
        for frame in _in_background(read_frames(address, live)):
            first_s = frame.time_s if first_s is None else first_s
            pixels, time_s = frame.pixels(), frame.time_s - first_s
            unix_time = start_time.timestamp() + time_s if start_time else frame.time_s if frame.live else None
            if replay and unix_time:
                replay.advance(unix_time)
            [found] = estimator.run([estimator.prepare(pixels, options, observer.guidance(time_s))])
            result, notices = observer.update(found, pixels, options, frame.number, time_s, unix_time)
            for notice in notices:
                on_notice(notice)
            if frame.live:
                captured_at = datetime.fromtimestamp(frame.time_s, UTC)
                result = LiveResult(**vars(result), stream=address.name, captured_at=captured_at)
            yield pixels, result
    finally:
        for notice in observer.finish():
            on_notice(notice)


def _replay(path: Path, start_time: datetime | None, options: Options) -> Replay:
    if start_time is None or start_time.tzinfo is None:
        raise InvalidRequestError("traffic needs the video's start time, with its zone, such as 2027-01-05T14:30:00Z")
    if options.place is None or options.camera_heading_deg is None:
        raise InvalidRequestError("traffic needs the camera's place, its heading and its lens")
    return Replay(path, start_time.timestamp())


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
