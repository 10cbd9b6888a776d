"""Draws a result on its image. A small aircraft is shown enlarged in an inset, and no label covers any aircraft."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose.imaging.marks import WHITE, draw_aircraft, draw_box, draw_line
from airpose.results import Aircraft, Result, TrackedAircraft

_INK = (20, 24, 32)
# In pixels of an image of up to 1,280. They grow with a larger one, which is looked at reduced.
_USUAL_SIDE, _SMALL_SIDE, _INSET, _FONT, _GAP = 1280, 70, (200, 120), 13, 4
_INSET_FILL = 0.8


class _Room:
    """Hands out places on the canvas that cover neither an aircraft nor each other."""

    def __init__(self, size: crops.Size, taken: np.ndarray, gap: int) -> None:
        self._size, self._taken, self._gap = np.array(size), taken, gap

    def beside(self, box: np.ndarray, size: crops.Size) -> np.ndarray | None:
        (x1, y1, x2, y2), (width, height), gap = box.tolist(), size, self._gap
        rows = product((y1 - gap - height, y2 + gap), (x1, x2 - width))
        return self._first_free([*((x, y) for y, x in rows), (x2 + gap, y1), (x1 - gap - width, y1)], size)

    def along_an_edge(self, size: crops.Size) -> np.ndarray | None:
        """The places are fixed, so that an inset stays put in a video. The ground comes before the sky."""
        across = range(self._gap, self._size[0] - size[0], size[0] + self._gap)
        return self._first_free(
            [(x, y) for y in (self._size[1] - size[1] - self._gap, self._gap) for x in across], size
        )

    def _first_free(self, corners: Sequence[tuple[float, float]], size: crops.Size) -> np.ndarray | None:
        if not corners or (self._size < size).any():
            return None
        starts = np.clip(corners, 0, self._size - size).astype(int)
        places = np.hstack([starts, starts + size])
        free = places[~boxes.shared_area(places[:, None], self._taken).any(1)][:1]
        self._taken = np.vstack([self._taken, free])
        return free[0] if len(free) else None


def draw_result(image: np.ndarray, result: Result) -> np.ndarray:
    """A copy of the RGB image with the result on it."""
    canvas, unit = image.copy(), max(1.0, max(image.shape) / _USUAL_SIDE)
    named = sorted((getattr(own, "track_id", number), own) for number, own in enumerate(result.aircraft, 1))
    found = np.array([own.box.xyxy for _, own in named]).reshape(-1, 4)
    framed = found + _GAP * unit * np.array([-1, -1, 1, 1])
    room = _Room(crops.size_of(image), framed, round(_GAP * unit))
    labels: list[tuple[np.ndarray, np.ndarray, np.ndarray | None]] = []  # a box, its label, and a shorter one
    for (number, aircraft), box, frame in zip(named, found, framed, strict=True):
        name, font_px = _name(number, aircraft), round(_FONT * unit)
        label = _label((f"{name}  {aircraft.size.label if aircraft.size else ''}", _angles(aircraft)), font_px)
        if boxes.long_side(box) >= _SMALL_SIDE * unit:
            _mark(canvas, aircraft, np.eye(3))
            labels.append((frame, label, _label((name,), font_px)))
            continue
        draw_box(canvas, frame, round(unit))
        width, height = round(_INSET[0] * unit), round(_INSET[1] * unit)
        if (place := room.along_an_edge((width, height + len(label)))) is not None:
            _put(canvas, _inset(image, aircraft, label, (width, height)), place)
            start = boxes.centre(frame).clip(place[:2], place[2:])
            draw_line(canvas, start, start.clip(frame[:2], frame[2:]), WHITE, round(unit))
        labels.append((frame, _label((name,), font_px), None))
    for frame, label, shorter in labels:
        for own in (label, shorter):
            if own is not None and (place := room.beside(frame, crops.size_of(own))) is not None:
                _put(canvas, own, place)
                break
        else:
            if shorter is not None:  # the aircraft fills the picture, and a corner of its box is mostly empty
                _put(canvas, label, np.maximum(frame, 0).astype(int))
    return canvas


def _name(number: int, aircraft: Aircraft) -> str:
    identity = aircraft.identity if isinstance(aircraft, TrackedAircraft) else None
    return identity.name if identity else f"#{number}"


def _angles(aircraft: Aircraft) -> str:
    own, world = aircraft.attitude, aircraft.world_attitude
    turn = f"heading {round(world.heading_deg) % 360}°" if world else f"yaw {own.yaw_deg:z.0f}°"
    pitch, roll = (world or own).pitch_deg, (world or own).roll_deg
    return f"{turn} pitch {pitch:z.0f}° roll {roll:z.0f}° ±{own.uncertainty_deg:.0f}°"


def _mark(canvas: np.ndarray, aircraft: Aircraft, transform: np.ndarray) -> None:
    shown = {name: point for name, point in aircraft.keypoints.items() if point}
    places = crops.apply(transform, np.reshape([(point.x, point.y) for point in shown.values()], (-1, 2)))
    points = {name: (place, point.visible) for (name, point), place in zip(shown.items(), places, strict=True)}
    draw_aircraft(canvas, crops.apply_to_box(transform, aircraft.box.xyxy), points, aircraft.attitude.quaternion.wxyz)


def _inset(image: np.ndarray, aircraft: Aircraft, label: np.ndarray, size: crops.Size) -> np.ndarray:
    """The aircraft enlarged to that size, above its label."""
    box = np.array(aircraft.box.xyxy)
    scale = _INSET_FILL * (size / np.maximum(boxes.extent(box), 1)).min()
    transform = crops.scaling(scale, boxes.centre(box), np.divide(size, 2))
    picture = crops.warp(image, transform, size)
    _mark(picture, aircraft, transform)
    inset = cv2.copyMakeBorder(picture, 0, len(label), 0, 0, cv2.BORDER_CONSTANT, value=_INK)
    fitting = cv2.resize(label, (min(label.shape[1], size[0]), len(label)), interpolation=cv2.INTER_AREA)
    _put(inset, fitting, np.array([0, size[1]]))
    return inset


@lru_cache(256)
def _label(lines: tuple[str, ...], font_px: int) -> np.ndarray:
    """(H, W, 3) uint8, shared between callers."""
    margin, line_px = font_px // 3, round(1.25 * font_px)
    width = max(cv2.getTextSize((0, 0), line, (0, 0), _font(), font_px)[2] for line in lines) + 2 * margin
    label = np.full((len(lines) * line_px + margin, width, 3), _INK, np.uint8)
    for row, line in enumerate(lines, 1):
        cv2.putText(label, line, (margin, row * line_px - margin // 2), WHITE, _font(), font_px)
    return label


@lru_cache
def _font() -> "cv2.FontFace":
    return cv2.FontFace("sans")


def _put(canvas: np.ndarray, pixels: np.ndarray, corner: np.ndarray) -> None:
    region = canvas[corner[1] : corner[1] + pixels.shape[0], corner[0] : corner[0] + pixels.shape[1]]
    region[:] = pixels[: region.shape[0], : region.shape[1]]
