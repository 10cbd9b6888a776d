"""Arithmetic on boxes (..., 4), as x1, y1, x2, y2."""

import numpy as np

_CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)


def extent(boxes: np.ndarray) -> np.ndarray:
    """(..., 2): width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(extent(boxes), 0).prod(-1)


def centre(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def long_side(boxes: np.ndarray) -> np.ndarray:
    return extent(boxes).max(-1)


def shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lower, upper = np.maximum(first, second), np.minimum(first, second)
    shared: np.ndarray = upper[..., 2:] - lower[..., :2]
    return np.maximum(shared, 0).prod(-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = shared_area(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-9)


def bounding(points: np.ndarray) -> np.ndarray:
    """The box around points (N, 2)."""
    return np.concatenate([points.min(0), points.max(0)])


def ellipse(box: np.ndarray) -> np.ndarray:
    """Points (32, 2) that fill a box (4,), and turn about as its aircraft would."""
    return centre(box) + extent(box) / 2 * _CIRCLE


def clipped(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Cut to an image of (width, height)."""
    return np.clip(boxes, 0, (*size, *size))


def suppress_overlaps(boxes: np.ndarray, scores: np.ndarray, max_iou: float) -> list[int]:
    """Indices of the boxes (N, 4) that no better kept box overlaps by more than `max_iou`, best first."""
    if len(boxes) < 2:
        return list(range(len(boxes)))
    order, kept = np.argsort(-scores, kind="stable").tolist(), []
    overlapping, beaten = iou(boxes[:, None], boxes) > max_iou, np.zeros(len(boxes), bool)
    for index in order:
        if not beaten[index]:
            kept.append(index)
            beaten |= overlapping[index]
    return kept
