"""Decoded frames as a player shows them: deinterlaced, turned, mirrored, and with square pixels."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter


class Display:
    """For one video, and one frame at a time. Setting up a conversion costs more than running it."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter, self._decoder = VideoReformatter(), stream.codec_context
        # A container may overrule the pixel shape that the video starts with.
        stated = stream.sample_aspect_ratio
        self._overruled = {self._decoder.sample_aspect_ratio: stated} if stated else {}
        self._pixel_aspect = 0.0
        self._last_interlaced: av.VideoFrame | None = None

    def deferred(self, frame: av.VideoFrame) -> Callable[[], np.ndarray]:
        """For the frame that was just decoded, a function that gives its (H, W, 3) uint8 RGB pixels."""
        # Broadcasts and joined recordings change the shape at a key frame. The decoder learns of it a few frames early.
        if frame.key_frame or not self._pixel_aspect:
            coded = self._decoder.sample_aspect_ratio
            self._pixel_aspect = float(self._overruled.get(coded, coded) or 1)
        before, self._last_interlaced = self._last_interlaced, frame if frame.interlaced_frame else None
        return partial(self._pixels, frame, before, self._pixel_aspect)

    def _pixels(self, frame: av.VideoFrame, before: av.VideoFrame | None, pixel_aspect: float) -> np.ndarray:
        whole = _deinterlaced(frame, before) if frame.interlaced_frame else frame
        rgb = self._reformatter.reformat(whole, round(frame.width * pixel_aspect), format="rgb24")
        pixels: np.ndarray = rgb.to_ndarray()
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return np.ascontiguousarray(pixels)
        # A point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = cv2.transpose(pixels), c, b
        return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def _deinterlaced(frame: av.VideoFrame, before: av.VideoFrame | None) -> av.VideoFrame:
    """The frame at the time of its first field. With both fields, a moving aircraft is combed, and half are missed.

    A graph for each frame need not wait for the next one, and costs nothing for a frame that is dropped.
    """
    if before and (before.width, before.height, before.format.name) != (frame.width, frame.height, frame.format.name):
        before = None
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("bwdif", mode="send_frame"), graph.add("buffersink")).configure()
    for pushed in (before or frame, frame, None):
        graph.vpush(pushed)
    from_one_field = graph.vpull()
    return graph.vpull() if before else from_one_field  # with the frame before, what stands still keeps its detail
