"""A sheet of one mesh from six sides, with its landmarks drawn and numbered, to check them by."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import rotations
from airpose.imaging.images import save_image
from airpose.keypoints import KEYPOINTS
from airpose_models.rendering.datasets import labelled_tile
from airpose_models.rendering.meshes import Mesh
from airpose_models.rendering.sprites import SpriteRecipe, rasteriser_for, render_sprite
from airpose_models.rendering.views import View

_TILE = (720, 480)
_VIEWS_DEG = {  # yaw, pitch and roll
    "left side": (-90, 0, 0),
    "right side": (90, 0, 0),
    "above": (90, 0, 90),
    "below": (90, 0, -90),
    "front": (180, -8, 0),
    "behind, from the left": (-40, 15, -15),
}
_INK = (20, 24, 32)


def write_preview(mesh: Mesh, path: Path) -> None:
    recipe, tiles = SpriteRecipe(bounds=_TILE, switches=frozenset()), []
    with closing(rasteriser_for(recipe)) as rasteriser, rasteriser.uploaded(mesh) as uploaded:
        for title, angles in _VIEWS_DEG.items():
            view = View(rotations.from_euler(np.radians(angles)), 18.0, np.array([0, 0, -1.0]), np.ones(3))
            sprite = render_sprite(rasteriser, uploaded, mesh, recipe, view, seed=0)
            tile, [label] = labelled_tile(sprite.picture, _TILE, fill=0.88)
            for index in np.flatnonzero(label.placed):
                _write(tile, str(index + 1), label.points[index] + (5, -6))
            _write(tile, title, np.array([8, 18]))
            tiles.append(tile)
    legend = np.full((70, 2 * _TILE[0], 3), 240, np.uint8)
    for place, name in enumerate(KEYPOINTS):
        _write(legend, f"{place + 1} {name}", np.array([8 + place % 5 * 286, 18 + place // 5 * 22]))
    path.parent.mkdir(parents=True, exist_ok=True)
    save_image(path, np.vstack([*(np.hstack(tiles[start : start + 2]) for start in range(0, 6, 2)), legend]))


def _write(canvas: np.ndarray, text: str, corner: np.ndarray) -> None:
    cv2.putText(canvas, text, corner.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _INK, 1, cv2.LINE_AA)
