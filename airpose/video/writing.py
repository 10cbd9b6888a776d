"""Writes frames as a video, each at its own time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from airpose.errors import InvalidVideoError
from airpose.geometry.crops import Size, size_of
from airpose.system.files import replacing


class _Kind(NamedTuple):
    container: str
    codec: str
    options: dict[str, str]


_TICK = Fraction(1, 90_000)
_MIN_STEP = 90  # ticks: Matroska counts milliseconds
_H264 = ("libx264", {"preset": "veryfast", "crf": "20"})
_KINDS = {
    ".mp4": _Kind("mp4", *_H264),
    ".mov": _Kind("mov", *_H264),
    ".mkv": _Kind("matroska", *_H264),
    ".webm": _Kind("webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30"}),
}


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Gives a function that takes RGB pixels and their time in seconds.

    The file takes its place when the block ends. After an error or an interruption, it holds the frames until then.
    """
    if path.suffix.lower() not in _KINDS:
        raise InvalidVideoError(f"{path} must end in one of {', '.join(_KINDS)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        encoder: _Encoder | None = None

        def write(pixels: np.ndarray, time_s: float) -> None:
            nonlocal encoder
            if encoder is None:
                encoder = _Encoder(stack.enter_context(replacing(path)), _KINDS[path.suffix.lower()], size_of(pixels))
                stack.callback(encoder.close)
            encoder.write(pixels, time_s)

        try:
            yield write
        finally:
            stack.close()  # as a success, whatever happened


class _Encoder:
    def __init__(self, path: Path, kind: _Kind, size: Size) -> None:
        self._video, self._reformatter, self._last = (
            av.open(f"file:{path}", "w", kind.container),
            VideoReformatter(),
            -_MIN_STEP,
        )
        stream = self._video.add_stream(kind.codec, 30, kind.options)
        assert isinstance(stream, av.VideoStream)
        self._stream, context = stream, stream.codec_context
        stream.time_base = context.time_base = _TICK
        # The colour planes have half the size, so the sides must be even.
        context.width, context.height = (side + side % 2 for side in size)
        # Without these tags a player guesses the colours from the picture's size.
        context.colorspace, context.color_range = Colorspace.ITU709, ColorRange.MPEG
        context.color_primaries, context.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    def write(self, pixels: np.ndarray, time_s: float) -> None:
        context = self._stream.codec_context
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(pixels, "rgb24"),
            context.width,
            context.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        self._last = max(round(time_s / _TICK), self._last + _MIN_STEP)
        frame.pts, frame.time_base = self._last, _TICK
        self._video.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._video:
            self._video.mux(self._stream.encode())
