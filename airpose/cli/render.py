"""`airpose render`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Context, Option

from airpose.cli import parameters as shared
from airpose.cli.parameters import Backgrounds, Meshes, SkipFamilies
from airpose.cli.progress import progress_bar
from airpose.imaging.images import image_files
from airpose.options import Options

if TYPE_CHECKING:
    from airpose_models.rendering.frames import FrameRecipe


def render(
    context: Context,
    out: Annotated[Path, Option(file_okay=False, help="A new or empty folder.")] = Path("renders"),
    kind: Annotated[
        Literal["frames", "crops", "sprites", "approach", "turn", "roll", "tower"],
        Option(
            help="Scenes, single aircraft, sprites for `airpose train`, a flight's frames, or a tower camera's video."
        ),
    ] = "frames",
    count: Annotated[int | None, Option(min=1, help="Images to write. Default: 24, or 20 s of a video.")] = None,
    meshes: Meshes = None,
    family: Annotated[list[str] | None, Option(help="Use only this family of the meshes.")] = None,
    skip_family: SkipFamilies = None,
    generated_share: Annotated[
        float, Option(min=0, max=1, help="With --meshes: the share of generated airframes.")
    ] = 0.25,
    backgrounds: Backgrounds = None,
    size: Annotated[tuple[int, int], Option(min=32, max=8192, metavar="W H", help="Of a frame.")] = (720, 480),
    aircraft: Annotated[int, Option(min=1, max=64, help="In a frame.")] = 1,
    span: Annotated[
        tuple[int, int], Option(min=4, max=2048, metavar="MIN MAX", help="An aircraft's long side, in pixels.")
    ] = (160, 400),
    attitudes: Annotated[
        Literal["mixed", "sphere"], Option(help="Mostly as seen from the ground, or evenly from every side.")
    ] = "mixed",
    without: Annotated[list[str] | None, Option(help="Switch off a randomisation; docs/data.md lists them.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    fps: Annotated[float, Option(min=1, max=120, help="Of a tower's video.")] = 15,
    traffic: shared.TrafficFile = None,
    start_time: shared.StartTime = None,
    hfov_deg: shared.Hfov = None,
    distortion: shared.Distortion = None,
    camera_heading_deg: shared.Heading = None,
    camera_pitch_deg: shared.Pitch = None,
    camera_roll_deg: shared.Roll = None,
    camera_latitude_deg: shared.Latitude = None,
    camera_longitude_deg: shared.Longitude = None,
    camera_altitude_m: shared.Altitude = None,
) -> None:
    """Draw labelled aircraft: images, `labels.json`, and a contact sheet with the labels on it."""
    from airpose_models.rendering.backdrops import Backdrops
    from airpose_models.rendering.datasets import write_dataset
    from airpose_models.rendering.flights import Manoeuvre, render_flight
    from airpose_models.rendering.frames import FrameRecipe, render_crops, render_frames
    from airpose_models.rendering.meshes import MeshFolder
    from airpose_models.rendering.randomisation import all_but
    from airpose_models.rendering.sprites import SpriteRecipe, render_sprites
    from airpose_models.rendering.views import Attitudes

    shared.check_is_empty(out)
    if span[0] > span[1]:
        raise BadParameter("the smaller number comes first", param_hint="--span")
    if meshes is None and (family or skip_family):
        raise BadParameter("families need --meshes", param_hint="--family")
    folder = MeshFolder(meshes) if meshes else None
    families = folder.choose(family or [], skip_family or []) if folder else []
    sprites = SpriteRecipe(
        folder, families, generated_share, attitudes=Attitudes(attitudes), switches=all_but(without or [])
    )
    backdrops = Backdrops([file for path in backgrounds or [] for file in image_files(path)], sprites.switches)
    frames = FrameRecipe(sprites, backdrops, size, aircraft, span)
    if kind == "tower":
        _tower(context, out, frames, count or round(20 * fps), seed)
        return
    if traffic or start_time or shared.options(context) != Options():
        raise BadParameter("traffic and a camera need --kind tower")
    count = count or 24
    if kind == "frames":
        pictures = render_frames(frames, count, seed)
    elif kind == "crops":
        pictures = render_crops(frames, count, seed)
    elif kind == "sprites":
        pictures = (sprite.picture for sprite in render_sprites(sprites, count, seed))
    else:
        pictures = render_flight(frames, Manoeuvre(kind), count, seed)
    with progress_bar() as display:
        write_dataset(
            out, display.track(pictures, count, description=kind), count, single=kind != "frames" or aircraft == 1
        )
    print(f"{out}: {count} images")


def _tower(context: Context, out: Path, recipe: "FrameRecipe", count: int, seed: int) -> None:
    from airpose_models.rendering.tower import DEFAULT_CAMERA, DEFAULT_PLACE, Tower, write_tower

    given, traffic = shared.options(context), context.params["traffic"]
    if traffic and (given.place is None or given.camera_heading_deg is None):
        raise BadParameter("recorded traffic needs the camera's place and heading", param_hint="--traffic")
    options = Options(**DEFAULT_CAMERA | DEFAULT_PLACE | given.model_dump(exclude_none=True))
    tower = Tower(recipe, options, context.params["fps"], traffic and Path(traffic), context.params["start_time"])
    with progress_bar() as display:
        write_tower(out, tower, count, seed, display.track)
    print(f"{out}: {count} frames")
