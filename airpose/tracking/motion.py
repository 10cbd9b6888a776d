"""Which way a tracked aircraft moves against the background, and whether it grows."""

import math

import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose.geometry.camera import Lens
from airpose.imaging.frames import Frame
from airpose.results import Box
from airpose.tracking.likeness import Likeness
from airpose.tracking.trend import Line, Trend, diagonal_error, diagonal_of

_DRIFT_S, _GROWTH_S = 1.0, 8.0
_FINE_ERROR = 0.005  # of the size's log, between two pictures


class Motion:
    """The camera's own moves are taken out of each step, so the trends are those that a fixed camera would see."""

    def __init__(self, centre: np.ndarray, diagonal_px: float) -> None:
        # As at the last step, where the background has since taken them.
        self._centre, self._diagonal_px = centre, diagonal_px
        self._way, self._log_size = np.zeros(2), 0.0
        self._drift, self._growth = Trend(_DRIFT_S), Trend(_GROWTH_S)
        self._likeness: Likeness | None = None
        self._fine_sizes, self._fine_log_size, self._log_zoom = Trend(_GROWTH_S), 0.0, 0.0
        self.drift: np.ndarray | None = None  # see `airpose.attitude.priors.Known`
        self.growth = 0.0

    def shift(self, new_from_old: np.ndarray | None) -> None:
        """The background has moved by this similarity (3, 3); with None, by who knows how much."""
        if new_from_old is None:
            self._drift = Trend(_DRIFT_S)
        else:
            self._centre = crops.apply(new_from_old, self._centre)
            self._zoom(math.hypot(*new_from_old[0, :2]))

    def turn_camera(self, new_from_old: np.ndarray, old: Lens, new: Lens) -> None:
        """The camera has turned by this quaternion, and has perhaps zoomed."""
        self._centre = new.pixels(rotations.to_matrix(new_from_old) @ old.rays(self._centre))
        self._zoom(new.focal_px / old.focal_px)

    def _zoom(self, factor: float) -> None:
        self._diagonal_px, self._log_zoom = self._diagonal_px * factor, self._log_zoom + math.log(factor)

    def step(self, time_s: float, box: Box, frame: Frame | None) -> None:
        """With the `frame`, it measures the growth far more finely than by the box."""
        corners, diagonal_px = np.array(box.xyxy), diagonal_of(box)
        centre = boxes.centre(corners)
        self._way = self._way + (centre - self._centre) / diagonal_px
        self._log_size += math.log(diagonal_px / self._diagonal_px)
        self._centre, self._diagonal_px = centre, diagonal_px
        self._drift.add(time_s, self._way.tolist())
        self._growth.add(time_s, [self._log_size])
        drift, growth = self._drift.line(), self._growth.line()
        self.drift = drift.slopes if drift else None
        if growth:
            self.growth = growth.slopes[0] / (growth.slope_error * max(diagonal_error(diagonal_px), growth.scatter[0]))
        if fine := self._compared(time_s, corners, frame):
            self.growth = fine.slopes[0] / (fine.slope_error * max(_FINE_ERROR, fine.scatter[0]))

    def _compared(self, time_s: float, box: np.ndarray, frame: Frame | None) -> Line | None:
        log_zoom, self._log_zoom = self._log_zoom, 0.0
        if frame is None or self._likeness is None:
            self._likeness, self._fine_sizes = Likeness(frame, box) if frame else None, Trend(_GROWTH_S)
        elif (step := self._likeness.growth(frame, box)) is None:
            return None
        else:
            self._fine_log_size += step - log_zoom
        self._fine_sizes.add(time_s, [self._fine_log_size])
        return self._fine_sizes.line()
