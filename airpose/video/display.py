"""Decoded frames as a player shows them: turned, mirrored, and with square pixels."""

from collections.abc import Callable
from functools import partial

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter


class Display:
    """For one video, and one frame at a time. Setting up a conversion costs more than running it."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter, self._decoder = VideoReformatter(), stream.codec_context
        # A container may overrule the pixel shape that the video starts with.
        stated = stream.sample_aspect_ratio
        self._overruled = {self._decoder.sample_aspect_ratio: stated} if stated else {}
        self._pixel_aspect = 0.0

    def deferred(self, frame: av.VideoFrame) -> Callable[[], np.ndarray]:
        """For the frame that was just decoded, a function that gives its (H, W, 3) uint8 RGB pixels."""
        # Broadcasts and joined recordings change the shape at a key frame. The decoder learns of it a few frames early.
        if frame.key_frame or not self._pixel_aspect:
            coded = self._decoder.sample_aspect_ratio
            self._pixel_aspect = float(self._overruled.get(coded, coded) or 1)
        return partial(self._pixels, frame, self._pixel_aspect)

    def _pixels(self, frame: av.VideoFrame, pixel_aspect: float) -> np.ndarray:
        rgb = self._reformatter.reformat(frame, round(frame.width * pixel_aspect), format="rgb24")
        pixels: np.ndarray = rgb.to_ndarray()
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return np.ascontiguousarray(pixels)
        # A point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = cv2.transpose(pixels), c, b
        return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
