"""`airpose track`."""

import json
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column, Table
from typer import Argument, BadParameter, Option

from airpose import Estimator
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.imaging.drawing import draw_result
from airpose.options import DEFAULT_MIN_SCORE
from airpose.results import TrackedAircraft, TrackedResult


def track(
    source: Annotated[str, Argument(help="A video file, or a stream's URL such as rtsp://camera/live.")],
    as_json: Annotated[bool, Option("--json", help="One JSON result a line.")] = False,
    draw: Annotated[Path | None, Option(dir_okay=False, help="Write the video here with its tracks drawn.")] = None,
    live: Annotated[
        bool | None, Option(help="Drop frames rather than fall behind. Default: for RTSP and other stream protocols.")
    ] = None,
    min_score: shared.MinScore = DEFAULT_MIN_SCORE,
    hfov_deg: shared.Hfov = None,
    camera_heading_deg: shared.CameraHeading = None,
    camera_pitch_deg: float | None = None,
    camera_roll_deg: float | None = None,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
    detector_scale: shared.DetectorScale = 1,
) -> None:
    """Follow each aircraft through a video, and list the tracks at its end. Ctrl-C ends a live stream."""
    from airpose.video import track_video
    from airpose.video.sources import frame_count, is_live, public_name
    from airpose.video.writing import video_writer

    options = shared.options(min_score, hfov_deg, camera_heading_deg, camera_pitch_deg, camera_roll_deg)
    if draw and draw.exists() and Path(source).exists() and draw.samefile(source):
        raise BadParameter("that would overwrite the video itself", param_hint="--draw")
    live = is_live(source) if live is None else live
    total, summary = None if live else frame_count(source), _Summary()
    estimator = Estimator(model, backend, threads, detector_scale)
    with ExitStack() as stack:
        if live:
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the drawn video is finished too
            stack.enter_context(suppress(KeyboardInterrupt))
        write = stack.enter_context(video_writer(draw)) if draw else None
        display = stack.enter_context(progress_bar(hidden=as_json and sys.stdout.isatty()))
        frames = stack.enter_context(closing(track_video(estimator, source, options, live)))
        for pixels, result in display.track(frames, total):
            if as_json:
                print(json.dumps({"file": public_name(source)} | result.model_dump(mode="json")), flush=live)
            else:
                summary.add(result)
            if write:
                write(draw_result(pixels, result), result.time_s)
    if not as_json:
        Console().print(summary.table())


class _Summary:
    def __init__(self) -> None:
        self._frames: Counter[int] = Counter()
        self._first: dict[int, float] = {}
        self._last: dict[int, tuple[float, TrackedAircraft]] = {}

    def add(self, result: TrackedResult) -> None:
        for aircraft in result.aircraft:
            self._frames[aircraft.track_id] += 1
            self._first.setdefault(aircraft.track_id, result.time_s)
            self._last[aircraft.track_id] = result.time_s, aircraft

    def table(self) -> Table | str:
        names = ("track", "from, s", "to, s", "frames", "size", "last yaw", "pitch", "roll", "±")
        table = Table(*(Column(name, justify="right") for name in names), box=None, pad_edge=False)
        for number, (end, aircraft) in self._last.items():
            attitude, size = aircraft.attitude, aircraft.size.label if aircraft.size else ""
            angles = (attitude.yaw_deg, attitude.pitch_deg, attitude.roll_deg, attitude.uncertainty_deg)
            span = (f"{self._first[number]:.2f}", f"{end:.2f}", str(self._frames[number]))
            table.add_row(str(number), *span, size, *(f"{angle:z.0f}°" for angle in angles))
        return table if self._last else "no aircraft"
