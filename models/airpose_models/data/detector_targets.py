"""What a detector is taught of a scene."""

import math

import numpy as np

from airpose.geometry import boxes
from airpose_models.data.labels import AircraftLabel
from airpose_models.data.scene import Scene
from airpose_models.data.sources import Sample
from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.detector import STRIDE

MAX_AIRCRAFT = 64  # in one sample; the rest count as difficult
_LOOSE_BOX_WEIGHT = 0.2
_SIGMA_SHARE = 0.11  # of a box's side


def targets(scene: Scene, settings: DetectorSettings) -> Sample:
    """The input `images`, and these, with maps at stride 8:

    - `true_boxes` (64, 4) in input pixels, and `true_weights` (64,), how exact each is; 0 marks a row that is not used
    - `background` (h, w): how sure it is that a cell shows no aircraft, unless it is in one of those boxes
    """
    labels = sorted(scene.labels(), key=lambda label: label.difficult)
    taught = [label for label in labels[:MAX_AIRCRAFT] if not label.difficult]
    background = scene.certainty[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].copy()
    for label in labels[len(taught) :]:
        left, top, right, bottom = label.box / STRIDE
        background[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = 0
    true_boxes, weights = np.zeros((MAX_AIRCRAFT, 4), np.float32), np.zeros(MAX_AIRCRAFT, np.float32)
    for row, label in enumerate(taught):
        true_boxes[row], weights[row] = label.box, _LOOSE_BOX_WEIGHT if label.loose else 1
    sample = {"images": scene.pixels, "true_boxes": true_boxes, "true_weights": weights, "background": background}
    return sample | (_centre_maps(taught, background) if settings.architecture == "centres" else {})


def _centre_maps(labels: list[AircraftLabel], background: np.ndarray) -> Sample:
    """A Gaussian for each aircraft, and its box under it."""
    rows, columns = (np.arange(side) + 0.5 for side in background.shape)
    heat, box_weights = np.zeros((2, *background.shape), np.float32)
    heat_weights, cell_boxes = background.copy(), np.zeros((*heat.shape, 4), np.float32)
    for label in labels:
        x, y = boxes.centre(label.box) / STRIDE
        sigma_x, sigma_y = np.maximum((label.box[2:] - label.box[:2]) / STRIDE * _SIGMA_SHARE, 0.45)
        bump = np.outer(np.exp(-0.5 * ((rows - y) / sigma_y) ** 2), np.exp(-0.5 * ((columns - x) / sigma_x) ** 2))
        bump /= bump.max()
        owned = (bump > heat) & (bump > 0.02)
        heat[owned], cell_boxes[owned] = bump[owned], label.box
        # A large aircraft covers many cells, and would otherwise drown the small ones.
        heat_weights[owned] = min(2.0, 3 / bump.sum() ** 0.5)
        exactness = _LOOSE_BOX_WEIGHT if label.loose else 1
        box_weights[owned] = (bump**2 * (bump > 0.2))[owned] / (bump**2).sum() * exactness
    return {"heat": heat, "heat_weights": heat_weights, "boxes": cell_boxes, "box_weights": box_weights}
