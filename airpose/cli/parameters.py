"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from airpose.backends import BackendName
from airpose.options import MAX_DETECTOR_SCALE, Options

Model = Annotated[Path | None, Option(envvar="AIRPOSE_MODEL", help="A bundle's folder. Default: the shipped model.")]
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
MinScore = Annotated[float, Option(help="Leave out detections that score less.")]
Hfov = Annotated[float | None, Option(help="The lens's horizontal field of view.")]
CameraHeading = Annotated[
    float | None, Option(help="Adds the world attitude. Needs a lens: --hfov-deg, or a photo's EXIF.")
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


def options(
    min_score: float, hfov: float | None, heading: float | None, pitch: float | None, roll: float | None
) -> Options:
    camera = {"camera_heading_deg": heading, "camera_pitch_deg": pitch, "camera_roll_deg": roll}
    return Options(min_score=min_score, hfov_deg=hfov, **camera)
