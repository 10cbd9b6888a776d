"""Draws boxes, keypoints and body axes. The left side is red and the right green, like navigation lights."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike

from airpose.geometry import boxes, rotations
from airpose.keypoints import SKELETON
from airpose.results import Result, TrackedAircraft

Colour = tuple[int, int, int]

_LEFT, _RIGHT, _CENTRE, _BOX, _INK = (255, 70, 70), (60, 230, 110), (255, 215, 60), (255, 255, 255), (20, 24, 32)
_AXES = (_CENTRE, _RIGHT, (80, 160, 255))  # out of the nose, along the right wing, down
_SUBPIXEL_BITS = 4


def draw_result(image: np.ndarray, result: Result) -> np.ndarray:
    """A copy of the RGB image with the result on it."""
    canvas = image.copy()
    for aircraft in reversed(result.aircraft):
        points = {name: ((point.x, point.y), point.visible) for name, point in aircraft.keypoints.items() if point}
        attitude = aircraft.attitude
        angles = f"yaw {attitude.yaw_deg:.0f} pitch {attitude.pitch_deg:.0f} roll {attitude.roll_deg:.0f}"
        caption = f"{aircraft.size.label} | {angles}" if aircraft.size else angles
        caption = f"#{aircraft.track_id} {caption}" if isinstance(aircraft, TrackedAircraft) else caption
        draw_aircraft(canvas, np.array(aircraft.box.xyxy), points, attitude.quaternion.wxyz, caption)
    return canvas


def draw_aircraft(
    canvas: np.ndarray,
    box: np.ndarray,
    points: Mapping[str, tuple[ArrayLike, bool]],
    attitude: ArrayLike | None,
    caption: str = "",
) -> None:
    """Draw in place. `points` maps names to a place and whether the point is visible; hidden ones are hollow."""
    pen = max(1, round(max(canvas.shape) / 900))
    cv2.rectangle(canvas, _fixed(box[:2]), _fixed(box[2:]), _BOX, pen, cv2.LINE_AA, _SUBPIXEL_BITS)
    for start, end in SKELETON:
        if start in points and end in points:
            colour = _colour(start) if _colour(start) == _colour(end) else _CENTRE
            cv2.line(canvas, _fixed(points[start][0]), _fixed(points[end][0]), colour, pen, cv2.LINE_AA, _SUBPIXEL_BITS)
    for name, (place, visible) in points.items():
        radius, outline = (2 * pen + 1) << _SUBPIXEL_BITS, cv2.FILLED if visible else pen
        cv2.circle(canvas, _fixed(place), radius, _colour(name), outline, cv2.LINE_AA, _SUBPIXEL_BITS)
    if attitude is not None:
        length = min(0.12 * boxes.long_side(box), 40 * pen)
        origin = np.array([box[0] + length, box[3] - length])
        for axis, colour in zip(rotations.to_matrix(attitude).T, _AXES, strict=True):
            tip = _fixed(origin + length * axis[1:])
            cv2.arrowedLine(canvas, _fixed(origin), tip, colour, pen + 1, cv2.LINE_AA, _SUBPIXEL_BITS, 0.2)
    if caption:
        _write(canvas, caption, box[:2], pen)


def _colour(name: str) -> Colour:
    return _LEFT if name.startswith("left") else _RIGHT if name.startswith("right") else _CENTRE


def _fixed(point: ArrayLike) -> tuple[int, int]:
    """OpenCV's fixed-point coordinates, which count from pixel centres."""
    x, y = ((np.asarray(point) - 0.5) * 2**_SUBPIXEL_BITS).round().astype(int).tolist()
    return x, y


def _write(canvas: np.ndarray, text: str, corner: np.ndarray, pen: int) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5 * pen, pen)
    width, height = width + 8 * pen, height + 8 * pen
    left, top = max(0, min(int(corner[0]), canvas.shape[1] - width)), max(0, int(corner[1]) - height)
    cv2.rectangle(canvas, (left, top), (left + width, top + height), _INK, cv2.FILLED)
    cv2.putText(
        canvas,
        text,
        (left + 4 * pen, top + height - 6 * pen),
        cv2.FONT_HERSHEY_SIMPLEX,
        0.5 * pen,
        _BOX,
        pen,
        cv2.LINE_AA,
    )
