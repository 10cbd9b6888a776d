"""What stands behind an aircraft: part of a photo, or a drawn sky with clouds, ground and buildings."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry.crops import Size
from airpose_models.data.photo_cache import cached_photo
from airpose_models.rendering.randomisation import ALL_ON, Randomisation, Switches, log_uniform

PLAIN_SKY = (150, 180, 215)


class Backdrops:
    def __init__(self, photos: Sequence[Path] = (), switches: Switches = ALL_ON) -> None:
        self.photos = photos if Randomisation.PHOTO_BACKGROUNDS in switches else ()
        self._rendered = Randomisation.RENDERED_BACKGROUNDS in switches

    def draw(self, rng: np.random.Generator, size: Size, shares: tuple[float, float] = (0.25, 1)) -> np.ndarray:
        """(H, W, 3) uint8 RGB, free of aircraft. The share of a photo's width that shows lies within `shares`."""
        if self.photos and (not self._rendered or rng.random() < 0.82):
            return _part_of(cached_photo(self.photos[int(rng.integers(len(self.photos)))]), rng, size, shares)
        return _airfield(rng, size) if self._rendered else np.full((size[1], size[0], 3), PLAIN_SKY, np.uint8)


def _part_of(photo: np.ndarray, rng: np.random.Generator, size: Size, shares: tuple[float, float]) -> np.ndarray:
    height, width = photo.shape[:2]
    columns = max(1, int(width * rng.uniform(*shares)))
    rows = int(np.clip(columns * size[1] / size[0] * rng.uniform(0.6, 1.5), 1, height))
    left, top = rng.integers(width - columns + 1), rng.integers(height - rows + 1)
    part = cv2.resize(photo[top : top + rows, left : left + columns], size)
    return cv2.flip(part, 1) if rng.random() < 0.5 else part


def _airfield(rng: np.random.Generator, size: Size) -> np.ndarray:
    width, height = size
    zenith = rng.uniform(120, 250) * (1 - rng.random() * np.array([0.65, 0.4, 0]))
    haze = rng.uniform(170, 245) * rng.uniform(0.92, 1.04, 3)
    sky = np.linspace(zenith, haze, 12)[:, None] + rng.normal(0, rng.uniform(0, 12), (12, int(rng.integers(3, 14)), 1))
    image = cv2.resize(sky.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.3:
        return image
    horizon = int(height * rng.uniform(0.15, 0.8))
    for _ in range(rng.integers(0, 25)):  # hangars, masts and trees
        left, wide, tall = (
            rng.integers(width),
            log_uniform(rng, 0.004, 0.3) * width,
            log_uniform(rng, 0.02, 0.35) * height,
        )
        colour = rng.uniform(30, 235) * rng.uniform(0.8, 1.08, 3)
        cv2.rectangle(image, (int(left), int(horizon - tall)), (int(left + wide), horizon), colour.tolist(), -1)
    for top in [horizon, *np.sort(rng.integers(horizon, height, rng.integers(0, 6)))]:  # strips of grass and tarmac
        image[top:] = rng.uniform(50, 200) * (
            np.array([0.75, 0.85, 0.45]) if rng.random() < 0.4 else rng.uniform(0.92, 1, 3)
        )
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
