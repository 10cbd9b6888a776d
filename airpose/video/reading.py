"""Decoded frames from a file or a live stream."""

import errno
import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import av
import numpy as np

from airpose.errors import InvalidVideoError
from airpose.video.addresses import Address
from airpose.video.clocks import MAX_LAG_S, ArrivalClock, RecordingClock
from airpose.video.display import Display

_OPEN_TIMEOUT_S, _PACKET_TIMEOUT_S = 10, 5
_PICTURE_TIMEOUT_S = 30  # while packets come; a camera may send a key frame only now and then
_LAST_FRAME_S = 0.04
_log = logging.getLogger("airpose")


class VideoFrame(NamedTuple):
    number: int  # from 0; frames that were dropped or damaged count too
    time_s: float  # from the first frame of a recording; Unix time in a live stream
    pixels: Callable[[], np.ndarray]  # (H, W, 3) uint8 RGB, as a player shows it
    live: bool


def read_frames(address: Address, live: bool | None = None) -> Generator[VideoFrame]:
    """A recording gives every frame, and a live stream its newest. By default the source tells which it is."""
    with _opened(address) as (video, stream):
        # A camera on HTTP sends bare JPEGs without end. FFmpeg makes up 25 frames a second for those.
        untimed = bool(video.format.flags & av.format.Flags.no_timestamps.value) or video.format.name.endswith("_pipe")
        by_arrival = untimed and not address.file and (live or address.is_live or not video.size)
        if live or (live is None and (address.is_live or by_arrival)):
            yield from _live(video, stream, address, by_arrival)
        else:
            yield from _recorded(video, stream, address, by_arrival)


def looped_frames(address: Address, on_round: Callable[[float], object]) -> Iterator[VideoFrame]:
    """A file as if it were a camera: in real time, and without end. `on_round` is told when each round starts."""
    while True:
        on_round(start := time.time())
        for frame in read_frames(address, live=False):
            time.sleep(max(start + frame.time_s - time.time(), 0))
            yield frame._replace(time_s=start + frame.time_s, live=True)
        time.sleep(_LAST_FRAME_S)


def frame_count(address: Address) -> int | None:
    """Only a regular file is asked, since a pipe or a URL may not give its start twice."""
    if not (address.file and address.file.is_file()) or address.target == "fd:":
        return None
    with _opened(address) as (_, stream):
        return stream.frames or None


@contextmanager
def _opened(address: Address) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    timeouts = None if address.file else (_OPEN_TIMEOUT_S, _PACKET_TIMEOUT_S)
    try:
        with av.open(address.target, options=address.options, timeout=timeouts) as video:
            if not isinstance(stream := video.streams.best("video"), av.VideoStream):
                raise InvalidVideoError(f"{address.name} has no video")
            yield video, stream
    except av.FFmpegError as error:  # its own message holds the URL
        cause = "it did not answer in time" if isinstance(error, av.ExitError) else error.strerror
        if address.target.partition(":")[0] in ("https", "rtsps", "rtmps") and error.errno == errno.EIO:
            cause = f"{cause}. If its certificate is self-signed, name that file as its `certificate`"
        raise InvalidVideoError(f"cannot read {address.doubtful_name}: {cause}") from None


def _recorded(
    video: av.container.InputContainer, stream: av.VideoStream, address: Address, by_arrival: bool
) -> Iterator[VideoFrame]:
    clock, display, started = RecordingClock(stream), Display(stream), time.monotonic()
    shown = skipped = patched = packets = 0
    for packet in _packets_until_damage(video, stream):
        packets += packet is not None
        frames = _decoded(stream, packet)
        skipped += frames is None
        for frame in frames or ():
            time_s = time.monotonic() - started if by_arrival else clock.time_s(frame)
            yield VideoFrame(shown + skipped, time_s, display.deferred(frame), live=False)
            shown, patched = shown + 1, patched + frame.is_corrupt
    if not shown:
        raise InvalidVideoError(f"{address.name} has no frame that can be decoded")
    if skipped or patched:
        _log.warning(
            "%s is damaged: %d of its frames were skipped, and %d may show flaws", address.name, skipped, patched
        )
    if video.format.name != "avi" and packets < stream.frames - 1:  # AVI counts the frames that it repeats
        _log.warning("%s ends early: it has %d of its %d frames", address.name, packets, stream.frames)


def _packets_until_damage(video: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.Packet | None]:
    """Ends with None, which brings out the frames that the decoder still holds."""
    try:
        yield from (packet for packet in video.demux(stream) if packet.size)
    except av.InvalidDataError:
        _log.warning("the video's container is damaged, and the rest of it cannot be read")
    yield None


def _decoded(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """None for a damaged packet. The next key frame mends what follows it."""
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        return None


def _live(
    video: av.container.InputContainer, stream: av.VideoStream, address: Address, by_arrival: bool
) -> Iterator[VideoFrame]:
    """If decoding falls behind, it skips to the next key frame."""
    clock, display, skipping, pictured_at = ArrivalClock(), Display(stream), False, time.monotonic()
    for number, packet in enumerate(_packets_while_they_come(video, stream, address)):
        arrived = time.time() if by_arrival else clock.arrival(packet)
        skipping = time.time() - arrived > MAX_LAG_S or (skipping and not packet.is_keyframe)
        for frame in (not skipping and _decoded(stream, packet)) or ():
            yield VideoFrame(number, arrived, display.deferred(frame), live=True)
            pictured_at = time.monotonic()
        if time.monotonic() - pictured_at > _PICTURE_TIMEOUT_S:
            raise InvalidVideoError(f"{address.name} sends video that cannot be decoded")


def _packets_while_they_come(
    video: av.container.InputContainer, stream: av.VideoStream, address: Address
) -> Iterator[av.Packet]:
    """FFmpeg's own time-out is satisfied by a camera's sound."""
    heard_at = time.monotonic()
    for packet in video.demux():
        if packet.stream_index == stream.index:
            yield packet
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > _PACKET_TIMEOUT_S:
            raise InvalidVideoError(f"{address.name} has sent no video for {_PACKET_TIMEOUT_S} seconds")
