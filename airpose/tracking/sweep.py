"""When a stream's frames are searched. One whole search is spread over several frames, so that none takes long."""

import math

_FRAME_S = 1 / 30  # a camera that sends fewer frames gets more of the search in each


class Sweep:
    def __init__(self) -> None:
        self._done, self._at_s = 1.0, -math.inf  # the share of the present search

    def advance(self, frames: int, time_s: float) -> tuple[float, float]:
        """The part of a search, from 0 to 1, that is due in this frame, if a whole one is to take so many frames."""
        share = max(1, round(min((time_s - self._at_s) / _FRAME_S, frames))) / frames
        start = 0.0 if self._done > 1 - 1e-9 or share == 1 else self._done
        self._done, self._at_s = start + share, time_s
        return start, self._done
