"""Assembles a bundle, and checks it against PyTorch before it takes its place."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from airpose import Estimator, bundle
from airpose.attitude.uncertainty import FROM_KEYPOINTS_ALONE, Calibration
from airpose.backends.self_check import differences
from airpose.errors import ModelError, TrainingInputError
from airpose.geometry import crops
from airpose.geometry.crops import size_of
from airpose.imaging.images import load_image
from airpose_export.calibration import calibrate
from airpose_export.graphs import export_graph, fold_for_export, run_eagerly
from airpose_export.int8 import write_int8_graphs
from airpose_models.data.labels import LabelledImage
from airpose_models.preset import Preset
from airpose_models.weights import Role, load_network, read_weights, weights_path

_REFERENCE_SCENE = Path(__file__).parent / "reference.jpg"  # a render of a generated airframe, which fills it


def export_bundle(
    run: Path,
    out: Path,
    shapes: dict[str, np.ndarray],
    calibration_images: Iterable[LabelledImage] | None = None,
    floor_deg: float = 0.0,
    int8_photos: Sequence[Path] = (),
) -> bundle.Bundle:
    (detector, detector_preset), (pose, preset) = load_network(run, Role.DETECTOR), load_network(run, Role.POSE)
    if preset.pose.true_category:
        raise TrainingInputError(f"{run} is told each aircraft's true size class, which no request has")
    assert detector_preset.detector is not None
    if int8_photos and (detector_preset.detector.architecture not in ("pyramid", "centres") or not _is_small(preset)):
        raise TrainingInputError("only networks like the shipped ones can be rounded to INT8")
    manifest = bundle.Manifest(
        name=preset.name,
        version="",
        detector_input=detector_preset.detector.input_size,
        pose_input=preset.pose.crop_size,
        # With a floor under its verdict, the pose network alone could not tell that a followed aircraft has gone.
        judges_boxes=preset.pose.architecture == "compact" and not detector_preset.detector.least_verdict,
        large_frame_scale=detector_preset.detector.large_frame_scale,
        least_verdict=detector_preset.detector.least_verdict,
        sky_offset=preset.pose.sky_offset,
    )
    fold_for_export(detector)
    fold_for_export(pose)
    examples = _example_inputs(manifest)
    expected = run_eagerly(detector, examples) | run_eagerly(pose, examples)

    with bundle.staged(out) as staging:
        for role in Role:
            shutil.copyfile(weights_path(run, role), weights_path(staging, role))
        export_graph(detector, examples, staging / bundle.DETECTOR)
        export_graph(pose, examples, staging / bundle.POSE)
        np.savez(staging / bundle.SHAPES, allow_pickle=False, **shapes)
        reference = {name: values[:1] for name, values in (examples | expected).items()}
        np.savez_compressed(staging / bundle.REFERENCE, allow_pickle=False, **reference)
        _write_manifest(staging, manifest, _default_calibration(run, "bin_weights" in expected))

        estimator = Estimator(staging, "onnxruntime-cpu")  # checks a batch of one
        found = estimator.backend.detect(examples["images"])
        found |= estimator.backend.estimate(examples["crops"], examples["log_stretch"])
        if differing := differences(found, expected):
            raise ModelError(f"the exported graphs differ from PyTorch in: {', '.join(differing)}")
        if int8_photos:
            write_int8_graphs(estimator, int8_photos)
        calibration = estimator.bundle.manifest.calibration
        if calibration_images is not None:
            calibration = calibrate(Estimator(staging), calibration_images, floor_deg)
        _write_manifest(staging, manifest, calibration)
    return bundle.Bundle.open(out)


def _is_small(preset: Preset) -> bool:
    return preset.pose.architecture == "compact" and preset.pose.guide is None


def _default_calibration(run: Path, has_bins: bool) -> Calibration:
    """A shipped pose network keeps its own, behind whatever detector."""
    own = read_weights(run, Role.POSE)[0]
    for folder in bundle.SHIPPED_BY_NAME.values():
        shipped = read_weights(folder, Role.POSE)[0]
        if own.keys() == shipped.keys() and all(torch.equal(own[name], shipped[name]) for name in own):
            return bundle.Bundle.open(folder).manifest.calibration
    return Calibration() if has_bins else FROM_KEYPOINTS_ALONE


def _write_manifest(folder: Path, manifest: bundle.Manifest, calibration: Calibration) -> None:
    """The version is a digest of everything that shapes a result."""
    manifest = manifest.model_copy(update={"calibration": calibration})
    digest = hashlib.sha256(manifest.model_dump_json(exclude={"name", "version"}).encode())
    for name in (bundle.DETECTOR, bundle.POSE, bundle.SHAPES, *bundle.INT8.values()):
        digest.update((folder / name).read_bytes() if (folder / name).exists() else b"")
    manifest.model_copy(update={"version": digest.hexdigest()[:7]}).write(folder)


def _example_inputs(manifest: bundle.Manifest) -> dict[str, np.ndarray]:
    """A batch of three for each network: the reference scene as it is, mirrored, and on its side."""
    scene = load_image(_REFERENCE_SCENE)
    images, crop_pixels, stretches = [], [], []
    for view in map(np.ascontiguousarray, (scene, scene[:, ::-1], np.rot90(scene))):
        canvas = crops.canvas_from_image(size_of(view), manifest.detector_input)
        crop = crops.crop_from_image(np.outer([0.12, 0.88], size_of(view)).ravel(), manifest.pose_input)
        images.append(crops.warp(view, canvas, manifest.detector_input))
        crop_pixels.append(crops.warp(view, crop, manifest.pose_input))
        stretches.append(crops.log_stretch(crop))
    return {"images": np.stack(images), "crops": np.stack(crop_pixels), "log_stretch": np.array(stretches, np.float32)}
