"""How the picture's background moves when the camera pans or zooms without saying so."""

import math

import cv2
import numpy as np

from airpose.geometry import crops
from airpose.imaging.frames import Frame
from airpose.imaging.sources import ImageSource

_SIDE = 256
_MAX_CORNERS, _MIN_CORNERS = 40, 8
_MIN_CONTRAST = 2e-4  # of a corner, as OpenCV's least eigenvalue; noise on a plain sky has less


class Background:
    def __init__(self) -> None:
        self._grey: np.ndarray | None = None
        self._corners = np.zeros((0, 1, 2), np.float32)

    def shift(self, image: ImageSource, aircraft: np.ndarray) -> np.ndarray | None:
        """The similarity (3, 3) from the last image's pixels to this one's; None if it shows too little to tell.

        `aircraft` (N, 4) are boxes that are no background.
        """
        frame = Frame(image, _SIDE)
        small_from_image = crops.scaling(scale := min(_SIDE / max(frame.size), 1))
        width, height = (math.ceil(side * scale) for side in frame.size)
        before, corners = self._grey, self._corners
        self._grey = grey = cv2.cvtColor(frame.warp(small_from_image, (width, height)), cv2.COLOR_RGB2GRAY)
        self._corners = _corners_of(grey, aircraft * scale)
        if before is None or before.shape != grey.shape or len(corners) < _MIN_CORNERS:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, grey, corners, corners.copy(), winSize=(15, 15))
        if (found := found[:, 0] > 0).sum() < _MIN_CORNERS:
            return None
        similarity, agreeing = cv2.estimateAffinePartial2D(corners[found], moved[found], ransacReprojThreshold=0.7)
        if similarity is None or agreeing.sum() < max(_MIN_CORNERS, len(corners) / 2):
            return None
        return crops.scaling(1 / scale) @ np.vstack([similarity, [0, 0, 1]]) @ small_from_image


def _corners_of(grey: np.ndarray, aircraft: np.ndarray) -> np.ndarray:
    """(N, 1, 2). The edges are left out, since a clock or a logo is printed there and never moves."""
    mask = np.zeros_like(grey)
    rim = max(len(grey) // 10, 2)
    mask[rim:-rim, rim:-rim] = cv2.cornerMinEigenVal(grey, 3)[rim:-rim, rim:-rim] > _MIN_CONTRAST
    for left, top, right, bottom in np.maximum(aircraft + np.array([-8, -8, 8, 8]), 0).astype(int).tolist():
        mask[top:bottom, left:right] = 0
    corners = cv2.goodFeaturesToTrack(grey, _MAX_CORNERS, 0.01, 8, mask=mask)
    return np.zeros((0, 1, 2), np.float32) if corners is None else corners
