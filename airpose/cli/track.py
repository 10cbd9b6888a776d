"""`airpose track`."""

import json
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column, Table
from typer import Argument, Option

from airpose import Estimator
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.imaging.drawing import draw_result
from airpose.options import DEFAULT_MIN_SCORE
from airpose.results import LiveResult, TrackedAircraft, TrackedResult
from airpose.system.files import check_is_no_input


def track(
    source: Annotated[
        str, Argument(help="A video file, `-` for the standard input, or a URL such as rtsp://camera/live.")
    ],
    as_json: Annotated[bool, Option("--json", help="One JSON result a line.")] = False,
    draw: Annotated[Path | None, Option(dir_okay=False, help="Write the video here with its tracks drawn.")] = None,
    live: Annotated[bool | None, Option(help="Drop frames rather than fall behind. Default: for cameras.")] = None,
    certificate: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A camera's own TLS certificate, as a PEM file.")
    ] = None,
    min_score: shared.MinScore = DEFAULT_MIN_SCORE,
    hfov_deg: shared.Hfov = None,
    camera_heading_deg: shared.CameraHeading = None,
    camera_pitch_deg: float | None = None,
    camera_roll_deg: float | None = None,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
    detector_scale: shared.DetectorScale = None,
) -> None:
    """Follow each aircraft through a video, and list the tracks at its end. Ctrl-C ends a live stream."""
    from airpose.video import track_video
    from airpose.video.addresses import address_of
    from airpose.video.reading import frame_count
    from airpose.video.writing import video_writer

    options = shared.options(min_score, hfov_deg, camera_heading_deg, camera_pitch_deg, camera_roll_deg)
    address, summary, was_live = address_of(source), _Summary(), False
    check_is_no_input(draw, [address.file])
    total, estimator = frame_count(address), Estimator(model, backend, threads, detector_scale)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the drawn video is finished too
    try:
        with ExitStack() as stack:
            write = stack.enter_context(video_writer(draw)) if draw else None
            display = stack.enter_context(progress_bar(hidden=as_json and sys.stdout.isatty()))
            frames = stack.enter_context(closing(track_video(estimator, source, options, live, certificate)))
            for pixels, result in display.track(frames, total):
                was_live = isinstance(result, LiveResult)
                if as_json:
                    print(json.dumps({"file": address.name} | result.model_dump(mode="json")), flush=total is None)
                else:
                    summary.add(result)
                if write:
                    write(draw_result(pixels, result), result.time_s)
    except KeyboardInterrupt:
        if not (was_live or live or address.is_live):  # for a live stream, that is the usual way to end
            raise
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
