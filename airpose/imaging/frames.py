"""An image to cut network inputs from. A large JPEG is decoded only as finely as those inputs need."""

import math

import numpy as np
from PIL import Image

from airpose.geometry import crops
from airpose.imaging.decoding import as_rgb, decode, from_pillow, upright_size
from airpose.imaging.headers import Header, as_damage, header_of, read_header
from airpose.imaging.lens import exif_hfov_deg
from airpose.imaging.sources import ImageSource, checked_array, read_encoded

_REDUCTIONS = (8, 4, 2)  # what a JPEG decoder can skip to
_OVERSAMPLING = 1.4  # decoded pixels for each of a network's input, so that resampling blurs no more than it would


class Frame:
    """`size` is the upright image's (width, height) as it was sent, and transforms are from its pixels."""

    def __init__(self, source: ImageSource, min_side: int = 2**31, scale: float = 0.0) -> None:
        """Decodes at least `min_side` pixels along the long side, and finely enough to be sampled at `scale`."""
        self._encoded, self._reduction = b"", 1
        self._header: Header | None = None
        if isinstance(source, np.ndarray):
            self.pixels = as_rgb(checked_array(source))  # (H, W, 3) uint8 RGB, perhaps smaller than `size`
        elif isinstance(source, Image.Image):
            with as_damage():
                self.pixels, self._header = from_pillow(source), header_of(source)
        else:
            encoded = read_encoded(source)
            self._header = read_header(encoded)
            if self._header.format == "JPEG":
                self._reduction = _reduction(max(min_side / max(self._header.size), scale * _OVERSAMPLING))
            self.pixels = decode(encoded, self._header, self._reduction)
            self._encoded = encoded if self._reduction > 1 else b""
        self.size = upright_size(self._header) if self._header and self._encoded else crops.size_of(self.pixels)

    @property
    def hfov_deg(self) -> float | None:
        """The horizontal field of view, if the image's EXIF gives it."""
        return exif_hfov_deg(self._header, self.size) if self._header and self._header.exif else None

    @property
    def pixel_count(self) -> int:
        """At full size."""
        return math.prod(self.size)

    def sharpen(self, scale: float) -> None:
        """Decode again if the pixels at hand are too coarse to be sampled at `scale`."""
        if self._header and (reduction := _reduction(scale * _OVERSAMPLING)) < self._reduction:
            self.pixels, self._reduction = decode(self._encoded, self._header, reduction), reduction

    def warp(self, target_from_image: np.ndarray, size: crops.Size) -> np.ndarray:
        if self._reduction > 1:
            target_from_image = target_from_image @ crops.scaling(np.divide(self.size, crops.size_of(self.pixels)))
        return crops.warp(self.pixels, target_from_image, size)


def _reduction(least_scale: float) -> int:
    return next((reduction for reduction in _REDUCTIONS if reduction * least_scale <= 1), 1)
