"""`airpose render`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from airpose.cli.parameters import Backgrounds, Meshes, SkipFamilies
from airpose.cli.progress import progress_bar
from airpose.imaging.images import image_files


def render(
    out: Annotated[Path, Option(file_okay=False, help="A new or empty folder.")] = Path("renders"),
    kind: Annotated[
        Literal["frames", "crops", "sprites", "approach", "turn", "roll"],
        Option(help="Scenes, aircraft cut out with a margin, sprites for `airpose train`, or the frames of a flight."),
    ] = "frames",
    count: Annotated[int, Option(min=1, help="Images to write.")] = 24,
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

    if out.exists() and any(out.iterdir()):
        raise BadParameter(f"{out} is not empty", param_hint="--out")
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
