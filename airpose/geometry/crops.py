"""How an image is cut and scaled for the networks, in training and in serving alike.

A transform is a 3x3 affine matrix on continuous pixels: (0, 0) is the top-left corner of the top-left pixel.
A size is (width, height), and a box is (x1, y1, x2, y2).
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

Size = tuple[int, int]
Corners = np.ndarray | Sequence[float]  # of one box

PADDING = (114, 114, 114)
CROP_MARGIN = 0.15  # of the box, on each side
MAX_CROP_STRETCH = 2.0
MAX_CANVAS_STRETCH = 1.25
_UNALIASED = 0.55  # linear sampling at a smaller scale skips pixels
_IDENTITY = np.eye(3)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def scaling(scale: ArrayLike, source: ArrayLike = (0, 0), target: ArrayLike = (0, 0)) -> np.ndarray:
    """The transform that scales by one factor or by (sx, sy), and takes the point `source` to `target`."""
    transform = _IDENTITY.copy()
    factors = transform.reshape(9)[0:5:4]
    factors[:] = scale
    transform[:2, 2] = np.asarray(target) - factors * np.asarray(source)
    return transform


def mirror_and_turn(mirror: bool, angle: float) -> np.ndarray:
    """The transform that flips left and right if asked, then turns clockwise about the origin by `angle` radians."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]) @ scaling((-1 if mirror else 1, 1))


def apply(transform: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Transform points (..., 2)."""
    return np.asarray(points) @ transform[:2, :2].T + transform[:2, 2]


def apply_to_box(transform: np.ndarray, box: ArrayLike) -> np.ndarray:
    """Transform a box (4,) by a scale and a shift. A mirror or a turn would leave its corners out of order."""
    return apply(transform, np.reshape(box, (2, 2))).ravel()


def _fit(width: float, height: float, size: Size, max_stretch: float) -> tuple[float, float]:
    across, down = size[0] / width, size[1] / height
    return min(across, down * max_stretch), min(down, across * max_stretch)


def crop_scales(box: Corners, size: Size) -> tuple[float, float]:
    """The factors in x and y at which the pose network's input shows a box."""
    (x1, y1, x2, y2), with_margins = box, 1 + 2 * CROP_MARGIN
    return _fit(max(x2 - x1, 1.0) * with_margins, max(y2 - y1, 1.0) * with_margins, size, MAX_CROP_STRETCH)


def crop_from_image(box: Corners, size: Size) -> np.ndarray:
    """The transform that centres a box and its margin in the pose network's input."""
    (x1, y1, x2, y2), (across, down) = box, crop_scales(box, size)
    left, top = (size[0] - across * (x1 + x2)) / 2, (size[1] - down * (y1 + y2)) / 2
    return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])


def canvas_from_image(image_size: Size, size: Size) -> np.ndarray:
    """The transform that fits a whole image into the top left of the detector's input."""
    return scaling(_fit(*image_size, size, MAX_CANVAS_STRETCH))


def log_stretch(crop_transform: np.ndarray) -> float:
    """How much taller than life a crop shows its aircraft, as log2. The pose network is told this."""
    return math.log2(crop_transform[1, 1] / crop_transform[0, 0])


def warp(
    image: np.ndarray, target_from_image: np.ndarray, size: Size, padding: tuple[int, ...] = PADDING
) -> np.ndarray:
    """Resample an (H, W, C) image without aliasing, in time that depends on `size` rather than on the image."""
    # Plain floats, since NumPy would take longer over these few numbers than OpenCV does over a small crop.
    (a, b, c), (d, e, f), _ = target_from_image.tolist()
    left, right, top, bottom = (
        max(rounded(origin + pick(by_x * size[0], 0) + pick(by_y * size[1], 0)) + step, 0)
        for by_x, by_y, origin in cv2.invertAffineTransform(target_from_image[:2]).tolist()
        for rounded, pick, step in ((math.floor, min, -1), (math.ceil, max, 1))
    )
    region = image[top:bottom, left:right]
    if region.size == 0:
        return np.full((size[1], size[0], len(padding)), padding, np.uint8)
    c, f = c + a * left + b * top, f + d * left + e * top
    while min(scales := (math.hypot(a, d), math.hypot(b, e))) <= _UNALIASED:
        # Shrink in halves; a huge region first drops to 4x the target.
        across, down = (
            1.0 if scale > _UNALIASED else max(min(0.5, 4 * scale), 1 / side)
            for scale, side in zip(scales, size_of(region), strict=True)
        )
        if across == down == 1:
            break
        # Given factors and no size, OpenCV keeps to them exactly, so a half is the mean of two pixels throughout.
        region = cv2.resize(region, None, fx=across, fy=down, interpolation=cv2.INTER_LINEAR)
        a, d, b, e = a / across, d / across, b / down, e / down
    spare = size[1] - round(region.shape[0] * e), size[0] - round(region.shape[1] * a)
    if not (b or c or d or f) and 0 <= spare[0] < size[1] and 0 <= spare[1] < size[0]:
        scaled = cv2.resize(region, None, fx=a, fy=e)  # faster than a warp
        return (
            cv2.copyMakeBorder(scaled, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT, value=padding)
            if any(spare)
            else scaled
        )
    # OpenCV counts from pixel centres.
    transform = np.array([[a, b, c + (a + b - 1) / 2], [d, e, f + (d + e - 1) / 2]])
    return cv2.warpAffine(region, transform, size, flags=cv2.INTER_LINEAR, borderValue=padding)
