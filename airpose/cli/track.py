"""`airpose track`."""

import json
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Context, Option

from airpose import Estimator, Options
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.imaging.drawing import draw_result
from airpose.options import DEFAULT_MIN_SCORE
from airpose.results import LiveResult, Notice, TrackedResult
from airpose.system.files import check_outputs
from airpose.tables import csv_writer


def track(
    context: Context,
    source: Annotated[
        str, Argument(help="A video file, `-` for the standard input, or a URL such as rtsp://camera/live.")
    ],
    as_json: Annotated[bool, Option("--json", help="One JSON result a line.")] = False,
    draw: Annotated[Path | None, Option(dir_okay=False, help="Write the video here with its tracks drawn.")] = None,
    csv: shared.Csv = None,
    live: Annotated[bool | None, Option(help="Drop frames rather than fall behind. Default: for cameras.")] = None,
    certificate: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A camera's own TLS certificate, as a PEM file.")
    ] = None,
    traffic: shared.TrafficFile = None,
    start_time: shared.StartTime = None,
    notices: Annotated[
        Path | None, Option(dir_okay=False, help="Add the start and the summary of each track to this file, as JSON.")
    ] = None,
    min_score: shared.MinScore = DEFAULT_MIN_SCORE,
    hfov_deg: shared.Hfov = None,
    distortion: shared.Distortion = None,
    camera_heading_deg: shared.Heading = None,
    camera_pitch_deg: shared.Pitch = None,
    camera_roll_deg: shared.Roll = None,
    camera_latitude_deg: shared.Latitude = None,
    camera_longitude_deg: shared.Longitude = None,
    camera_altitude_m: shared.Altitude = None,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
    detector_scale: shared.DetectorScale = None,
) -> None:
    """Follow each aircraft through a video, and sum up the tracks at its end. Ctrl-C ends a live stream."""
    from airpose.video import track_video
    from airpose.video.addresses import address_of
    from airpose.video.reading import frame_count
    from airpose.video.writing import video_writer

    options, address, was_live, ended = shared.options(context), address_of(source), False, list[Notice]()
    check_outputs([draw, csv, notices], [address.file, traffic, certificate])
    total, estimator = frame_count(address), Estimator(model, backend, threads, detector_scale)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the drawn video is finished too
    try:
        with ExitStack() as stack:
            write = stack.enter_context(video_writer(draw)) if draw else None
            tabulate = stack.enter_context(csv_writer(csv, TrackedResult)) if csv else None
            log = stack.enter_context(notices.open("a", encoding="utf-8")) if notices else None

            def note(notice: Notice) -> None:
                if log:
                    print(notice.model_dump_json(), file=log, flush=True)
                if notice.summary:
                    notice.summary.picture = None  # a live stream may run for days
                    ended.append(notice)

            display = stack.enter_context(progress_bar(hidden=as_json and sys.stdout.isatty()))
            frames = track_video(estimator, source, options, live, certificate, traffic, start_time, note)
            for pixels, result in display.track(stack.enter_context(closing(frames)), total):
                was_live = isinstance(result, LiveResult)
                if as_json:
                    print(json.dumps({"file": address.name} | result.model_dump(mode="json")), flush=total is None)
                if tabulate:
                    tabulate(address.name, result)
                if write:
                    write(draw_result(pixels, result), result.time_s)
    except KeyboardInterrupt:
        if not (was_live or live or address.is_live):  # for a live stream, that is the usual way to end
            raise
    if not as_json or sys.stderr.isatty():
        Console(stderr=as_json, width=None if sys.stdout.isatty() else 1000).print(_table(ended, options))


def _table(ended: list[Notice], options: Options) -> Table | str:
    turn = "yaw" if options.camera_heading_deg is None else "heading"
    names = ("track", "identity", "from, s", "to, s", "frames", "size", turn, "pitch", "roll")
    table = Table(*(Column(name, justify="right") for name in names), box=None, pad_edge=False)
    for track_id, own in sorted((notice.track_id, notice.summary) for notice in ended if notice.summary):
        name = Text(own.identity.name if own.identity else "")
        span = (f"{own.from_s:.2f}", f"{own.from_s + own.duration_s:.2f}", str(own.frames))
        ranges = filter(None, (own.heading_deg, own.yaw_deg, own.pitch_deg, own.roll_deg))
        table.add_row(
            str(track_id), name, *span, own.size, *(f"{each.low:z.0f} to {each.high:z.0f}°" for each in ranges)
        )
    return table if ended else "no aircraft"
