"""Decoded frames from a file or a live stream."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import av
import av.container
import numpy as np
from av.video.reformatter import VideoReformatter

from airpose.errors import InvalidVideoError

_LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp")
_TIMEOUTS_S = (10, 5)  # to open, and to wait for a packet
# Over UDP a large frame arrives torn. A short probe keeps the first frames from being old.
_LIVE_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "500000", "tls_verify": "1"}
_MAX_LAG_S = 0.5
_CLOCK_DRIFT = 0.005  # seconds a second by which a camera's clock may run slow


class _Display:
    """Turns one video's frames into pixels, one at a time. Setting up a conversion costs more than running it."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter, self._pixel_aspect = VideoReformatter(), stream.sample_aspect_ratio or 1

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        rgb = self._reformatter.reformat(frame, width=round(frame.width * self._pixel_aspect), format="rgb24")
        return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), round(frame.rotation / 90)))


class VideoFrame(NamedTuple):
    number: int  # from 0
    time_s: float  # from the first frame of a file; Unix time in a live stream
    pixels: Callable[[], np.ndarray]  # (H, W, 3) uint8 RGB as a player shows it: upright, and with square pixels


def is_live(source: str) -> bool:
    return source.lower().partition("://")[0] in _LIVE_SCHEMES


def public_name(source: str) -> str:
    """Of a URL, only its host: cameras take passwords in its user part, path and query."""
    scheme, separator, rest = source.partition("://")
    if not separator:
        return source
    try:
        return f"{scheme}://{urlsplit('//' + rest.rpartition('@')[2]).hostname}"
    except ValueError:
        return f"{scheme}://"


@contextmanager
def _opened(source: str) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    remote = "://" in source
    # As a file, or FFmpeg would take the start of `12:30.mp4` for a protocol.
    address, options = (source, _LIVE_OPTIONS) if remote else (f"file:{source}", {})
    try:
        with av.open(address, options=options, timeout=_TIMEOUTS_S if remote else None) as video:
            if (stream := video.streams.best("video")) is None or not isinstance(stream, av.VideoStream):
                raise InvalidVideoError(f"{public_name(source)} has no video")
            yield video, stream
    except av.FFmpegError as error:  # its own message holds the URL
        raise InvalidVideoError(f"cannot read {public_name(source)}: {error.strerror}") from None


def frame_count(file: str) -> int | None:
    with _opened(file) as (_, stream):
        return stream.frames or None


def read_file(file: str | os.PathLike[str]) -> Iterator[VideoFrame]:
    """Every frame, at its own time."""
    with _opened(os.fspath(file)) as (video, stream):
        first, display = None, _Display(stream)
        for number, frame in enumerate(video.decode(stream)):
            # A raw stream has no times.
            time_s = number / float(stream.guessed_rate or 25) if frame.pts is None else frame.time
            first = time_s if first is None else first
            yield VideoFrame(number, time_s - first, partial(display, frame))


def read_live(url: str) -> Iterator[VideoFrame]:
    """Frames as they arrive. If decoding falls behind, it skips to the next key frame."""
    with _opened(url) as (video, stream):
        clock, skipping, display = _ArrivalClock(), False, _Display(stream)
        for number, packet in enumerate(video.demux(stream)):
            arrived = clock.arrival(packet)
            skipping = time.time() - arrived > _MAX_LAG_S or (skipping and not packet.is_keyframe)
            try:
                frames = [] if skipping else stream.decode(packet)
            except av.InvalidDataError:  # a damaged packet; the next key frame mends it
                continue
            for frame in frames:
                yield VideoFrame(number, arrived, partial(display, frame))


class _ArrivalClock:
    """When each packet would have come if nothing had held it up: its own time, plus the least delay so far."""

    def __init__(self) -> None:
        self._delay, self._last, self._key_frame_lag = math.inf, 0.0, math.inf

    def arrival(self, packet: av.Packet) -> float:
        now = time.time()
        if packet.dts is None or packet.time_base is None:
            return now
        sent = float(packet.dts * packet.time_base)
        self._delay = min(self._delay + _CLOCK_DRIFT * max(sent - self._last, 0), now - sent)
        self._last, lag = sent, now - sent - self._delay
        if packet.is_keyframe:
            # Skipping costs next to nothing, so a lag that it has not shortened is the network's or the camera's.
            if lag > _MAX_LAG_S and lag > self._key_frame_lag - 0.1:
                self._delay = now - sent
            self._key_frame_lag = lag if now - sent - self._delay > _MAX_LAG_S else math.inf
        return sent + self._delay
