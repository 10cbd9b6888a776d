"""`airpose export`."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, BadParameter, Option

from airpose import bundle
from airpose.cli.parameters import Meshes, SkipFamilies
from airpose.cli.progress import progress_bar
from airpose.options import MAX_DETECTOR_SCALE


def export(
    out: Annotated[Path, Option(file_okay=False, help="The bundle's folder.")],
    run: Annotated[
        Path, Argument(help="A training run, `shipped`, or `airpose-l`. With --engine, also a bundle.")
    ] = Path("shipped"),
    calibrate: Annotated[
        list[Path] | None, Option(exists=True, help="Labelled images, not trained on, to fit `uncertainty_deg` to.")
    ] = None,
    uncertainty_floor: Annotated[
        float | None,
        Option(min=0, max=180, help="Degrees added in quadrature, when calibrating on renders for use on photos."),
    ] = None,
    pose: Annotated[
        Path | None, Option(help="With `airpose-l`: the run or bundle whose pose network it takes. Default: shipped.")
    ] = None,
    meshes: Meshes = None,
    skip_family: SkipFamilies = None,
    engine: Annotated[bool, Option("--engine", help="Also build TensorRT FP16 engines for this host.")] = False,
    detector_scale: Annotated[
        int | None, Option(min=1, max=MAX_DETECTOR_SCALE, help="The scale at which the bundle searches large frames.")
    ] = None,
) -> None:
    """Write a run as a bundle of ONNX graphs, checked against PyTorch.

    With --meshes, the airframe fit learns its shapes from their landmarks; without, it keeps the shipped shapes.
    """
    if uncertainty_floor is not None and not calibrate:
        raise BadParameter("it is added to a calibration, so it needs --calibrate", param_hint="--uncertainty-floor")
    if skip_family and not meshes:
        raise BadParameter("families need --meshes", param_hint="--skip-family")
    is_large = run == Path("airpose-l") and not run.exists()
    if pose and not is_large:
        raise BadParameter("only `airpose-l` takes another run's pose network", param_hint="--pose")
    source = bundle.folder_named(run)
    if engine:
        from airpose.backends.replay import networks_of
        from airpose.backends.tensorrt import engines

        engines.library()  # a missing one is better found before the export than after it
    if engine and (source / bundle.MANIFEST).exists() and not (calibrate or meshes):
        made = bundle.Bundle.open(source).copy_to(out)  # needs no PyTorch
    else:
        large_with = (pose or Path("shipped")) if is_large else None
        made = _from_weights(run, large_with, out, calibrate or [], uncertainty_floor or 0, meshes, skip_family or [])
    if detector_scale:
        made.manifest.model_copy(update={"large_frame_scale": detector_scale}).write(out)
    print(f"{out}: {made.manifest.name} {made.manifest.version}")
    for network in networks_of(made.manifest) if engine else ():
        print(f"{engines.write_engine(made, network)}: batches of 1 to {network.batch_sizes[-1]}")


def _from_weights(
    run: Path,
    large_with: Path | None,
    out: Path,
    calibrate: list[Path],
    floor_deg: float,
    meshes: Path | None,
    skipped: list[str],
) -> bundle.Bundle:
    """`large_with` is the pose network for `airpose-l`, which then stands in for `run`."""
    from airpose_export import large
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
    with progress_bar() as display, TemporaryDirectory() as assembled:
        if large_with:
            large.assemble(large_with, run := Path(assembled))
        tracked = display.track(images, description="calibrating") if calibrate else None
        return export_bundle(run, out, shapes, tracked, floor_deg)
