"""Things to paste that are no aircraft, so that neither a pasted edge nor standing out is a sign of one."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import crops
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.sprites import read_rgba

SIDE = 192
CENTRING = crops.scaling(1, (SIDE / 2, SIDE / 2))  # takes the middle of a decoy to the origin


def draw_decoy(cut_outs: Sequence[Path], backdrops: Backdrops, rng: np.random.Generator) -> np.ndarray:
    """(192, 192, 4) uint8 premultiplied RGBA: one of the cut-outs in any colour, or a polygon of some backdrop."""
    if cut_outs and rng.random() < 0.8:
        pixels = _cut_out(cut_outs[int(rng.integers(len(cut_outs)))])
        return np.ascontiguousarray(pixels[..., [*rng.permutation(3), 3]]) if rng.random() < 0.5 else pixels
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 12)))
    corners = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.5, 1, (len(angles), 1))
    mask = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [((corners + 1) * SIDE / 2).astype(np.int32)], (255,))
    return np.dstack([backdrops.draw(rng, (SIDE, SIDE)) * (mask[..., None] > 0), mask])


@cache
def _cut_out(path: Path) -> np.ndarray:
    premultiplied = cv2.cvtColor(read_rgba(path), cv2.COLOR_RGBA2mRGBA)
    extent = np.array(premultiplied.shape[1::-1])
    centring = crops.scaling(SIDE / extent.max(), extent / 2, (SIDE / 2, SIDE / 2))
    return crops.warp(premultiplied, centring, (SIDE, SIDE), (0, 0, 0, 0))
