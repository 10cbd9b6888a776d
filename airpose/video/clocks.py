"""The time of each frame, of a recording and of a live stream."""

import math
import time

import av

MAX_LAG_S = 0.5
_CLOCK_DRIFT = 0.005  # seconds a second by which a camera's clock may run slow
_MAX_GAP_S = 10.0  # in a format that is made to be joined; FFmpeg draws the line there too


class RecordingClock:
    """Seconds from the first frame. They always rise, also where recordings were joined or have no times."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._step = 1 / float(stream.guessed_rate or 25)
        self._max_gap = _MAX_GAP_S if stream.container.format.flags & av.format.Flags.ts_discont.value else math.inf
        self._by_decoding = stream.container.format.name == "avi"  # it stores no times for showing the frames
        self._offset, self._last = 0.0, -math.inf

    def time_s(self, frame: av.VideoFrame) -> float:
        stamp, expected = (
            frame.dts if self._by_decoding else frame.best_effort_timestamp,
            max(self._last + self._step, 0.0),
        )
        stated = None if stamp is None or frame.time_base is None else float(stamp * frame.time_base)
        if stated is not None and not (self._last >= 0 and 0 < stated + self._offset - self._last <= self._max_gap):
            self._offset = expected - stated
        self._last = expected if stated is None else stated + self._offset
        return self._last


class ArrivalClock:
    """When each packet would have come if nothing had held it up: its own time, plus the least delay so far."""

    def __init__(self) -> None:
        self._delay, self._last, self._key_frame_lag = math.inf, 0.0, math.inf

    def arrival(self, packet: av.Packet) -> float:
        """Unix time."""
        now = time.time()
        if packet.dts is None or packet.time_base is None:
            return now
        sent = float(packet.dts * packet.time_base)
        self._delay = min(self._delay + _CLOCK_DRIFT * max(sent - self._last, 0), now - sent)
        self._last, lag = sent, now - sent - self._delay
        if packet.is_keyframe:
            # Skipping costs next to nothing, so a lag that it has not shortened is the network's or the camera's.
            if lag > MAX_LAG_S and lag > self._key_frame_lag - 0.1:
                self._delay = now - sent
            self._key_frame_lag = lag if now - sent - self._delay > MAX_LAG_S else math.inf
        return sent + self._delay
