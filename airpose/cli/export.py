"""`airpose export`."""

import logging
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from airpose import bundle
from airpose.cli.parameters import DetectorScale, Meshes, SkipFamilies
from airpose.cli.progress import progress_bar


def export(
    out: Annotated[Path, Option(file_okay=False, help="The bundle's folder.")],
    run: Annotated[Path, Argument(help="A training run, or `shipped`. With --engine, also a bundle.")] = Path(
        "shipped"
    ),
    calibrate: Annotated[
        list[Path] | None, Option(exists=True, help="Labelled images, not trained on, to fit `uncertainty_deg` to.")
    ] = None,
    uncertainty_floor: Annotated[
        float,
        Option(min=0, max=180, help="Degrees added in quadrature, when calibrating on renders for use on photos."),
    ] = 0.0,
    meshes: Meshes = None,
    skip_family: SkipFamilies = None,
    engine: Annotated[bool, Option("--engine", help="Also build TensorRT FP16 engines for this host.")] = False,
    detector_scale: DetectorScale = 1,
) -> None:
    """Write a run as a bundle of ONNX graphs, checked against PyTorch.

    With --meshes, the airframe fit learns its shapes from their landmarks; without, it keeps the shipped shapes.
    """
    source = bundle.folder_named(run)
    if engine:
        from airpose.backends.replay import networks_of
        from airpose.backends.tensorrt import engines

        engines.library()  # a missing one is better found before the export than after it
    if engine and (source / bundle.MANIFEST).exists() and not (calibrate or meshes):
        made = bundle.Bundle.open(source).copy_to(out)  # needs no PyTorch
    else:
        made = _from_weights(run, out, calibrate or [], uncertainty_floor, meshes, skip_family or [])
    print(f"{out}: {made.manifest.name} {made.manifest.version}")
    for network in networks_of(made.manifest, made.manifest.detector_sizes(detector_scale)) if engine else ():
        print(f"{engines.write_engine(made, network)}: batches of 1 to {network.batch_sizes[-1]}")


def _from_weights(
    run: Path, out: Path, calibrate: list[Path], floor_deg: float, meshes: Path | None, skipped: list[str]
) -> bundle.Bundle:
    from airpose_export.bundles import export_bundle
    from airpose_export.shapes import build_shapes
    from airpose_models.data.label_files import read_labels
    from airpose_models.rendering.meshes import MeshFolder

    # The exporter's remarks are about PyTorch's own internals.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    if meshes:
        folder = MeshFolder(meshes)
        shapes = build_shapes(folder, folder.choose([], skipped))
    else:
        shapes = bundle.read_arrays(bundle.SHIPPED / bundle.SHAPES)
    images = [image for path in calibrate for image in read_labels(path) if image.split != "val"]
    with progress_bar() as display:
        tracked = display.track(images, description="calibrating") if calibrate else None
        return export_bundle(run, out, shapes, tracked, floor_deg)
