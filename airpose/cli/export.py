"""`airpose export`."""

import logging
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from airpose.bundle import SHAPES, SHIPPED, read_arrays
from airpose.cli.parameters import Meshes, SkipFamilies
from airpose.cli.progress import progress_bar


def export(
    out: Annotated[Path, Option(file_okay=False, help="The bundle's folder.")],
    run: Annotated[Path, Argument(help="A training run, or `shipped`.")] = Path("shipped"),
    calibrate: Annotated[
        list[Path] | None, Option(exists=True, help="Labelled images, not trained on, to fit `uncertainty_deg` to.")
    ] = None,
    uncertainty_floor: Annotated[
        float,
        Option(min=0, max=180, help="Degrees added in quadrature, when calibrating on renders for use on photos."),
    ] = 0.0,
    meshes: Meshes = None,
    skip_family: SkipFamilies = None,
) -> None:
    """Write a run as a bundle of ONNX graphs, checked against PyTorch.

    With --meshes, the airframe fit learns its shapes from their landmarks; without, it keeps the shipped shapes.
    """
    from airpose_export.bundles import export_bundle
    from airpose_export.shapes import build_shapes
    from airpose_models.data.label_files import read_labels
    from airpose_models.rendering.meshes import MeshFolder

    # The exporter's remarks are about PyTorch's own internals.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    folder = MeshFolder(meshes) if meshes else None
    shapes = build_shapes(folder, folder.choose([], skip_family or [])) if folder else read_arrays(SHIPPED / SHAPES)
    images = [image for path in calibrate or [] for image in read_labels(path) if image.split != "val"]
    with progress_bar() as display:
        tracked = display.track(images, description="calibrating") if calibrate else None
        manifest = export_bundle(run, out, shapes, tracked, uncertainty_floor).manifest
    print(f"{out}: {manifest.name} {manifest.version}")
