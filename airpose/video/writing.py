"""Writes frames as a video, each at its own time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from airpose.errors import InvalidVideoError

_TICK = Fraction(1, 90_000)
_CODECS = {
    **dict.fromkeys([".mp4", ".mov", ".mkv"], ("libx264", {"preset": "veryfast", "crf": "20"})),
    ".webm": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30"}),
}


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Gives a function that takes RGB pixels and their time in seconds. After an error, the file is still whole."""
    if path.suffix.lower() not in _CODECS:
        raise InvalidVideoError(f"{path} must end in one of {', '.join(_CODECS)}")
    codec, options = _CODECS[path.suffix.lower()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as video:
        stream = video.add_stream(codec, 30, options)
        assert isinstance(stream, av.VideoStream)
        stream.time_base = stream.codec_context.time_base = _TICK
        last = -1

        def write(pixels: np.ndarray, time_s: float) -> None:
            nonlocal last
            if last < 0:  # the colour planes have half the size, so the sides must be even
                stream.height, stream.width = (side + side % 2 for side in pixels.shape[:2])
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            last = max(round(time_s / _TICK), last + 90)
            frame.pts, frame.time_base = last, _TICK
            video.mux(stream.encode(frame))

        try:
            yield write
        finally:
            if last >= 0:
                video.mux(stream.encode())
