"""`airpose add-mesh`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option


def add_mesh(
    glb: Annotated[Path, Argument(exists=True, dir_okay=False, help="An aircraft, along any of the file's axes.")],
    into: Annotated[
        Path, Option(file_okay=False, help="A mesh folder, new or not, for `render` and `train --meshes`.")
    ],
    size: Annotated[Literal["small", "medium", "large"], Option(help="The aircraft's size class.")],
    landmarks: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="JSON: keypoint name to x, y, z. Default: the file's empty nodes."),
    ] = None,
    name: Annotated[str | None, Option(help="Default: the file's name.")] = None,
    family: Annotated[str | None, Option(help="Families are drawn equally often. Default: its name.")] = None,
) -> None:
    """Add your own aircraft to the renderer, and draw a preview to check its landmarks by."""
    from airpose_models.rendering import own_meshes
    from airpose_models.rendering.meshes import MeshFolder
    from airpose_models.rendering.previews import write_preview

    name = name or glb.stem
    if Path(name).name != name:
        raise BadParameter("a name has no slashes", param_hint="--name")
    absent = own_meshes.add_mesh(glb, landmarks, into, name, family or name, size)
    preview = into / "previews" / f"{name}.jpg"
    write_preview(MeshFolder(into).load(name), preview)
    print(f"{into}: added {name}{' without ' + ', '.join(absent) if absent else ''}. Check its landmarks in {preview}")
