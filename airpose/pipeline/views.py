"""The detector's views of a frame: the whole of it, and for far aircraft a grid of tiles that overlap.

Every view has the detector's own input size, so a GPU needs one engine whatever the frame and the scale.
"""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from airpose.geometry import crops

LARGE_FRAME_SIDE = 1200  # pixels: from here up, a frame is searched more finely by default
_OVERLAP = 32  # pixels of the input. An aircraft that no tile holds whole is large enough for the whole view
_SEAM = 2  # a box this near a tile's inner edge is probably cut by it


class View(NamedTuple):
    transform: np.ndarray  # from the image to the detector's input; a scale and a shift
    limits: np.ndarray  # (4,) in the input: a find that reaches beyond them is left to another view
    is_tile: bool


@lru_cache(64)
def views_of(frame_size: crops.Size, input_size: crops.Size, scale: int) -> tuple[View, ...]:
    """The whole frame first, then tiles with about `scale` squared times its area."""
    whole = View(crops.canvas_from_image(frame_size, input_size), np.array([-1, -1, 1, 1]) * math.inf, False)
    if scale == 1:
        return (whole,)
    step = np.subtract(input_size, _OVERLAP)
    # A panorama takes the same tiles in fewer rows, and an upright frame the same area on its side.
    grids = [(step * (scale**2 // rows, rows) + _OVERLAP).tolist() for rows in range(scale, 0, -1)]
    upright = frame_size[1] > frame_size[0]
    canvases = [(height, width) if upright else (width, height) for width, height in grids]
    fine = max((crops.canvas_from_image(frame_size, canvas) for canvas in canvases), key=np.linalg.det)
    extent = np.round(fine.diagonal()[:2] * frame_size)
    counts = np.maximum(np.ceil((extent - _OVERLAP) / step), 1).astype(int)
    tiles = []
    for row, column in product(*map(range, counts[::-1])):
        place = np.array([column, row])
        corner = np.round(place * np.maximum(extent - input_size, 0) / np.maximum(counts - 1, 1))
        inner = np.concatenate([place > 0, place < counts - 1])
        limits = np.where(inner, [_SEAM, _SEAM, *np.subtract(input_size, _SEAM)], whole.limits)
        tiles.append(View(crops.scaling(1, corner) @ fine, limits, True))
    return (whole, *tiles)
