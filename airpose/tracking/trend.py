"""The last few seconds of some measurements, as a straight line."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airpose.results import Box

_INDEPENDENT_S = 0.4  # the network repeats its error for about this long


class Line(NamedTuple):
    time_s: float  # the middle of the measurements
    span_s: float
    values: np.ndarray  # at that time
    slopes: np.ndarray  # a second
    slope_error: float  # for measurements whose own error is 1
    scatter: np.ndarray  # of the measurements about the line


class Trend:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._rows = seconds, deque[tuple[float, ...]](maxlen=1024)

    def add(self, time_s: float, values: Sequence[float]) -> None:
        self._rows.append((time_s, *values))
        while len(self._rows) > 3 and self._rows[0][0] < time_s - self._seconds:
            self._rows.popleft()

    def line(self) -> Line | None:
        """None until the measurements span some time."""
        if not self._rows or (span := self._rows[-1][0] - self._rows[0][0]) <= 0:
            return None
        rows = np.array(self._rows)
        mean = rows.mean(0)
        moments = (rows[:, 0] - mean[0]) @ (rows - mean) / len(rows)
        independent = min(len(rows), 1 + span / _INDEPENDENT_S)
        slopes = moments[1:] / moments[0]
        scatter = np.sqrt(np.maximum(rows[:, 1:].var(0) - slopes * moments[1:], 0))
        return Line(mean[0], span, mean[1:], slopes, 1 / math.sqrt(moments[0] * independent), scatter)


def diagonal_of(box: Box) -> float:
    """The measure of growth. Unlike `extent_px`, it does not jump when the silhouette is read another way."""
    return max(math.hypot(box.x2 - box.x1, box.y2 - box.y1), 1)


def diagonal_error(diagonal_px: float) -> float:
    """The least error of its log in one frame."""
    return math.hypot(0.01, 0.5 / diagonal_px)
