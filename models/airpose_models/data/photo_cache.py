"""Keeps decoded photos in memory, since decoding one costs as much as the rest of a sample."""

from pathlib import Path

import numpy as np
import psutil

from airpose.errors import AirPoseError, TrainingInputError
from airpose.imaging.images import load_image
from airpose.system.parallel import usable_cores

_BUDGET_BYTES = psutil.virtual_memory().total // (2 * max(usable_cores(), 2))  # each core may have a process


class _PhotoCache:
    """Photos are drawn at random, so keeping the first that fit does as well as any eviction."""

    def __init__(self) -> None:
        self._photos: dict[Path, np.ndarray] = {}
        self._free_bytes = _BUDGET_BYTES

    def __call__(self, path: Path) -> np.ndarray:
        """(H, W, 3) uint8 RGB, shared between callers and so read-only."""
        if path in self._photos:
            return self._photos[path]
        try:
            photo = load_image(path)
        except AirPoseError as error:
            raise TrainingInputError(f"{path}: {error}") from error
        photo.flags.writeable = False
        if photo.nbytes <= self._free_bytes:
            self._photos[path] = photo
            self._free_bytes -= photo.nbytes
        return photo


cached_photo = _PhotoCache()
