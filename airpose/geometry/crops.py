"""How an image is cut and scaled for the networks, in training and in serving alike.

A transform is a 3x3 affine matrix on continuous pixels: (0, 0) is the top-left corner of the top-left pixel.
A size is (width, height), and a box is (x1, y1, x2, y2).
"""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from airpose.geometry import boxes

Size = tuple[int, int]

PADDING = (114, 114, 114)
CROP_MARGIN = 0.15  # of the box, on each side
MAX_CROP_STRETCH = 2.0
MAX_CANVAS_STRETCH = 1.25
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


def _fit(extent: np.ndarray, size: Size, max_stretch: float) -> np.ndarray:
    scale = np.divide(size, extent)
    return np.minimum(scale, scale.min(-1, keepdims=True) * max_stretch)


def crop_scales(box: np.ndarray, size: Size) -> np.ndarray:
    """(..., 2): the factors in x and y at which the pose network's input shows each of the boxes (..., 4)."""
    return _fit(np.maximum(boxes.extent(box), 1.0) * (1 + 2 * CROP_MARGIN), size, MAX_CROP_STRETCH)


def crop_from_image(box: np.ndarray, size: Size) -> np.ndarray:
    """The transform that centres a box and its margin in the pose network's input."""
    return scaling(crop_scales(box, size), boxes.centre(box), np.divide(size, 2))


def canvas_from_image(image_size: Size, size: Size) -> np.ndarray:
    """The transform that fits a whole image into the top left of the detector's input."""
    return scaling(_fit(np.array(image_size), size, MAX_CANVAS_STRETCH))


def log_stretch(crop_transform: np.ndarray) -> float:
    """How much taller than life a crop shows its aircraft, as log2. The pose network is told this."""
    return math.log2(crop_transform[1, 1] / crop_transform[0, 0])


def warp(
    image: np.ndarray, target_from_image: np.ndarray, size: Size, padding: tuple[int, ...] = PADDING
) -> np.ndarray:
    """Resample an (H, W, C) image without aliasing, in time that depends on `size` rather than on the image."""
    (a, b, c), (d, e, f) = cv2.invertAffineTransform(target_from_image[:2]).tolist()
    corners = [(a * x + b * y + c, d * x + e * y + f) for x in (0, size[0]) for y in (0, size[1])]
    left, top = (max(math.floor(min(values)) - 1, 0) for values in zip(*corners, strict=True))
    right, bottom = (max(math.ceil(max(values)) + 1, 0) for values in zip(*corners, strict=True))
    region = image[top:bottom, left:right]
    if region.size == 0:
        return np.full((size[1], size[0], len(padding)), padding, np.uint8)
    transform = target_from_image @ scaling(1, target=(left, top))
    while True:
        # Linear sampling aliases below half size, so shrink in halves; a huge region first drops to 4x the target.
        scales = map(math.hypot, *transform[:2, :2].tolist())
        steps = [
            1.0 if scale > 0.55 else max(min(0.5, 4 * scale), 1 / side)
            for scale, side in zip(scales, region.shape[1::-1], strict=True)
        ]
        if steps == [1, 1]:
            break
        # Given factors and no size, OpenCV keeps to them exactly, so a half is the mean of two pixels throughout.
        region = cv2.resize(region, None, fx=steps[0], fy=steps[1], interpolation=cv2.INTER_LINEAR)
        transform = transform @ scaling(np.reciprocal(steps))
    if not (transform[:2, 2].any() or transform[0, 1] or transform[1, 0]) and _fits(region, transform, size):
        scaled = cv2.resize(region, None, fx=transform[0, 0], fy=transform[1, 1])  # faster than a warp
        spare = size[1] - scaled.shape[0], size[0] - scaled.shape[1]
        return cv2.copyMakeBorder(scaled, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT, value=padding)
    # OpenCV counts from pixel centres.
    transform[:2, 2] += transform[:2, :2].sum(1) / 2 - 0.5
    return cv2.warpAffine(region, transform[:2], size, flags=cv2.INTER_LINEAR, borderValue=padding)


def _fits(image: np.ndarray, scale: np.ndarray, size: Size) -> bool:
    return 1 <= round(image.shape[1] * scale[0, 0]) <= size[0] and 1 <= round(image.shape[0] * scale[1, 1]) <= size[1]
