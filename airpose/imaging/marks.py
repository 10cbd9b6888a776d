"""Draws one aircraft's box, keypoints and body axes. The left side is red and the right green, like its lights."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike

from airpose.geometry import boxes, rotations
from airpose.keypoints import SKELETON

type Colour = tuple[int, int, int]

WHITE = (255, 255, 255)
_LEFT, _RIGHT, _CENTRE = (255, 70, 70), (60, 230, 110), (255, 215, 60)
_AXES = (_CENTRE, _RIGHT, (80, 160, 255))  # out of the nose, along the right wing, down
_SUBPIXEL_BITS = 4
_PIXELS_FOR_EACH_OF_THE_PEN = 450  # of the aircraft's long side


def draw_aircraft(
    canvas: np.ndarray, box: np.ndarray, points: Mapping[str, tuple[ArrayLike, bool]], attitude: ArrayLike | None
) -> None:
    """Draw in place. `points` maps names to a place and whether the point is visible; hidden ones are hollow."""
    side = float(boxes.long_side(box))
    pen = max(1, round(side / _PIXELS_FOR_EACH_OF_THE_PEN))
    draw_box(canvas, box, pen)
    for start, end in SKELETON:
        if start in points and end in points:
            colour = _colour(start) if _colour(start) == _colour(end) else _CENTRE
            draw_line(canvas, points[start][0], points[end][0], colour, pen)
    radius = round(max(side / 130, 1.8) * 2**_SUBPIXEL_BITS)
    for name, (place, visible) in points.items():
        outline = cv2.FILLED if visible else pen
        cv2.circle(canvas, _fixed(place), radius, _colour(name), outline, cv2.LINE_AA, _SUBPIXEL_BITS)
    if attitude is not None:
        length = 0.11 * side
        origin = np.clip([box[0] + length, box[3] - length], length, np.subtract(canvas.shape[1::-1], length))
        for axis, colour in zip(rotations.to_matrix(attitude).T, _AXES, strict=True):
            tip = _fixed(origin + length * axis[1:])
            cv2.arrowedLine(canvas, _fixed(origin), tip, colour, pen + (side > 150), cv2.LINE_AA, _SUBPIXEL_BITS, 0.2)


def draw_box(canvas: np.ndarray, box: np.ndarray, pen: int) -> None:
    cv2.rectangle(canvas, _fixed(box[:2]), _fixed(box[2:]), WHITE, pen, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_line(canvas: np.ndarray, start: ArrayLike, end: ArrayLike, colour: Colour, pen: int) -> None:
    cv2.line(canvas, _fixed(start), _fixed(end), colour, pen, cv2.LINE_AA, _SUBPIXEL_BITS)


def _colour(name: str) -> Colour:
    return _LEFT if name.startswith("left") else _RIGHT if name.startswith("right") else _CENTRE


def _fixed(point: ArrayLike) -> tuple[int, int]:
    """OpenCV's fixed-point coordinates, which count from pixel centres."""
    x, y = np.asarray(point).tolist()
    return round((x - 0.5) * 2**_SUBPIXEL_BITS), round((y - 0.5) * 2**_SUBPIXEL_BITS)
