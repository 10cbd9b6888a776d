"""`airpose calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from airpose import Estimator, Options
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.options import ImageOptions


def calibrate(
    context: Context,
    video: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="A recording of passing aircraft.")
    ] = None,
    landmarks: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A CSV file with x, y, latitude_deg, longitude_deg and altitude_m."),
    ] = None,
    size: Annotated[
        tuple[int, int] | None,
        Option(min=16, max=65536, metavar="W H", help="Of the picture that the landmarks are in."),
    ] = None,
    traffic: shared.TrafficFile = None,
    start_time: shared.StartTime = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object.")] = False,
    camera_latitude_deg: shared.Latitude = None,
    camera_longitude_deg: shared.Longitude = None,
    camera_altitude_m: shared.Altitude = None,
    camera_heading_deg: Annotated[float | None, Option(help="With a video: the heading, to about 10 degrees.")] = None,
    camera_pitch_deg: Annotated[float | None, Option(hidden=True)] = None,  # so that `track`'s flags may be reused
    camera_roll_deg: Annotated[float | None, Option(hidden=True)] = None,
    hfov_deg: Annotated[float | None, Option(help="With a video: the lens, if you know it roughly.")] = None,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
) -> None:
    """Find a camera's orientation and lens, from landmarks or from passing traffic, and print its settings."""
    from airpose.video import track_video
    from airpose.video.addresses import address_of
    from airpose.video.reading import frame_count
    from airpose.world.calibration import from_landmarks
    from airpose.world.landmark_file import read_landmarks
    from airpose.world.replay import Replay
    from airpose.world.traffic_calibration import from_traffic

    if (place := shared.options(context).place) is None:
        raise BadParameter("give --camera-latitude-deg, --camera-longitude-deg and --camera-altitude-m")
    if landmarks and size and not video:
        fit = from_landmarks(read_landmarks(landmarks), size, place)
    elif video and traffic and start_time and camera_heading_deg is not None and not landmarks:
        replay, total = Replay(traffic, start := start_time.timestamp()), frame_count(address_of(str(video)))
        with progress_bar() as display:
            frames = display.track(track_video(Estimator(model, backend, threads), video, Options()), total)
            fit = from_traffic((result for _, result in frames), replay, start, place, camera_heading_deg, hfov_deg)
    else:
        raise BadParameter("give --landmarks and --size; or a video, --traffic, --start-time and --camera-heading-deg")
    if as_json:
        print(fit.model_dump_json())
        return
    settings = fit.model_dump() | {f"camera_{name}": value for name, value in place._asdict().items()}
    print("\n".join(f"{name} = {settings[name]}" for name in ImageOptions.model_fields if name in settings))
    doubts = ", ".join(f"{name} ±{degrees:g}°" for name, degrees in fit.uncertainty_deg.items())
    print(f"The fit is off by {fit.error_px:g} px. Nine times in ten it is good to: {doubts}.", file=sys.stderr)
