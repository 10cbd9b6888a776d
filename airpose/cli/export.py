"""`airpose export`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, BadParameter, Option

from airpose import bundle
from airpose.cli.parameters import Meshes, SkipFamilies
from airpose.cli.progress import progress_bar
from airpose.imaging.images import image_files
from airpose.options import MAX_DETECTOR_SCALE


def export(
    out: Annotated[Path, Option(file_okay=False, help="The bundle's folder.")],
    run: Annotated[
        Path, Argument(help="A training run, a shipped model's name, or `airpose-l`. With --engine, also a bundle.")
    ] = Path("shipped"),
    calibrate: Annotated[
        list[Path] | None, Option(exists=True, help="Labelled images, not trained on, to fit `uncertainty_deg` to.")
    ] = None,
    uncertainty_floor: Annotated[
        float | None,
        Option(min=0, max=180, help="Degrees added in quadrature, when calibrating on renders for use on photos."),
    ] = None,
    int8: Annotated[
        list[Path] | None,
        Option(exists=True, file_okay=False, help="Photos like yours, for INT8 graphs, which a CPU runs faster."),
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
    if engine and (source / bundle.MANIFEST).exists() and not (calibrate or meshes or int8):
        made = bundle.Bundle.open(source).copy_to(out)  # needs no PyTorch
    else:
        with _large(pose or Path("shipped")) if is_large else nullcontext(run) as weights:
            photos = [file for folder in int8 or [] for file in image_files(folder)]
            if int8 and not photos:
                raise BadParameter("these folders hold no images", param_hint="--int8")
            made = _from_weights(
                weights, out, calibrate or [], uncertainty_floor or 0, meshes, skip_family or [], photos
            )
    if detector_scale:
        made.manifest.model_copy(update={"large_frame_scale": detector_scale}).write(out)
    print(f"{out}: {made.manifest.name} {made.manifest.version}")
    for network in networks_of(made.manifest) if engine else ():
        print(f"{engines.write_engine(made, network)}: batches of 1 to {network.batch_sizes[-1]}")


@contextmanager
def _large(pose_run: Path) -> Iterator[Path]:
    """A folder with the weights of `airpose-l`."""
    from airpose_export.large import assemble

    with TemporaryDirectory() as folder:
        assemble(pose_run, Path(folder))
        yield Path(folder)


def _from_weights(
    run: Path,
    out: Path,
    calibrate: list[Path],
    floor_deg: float,
    meshes: Path | None,
    skipped: list[str],
    int8_photos: list[Path],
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
        return export_bundle(run, out, shapes, tracked, floor_deg, int8_photos)
