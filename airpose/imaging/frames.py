"""An image to cut network inputs from. A large JPEG is decoded only as finely as those inputs need."""

import math

import numpy as np

from airpose.geometry import crops
from airpose.imaging.images import ImageSource, decode, load_image, read_encoded, read_header, size_of

_REDUCTIONS = (8, 4, 2)  # what a JPEG decoder can skip to
_OVERSAMPLING = 1.4  # decoded pixels for each of a network's input, so that resampling blurs no more than it would


class Frame:
    """`size` is the upright image's (width, height) as it was sent, and transforms are from its pixels."""

    def __init__(self, source: ImageSource, min_side: int = 2**31, scale: float = 0.0) -> None:
        """Decodes at least `min_side` pixels along the long side, and finely enough to be sampled at `scale`."""
        self._encoded = b""
        if isinstance(source, np.ndarray):
            self._pixels = load_image(source)
            self.size = size_of(self._pixels)
            return
        encoded = read_encoded(source)
        header = read_header(encoded)
        long, short = max(header.size), min(header.size)
        # The decoder turns the image upright, which shows in the reduced sides unless they come out equal.
        reducible = header.format in ("JPEG", "MPO") and not 0 < long - short < _REDUCTIONS[0]
        reduction = _reduction(max(min_side / long, scale * _OVERSAMPLING)) if reducible else 1
        self._pixels = decode(encoded, header, reduction)
        self.size = size_of(self._pixels)
        if reduction > 1:
            self.size = (long, short) if self.size[0] > self.size[1] else (short, long)
            self._encoded, self._header, self._reduction = encoded, header, reduction

    @property
    def pixel_count(self) -> int:
        """At full size."""
        return math.prod(self.size)

    def sharpen(self, scale: float) -> None:
        """Decode again if the pixels at hand are too coarse to be sampled at `scale`."""
        if self._encoded and (reduction := _reduction(scale * _OVERSAMPLING)) < self._reduction:
            self._pixels, self._reduction = decode(self._encoded, self._header, reduction), reduction

    def warp(self, target_from_image: np.ndarray, size: crops.Size) -> np.ndarray:
        if self._encoded:
            target_from_image = target_from_image @ crops.scaling(np.divide(self.size, size_of(self._pixels)))
        return crops.warp(self._pixels, target_from_image, size)


def _reduction(least_scale: float) -> int:
    return next((reduction for reduction in _REDUCTIONS if reduction * least_scale <= 1), 1)
