"""Measures an aircraft's growth by laying its picture over an earlier one.

Head-on, a far aircraft grows by 2% a second, while its box jumps by 10% as its thin wings come and go.
"""

import math

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose.imaging.frames import Frame

_WIDTH, _MIN_HEIGHT, _MARGIN = 56, 16, 0.12  # of the patch that is kept
_SEARCH = 12  # pixels of the patch, on each side
_MIN_CORRELATION, _RENEW_BELOW = 0.75, 0.9
_MAX_STEP, _RENEW_BEYOND = 0.08, 0.15  # of the size's log
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


class Likeness:
    def __init__(self, frame: Frame, box: np.ndarray) -> None:
        self._keep(frame, box)

    def _keep(self, frame: Frame, box: np.ndarray) -> None:
        self._scale = _WIDTH / (1 + 2 * _MARGIN) / max(float(boxes.long_side(box)), 1)
        extent = np.maximum(self._scale * boxes.extent(box) + 2 * _MARGIN * _WIDTH, _MIN_HEIGHT).astype(int)
        self._patch, self._grown = _cut(frame, box, self._scale, extent), 0.0

    def growth(self, frame: Frame, box: np.ndarray) -> float | None:
        """The change of its size's log since the last call; None if it no longer looks the same."""
        extent = np.add(crops.size_of(self._patch), 2 * _SEARCH)
        now = _cut(frame, box, self._scale * math.exp(-self._grown), extent)
        left, top = cv2.minMaxLoc(cv2.matchTemplate(now, self._patch, cv2.TM_CCOEFF_NORMED))[3]
        start = np.array([[1, 0, left], [0, 1, top]], np.float32)
        try:
            correlation, fit = cv2.findTransformECC(self._patch, now, start, cv2.MOTION_AFFINE, _STOP)
        except cv2.error:  # how it says that the two have nothing in common
            correlation, fit = 0, start
        step = math.log(max(math.hypot(*fit[:, int(extent[1] > extent[0])]), 1e-3))  # along its long side
        self._grown += step
        is_sound = correlation > _MIN_CORRELATION and abs(step) < _MAX_STEP
        if not is_sound or correlation < _RENEW_BELOW or abs(self._grown) > _RENEW_BEYOND:
            self._keep(frame, box)
        return step if is_sound else None


def _cut(frame: Frame, box: np.ndarray, scale: float, extent: np.ndarray) -> np.ndarray:
    """Grey floats of that (width, height) around the box, without the sky's slow changes."""
    pixels = frame.warp(crops.scaling(scale, boxes.centre(box), extent / 2), (int(extent[0]), int(extent[1])))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return grey - cv2.blur(grey, (13, 13))
