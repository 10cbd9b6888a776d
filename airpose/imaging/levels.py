"""Brings deep and floating-point pixels to eight bits. Industrial and thermal cameras seldom fill their range."""

import math

import cv2
import numpy as np

_SAMPLED_PIXELS = 250_000
_OUTLIERS_PERCENT = 0.01  # hot and dead pixels
_MIN_USED_SHARE = 0.25  # of the range; a thermal image lies in a narrow band, far from zero


def eight_bits(pixels: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, 3) of any numeric type, as uint8. White is the end of the fewest bits that hold the levels."""
    if pixels.dtype == np.uint8:
        return pixels
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / _SAMPLED_PIXELS))
    sampled = pixels[::step, ::step].astype(float)
    if not (levels := sampled[np.isfinite(sampled)]).size:
        return np.zeros(pixels.shape, np.uint8)
    darkest, brightest = np.percentile(levels, [_OUTLIERS_PERCENT, 100 - _OUTLIERS_PERCENT]).tolist()
    is_unit_range = pixels.dtype.kind == "f" and brightest < 2
    black, white = 0.0, 1.0 if is_unit_range else 2.0 ** max(int(brightest).bit_length(), 8) - 1
    if brightest > darkest and (brightest - darkest < _MIN_USED_SHARE * white or darkest < -0.1 * white):
        black, white = darkest, brightest
    bands = np.array_split(pixels, math.ceil(len(pixels) / 256))  # so that the floats take little memory
    scale = 255 / (white - black)
    return np.concatenate(
        [
            cv2.convertScaleAbs(np.fmax(band.astype("f4") - black, 0).clip(max=white - black), alpha=scale)
            for band in bands
        ]
    )
