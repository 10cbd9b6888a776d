"""Real aircraft as sprites: those that stand against a plain sky are cut out of their photos."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose_models.data.labels import AircraftLabel, LabelledImage
from airpose_models.data.photo_cache import cached_photo
from airpose_models.rendering.sprites import Sprite

_SIDE = 288  # pixels: the longest that an aircraft is kept
_MIN_SIDE = 80
_MARGIN = 0.06  # of the box's long side
_MAX_ROUGHNESS = 7.0  # grey levels by which the sky around the box may depart from a smooth one
_MIN_BOX_IOU = 0.8
_FILL = (0.12, 0.62)  # of its box, a silhouette covers; less is a fragment, and more has taken some sky
_MIN_WHOLENESS = 0.93  # of all that stands out, the share in the largest piece


def may_be_cut_out(image: LabelledImage) -> bool:
    """Whether the photo shows one whole aircraft, large enough."""
    match image.aircraft:
        case [label] if not (label.loose or label.difficult or label.truncated):
            return bool(boxes.long_side(label.box) >= _MIN_SIDE)
    return False


def cut_out(image: LabelledImage) -> Sprite | None:
    """The aircraft of a photo that `may_be_cut_out`; None unless the sky is plain and the outline fits the box."""
    return _cut_out(image.path, tuple(image.aircraft[0].box.tolist()))


@lru_cache(8192)
def _cut_out(path: Path, corners: tuple[float, ...]) -> Sprite | None:
    photo, box = cached_photo(path), np.array(corners)
    if (box[:2] < 2).any() or (box[2:] > np.subtract(photo.shape[1::-1], 2)).any():
        return None  # probably cut by the frame
    window = boxes.clipped(box + _MARGIN * boxes.long_side(box) * np.array([-1, -1, 1, 1]), photo.shape[1::-1])
    patch_from_photo = crops.scaling(min(1.0, _SIDE / float(boxes.long_side(box))), window[:2].round())
    width, height = (crops.apply(patch_from_photo, window[2:]) - 1).astype(int).tolist()
    patch, box = crops.warp(photo, patch_from_photo, (width, height)), crops.apply_to_box(patch_from_photo, box)
    sky, roughness = _smooth_sky(patch, box)
    if roughness > _MAX_ROUGHNESS:
        return None
    mask = _silhouette(np.abs(patch - sky).max(-1) > 10 + 2.5 * roughness, box)
    if mask is None:
        return None
    # The outermost pixels are half sky, which would draw a halo on any other ground.
    alpha = (2 * cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.7) - 1).clip(0, 1)[..., None]
    pixels = (np.dstack([patch, np.full(mask.shape, 255)]) * alpha).round().astype(np.uint8)
    return Sprite(pixels, AircraftLabel(box))


def _smooth_sky(patch: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
    """The quadratic (H, W, 3) that best fits the pixels outside the box, and how far those lie from it."""
    rows, columns = np.indices(patch.shape[:2], np.float32)
    outside = (columns < box[0] - 1) | (columns > box[2] + 1) | (rows < box[1] - 1) | (rows > box[3] + 1)
    x, y = columns / patch.shape[1], rows / patch.shape[0]
    terms = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])
    if outside.sum() < 100:
        return patch, np.inf
    sky = terms @ np.linalg.lstsq(terms[outside][::3], patch[outside][::3].astype(np.float32), 1e-3)[0]
    return sky, float(np.percentile(np.abs(patch[outside] - sky[outside]).max(-1), 85))


def _silhouette(stands_out: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """(H, W) uint8 of 0 and 1: the largest piece, with its holes filled."""
    closed = cv2.morphologyEx(stands_out.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    outline, mask = max(contours, key=cv2.contourArea), np.zeros_like(closed)
    cv2.fillPoly(mask, [outline], (1,))
    fits = boxes.iou(boxes.bounding(outline[:, 0] + 0.5), box) >= _MIN_BOX_IOU
    whole = (closed & mask).sum() >= _MIN_WHOLENESS * closed.sum()
    return mask if fits and whole and _FILL[0] < mask.sum() / boxes.area(box) < _FILL[1] else None
