"""Writes rendered pictures as a labelled folder, with a contact sheet to check them by."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import crops
from airpose.geometry.crops import size_of
from airpose.imaging.images import save_image
from airpose.imaging.marks import draw_aircraft
from airpose.keypoints import KEYPOINTS
from airpose_models.data.label_files import write_labels
from airpose_models.data.labels import AircraftLabel, LabelledImage, Picture, PointState
from airpose_models.rendering.backdrops import PLAIN_SKY
from airpose_models.rendering.surfaces import surface_path

_TILE, _COLUMNS, _TILES = (360, 240), 4, 24


def write_dataset(folder: Path, pictures: Iterable[Picture], count: int, single: bool = True) -> None:
    """`count` is how many pictures will come, so that the sheet can sample them evenly."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images: list[LabelledImage] = []
    tiles: list[np.ndarray] = []
    for index, picture in enumerate(pictures):
        path = folder / "images" / f"{index:06d}.{'png' if picture.pixels.shape[2] == 4 else 'jpg'}"
        save_image(path, picture.pixels)
        if picture.surface is not None:
            surface_path(path).parent.mkdir(exist_ok=True)
            save_image(surface_path(path), picture.surface)
        images.append(LabelledImage(path, picture.aircraft, single=single))
        if index >= len(tiles) * count / _TILES:
            tiles.append(labelled_tile(picture, _TILE)[0])
    write_labels(folder, images)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMNS)
    rows = [np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)]
    save_image(folder / "contact-sheet.jpg", np.vstack(rows))


def labelled_tile(picture: Picture, tile_size: crops.Size, fill: float = 1) -> tuple[np.ndarray, list[AircraftLabel]]:
    """The picture with its labels drawn, over a share `fill` of a tile; and the labels as they lie in it."""
    pixels, size = picture.pixels, size_of(picture.pixels)
    if pixels.shape[2] == 4:
        pixels = cv2.add(
            np.ascontiguousarray(pixels[..., :3]), ((1 - pixels[..., 3:] / 255) * PLAIN_SKY).astype(np.uint8)
        )
    transform = crops.scaling(fill * np.divide(tile_size, size).min(), np.divide(size, 2), np.divide(tile_size, 2))
    tile = crops.warp(pixels, transform, tile_size, PLAIN_SKY if picture.pixels.shape[2] == 4 else crops.PADDING)
    labels = [label.moved(transform, label.box.reshape(2, 2)) for label in picture.aircraft]
    for label in labels:
        points = {
            KEYPOINTS[index]: (label.points[index], label.states[index] == PointState.VISIBLE)
            for index in np.flatnonzero(label.placed)
        }
        draw_aircraft(tile, label.box, points, label.attitude)
    return tile, labels
