"""Options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Context, Option

from airpose.backends import BackendName
from airpose.options import MAX_DETECTOR_SCALE, Options

Model = Annotated[Path | None, Option(envvar="AIRPOSE_MODEL", help="airpose-s, airpose-commercial or a bundle.")]
Backend = Annotated[BackendName, Option(envvar="AIRPOSE_BACKEND", help="`auto` takes the fastest that works.")]
Threads = Annotated[int | None, Option(envvar="AIRPOSE_THREADS", min=1, help="CPU threads. Default: all cores.")]
DetectorScale = Annotated[
    int | None,
    Option(
        envvar="AIRPOSE_DETECTOR_SCALE",
        min=1,
        max=MAX_DETECTOR_SCALE,
        help=Options.model_fields["detector_scale"].description,
    ),
]
Csv = Annotated[Path | None, Option(dir_okay=False, help="Also write a row for each aircraft to this CSV file.")]
MinScore = Annotated[float, Option(help="Leave out detections that score less.")]


def _camera(name: str) -> Any:
    return Option(help=Options.model_fields[name].description, rich_help_panel="The camera")


Hfov = Annotated[float | None, _camera("hfov_deg")]
Distortion = Annotated[float | None, _camera("distortion")]
Heading = Annotated[float | None, _camera("camera_heading_deg")]
Pitch = Annotated[float | None, _camera("camera_pitch_deg")]
Roll = Annotated[float | None, _camera("camera_roll_deg")]
Latitude = Annotated[float | None, _camera("camera_latitude_deg")]
Longitude = Annotated[float | None, _camera("camera_longitude_deg")]
Altitude = Annotated[float | None, _camera("camera_altitude_m")]
TrafficFile = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="A recorded feed: one aircraft.json document on each line.")
]
Meshes = Annotated[Path | None, Option(exists=True, file_okay=False, help="A folder of GLB meshes with landmarks.")]
SkipFamilies = Annotated[list[str] | None, Option(help="Leave out this family of the meshes.")]
Backgrounds = Annotated[
    list[Path] | None, Option(exists=True, file_okay=False, help="A folder of photos without aircraft.")
]
Photos = Annotated[
    list[Path] | None,
    Option(exists=True, help="Labelled photos: labels.json, COCO, YOLO or PVALD. Their `val` split only validates."),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="`auto` takes CUDA where there is one.")]


def options(context: Context) -> Options:
    """From those of a command's parameters that are options."""
    return Options(
        **{name: value for name, value in context.params.items() if name in Options.model_fields and name != "boxes"}
    )


def check_is_empty(out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise BadParameter(f"{out} is not empty", param_hint="--out")


def _with_zone(text: str) -> datetime:
    try:
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    except ValueError:
        pass
    raise BadParameter("write it as ISO 8601 with its zone, such as 2027-01-05T14:30:00Z or 2027-01-05T15:30:00+01:00")


StartTime = Annotated[
    datetime | None, Option(parser=_with_zone, metavar="TIME", help="The time of the first frame, with its zone.")
]
