"""Which way a tracked aircraft moves against the background, and whether it grows."""

import math

import numpy as np

from airpose.geometry import crops, rotations
from airpose.geometry.camera import Lens
from airpose.tracking.trend import Trend, diagonal_error

_DRIFT_S, _GROWTH_S = 1.0, 8.0


class Motion:
    """The camera's own moves are taken out of each step, so the trends are those that a fixed camera would see."""

    def __init__(self, centre: np.ndarray, diagonal_px: float) -> None:
        self._centre, self._diagonal_px = (
            centre,
            diagonal_px,
        )  # at the last step, where the background has since taken them
        self._way, self._log_size = np.zeros(2), 0.0
        self._drift, self._growth = Trend(_DRIFT_S), Trend(_GROWTH_S)
        self.drift: np.ndarray | None = None  # see `airpose.attitude.priors.Known`
        self.growth = 0.0

    def shift(self, new_from_old: np.ndarray | None) -> None:
        """The background has moved by this similarity (3, 3); with None, by who knows how much."""
        if new_from_old is None:
            self._drift = Trend(_DRIFT_S)
        else:
            self._centre = crops.apply(new_from_old, self._centre)
            self._diagonal_px *= math.hypot(*new_from_old[0, :2])

    def turn_camera(self, new_from_old: np.ndarray, old: Lens, new: Lens) -> None:
        """The camera has turned by this quaternion, and has perhaps zoomed."""
        self._centre = new.pixels(rotations.to_matrix(new_from_old) @ old.rays(self._centre))
        self._diagonal_px *= new.focal_px / old.focal_px

    def step(self, time_s: float, centre: np.ndarray, diagonal_px: float) -> None:
        self._way = self._way + (centre - self._centre) / diagonal_px
        self._log_size += math.log(diagonal_px / self._diagonal_px)
        self._centre, self._diagonal_px = centre, diagonal_px
        self._drift.add(time_s, self._way.tolist())
        self._growth.add(time_s, [self._log_size])
        drift, growth = self._drift.line(), self._growth.line()
        self.drift = drift.slopes if drift else None
        if growth:
            self.growth = growth.slopes[0] / (growth.slope_error * max(diagonal_error(diagonal_px), growth.scatter[0]))
