"""JPEGs to time with, made from the bundle's own reference render."""

import math

import cv2
import numpy as np

from airpose.bundle import REFERENCE, Bundle, read_arrays
from airpose.geometry import crops

SIZES = {"640": (640, 427), "1080p": (1920, 1080), "24mp": (6000, 4000)}
_GRAIN = 4  # grey levels; a smooth picture would decode far faster than a photo


def scene(bundle: Bundle, size: crops.Size, aircraft: int) -> bytes:
    """The render tiled once for each aircraft."""
    tile = read_arrays(bundle.folder / REFERENCE)["images"][0]
    columns = math.ceil(math.sqrt(aircraft))
    blank = np.full_like(tile, tile[0].mean(0).round())
    tiles = [tile] * aircraft + [blank] * (-aircraft % columns)
    grid = np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
    grain = np.random.default_rng(0).integers(2 * _GRAIN + 1, size=(size[1], size[0], 3), dtype=np.uint8)
    pixels = cv2.add(cv2.cvtColor(cv2.resize(grid, size), cv2.COLOR_RGB2BGR), grain)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
