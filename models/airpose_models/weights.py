"""A network's weights as one safetensors file, which also holds the preset that builds it."""

import json
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from airpose import bundle
from airpose.errors import TrainingInputError
from airpose.system.files import replacing
from airpose_models.networks.caldn import Caldn
from airpose_models.networks.compact import CompactPose
from airpose_models.networks.detector import Detector
from airpose_models.networks.detr import Detr
from airpose_models.networks.pose import PoseNetwork
from airpose_models.networks.pyramid_detector import PyramidDetector
from airpose_models.networks.region_detector import RegionDetector
from airpose_models.networks.region_pose import RegionPose
from airpose_models.preset import Preset

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
# What weights that were saved without these settings had in their place.
_BEFORE_THEY_WERE_SETTINGS: dict[str, dict[str, object]] = {
    "detector": {"blended_boxes": False},
    "pose": {"recentrings": 0},
}

AnyDetector = PyramidDetector | Detector | RegionDetector | Detr
Network = AnyDetector | PoseNetwork
Trainable = PyramidDetector | Detector | RegionDetector | PoseNetwork


class Role(StrEnum):
    DETECTOR = "detector"
    POSE = "pose"


def build_network(preset: Preset, role: Role, download: bool = False) -> Network:
    """With `download`, the trunk starts from its pretrained weights."""
    if role is Role.POSE:
        kinds = {"compact": CompactPose, "regions": RegionPose, "caldn": Caldn}
        return kinds[preset.pose.architecture](preset.pose, download)
    if preset.detector is None:
        raise TrainingInputError(f"{preset.name} has no detector of its own")
    detectors: dict[str, type[AnyDetector]] = {
        "pyramid": PyramidDetector,
        "centres": Detector,
        "regions": RegionDetector,
        "detr": Detr,
    }
    return detectors[preset.detector.architecture](preset.detector, download)


def weights_path(run: Path, role: Role) -> Path:
    """Of a run or a bundle. A shipped bundle's weights come with this package, in a folder of the same name."""
    if (folder := bundle.folder_named(run)) in bundle.SHIPPED_BY_NAME.values():
        folder = SHIPPED.with_name(folder.name)
    return folder / f"{role}.safetensors"


class Spent(NamedTuple):
    """How far a run had come."""

    step: int
    seconds: float


def save_weights(run: Path, role: Role, network: Network, preset: Preset, spent: Spent | None = None) -> None:
    """Matrices are stored in FP16. Vectors are not: they are small, and a variance may lie beyond its range."""
    tensors = {
        name: tensor.detach().to("cpu", torch.float16 if tensor.ndim > 1 else None).contiguous()
        for name, tensor in network.state_dict().items()
    }
    metadata = {"format_version": str(FORMAT_VERSION), "preset": preset.model_dump_json()}
    with replacing(weights_path(run, role)) as partial:
        partial.write_bytes(save(tensors, metadata | ({"spent": json.dumps(spent._asdict())} if spent else {})))


def _read_metadata(run: Path, role: Role) -> dict[str, str]:
    path = weights_path(run, role)
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise TrainingInputError(f"{run} has no usable {role} weights: {error}") from error
    if (found := metadata.get("format_version")) != str(FORMAT_VERSION):
        raise TrainingInputError(f"{path} has format {found}; this release reads {FORMAT_VERSION}")
    return metadata


def read_preset(run: Path, role: Role) -> Preset:
    stored = json.loads(_read_metadata(run, role)["preset"])
    for section, settings in _BEFORE_THEY_WERE_SETTINGS.items():
        stored[section] = stored.get(section) and settings | stored[section]
    return Preset.model_validate(stored)


def read_spent(run: Path, role: Role) -> Spent:
    if (spent := _read_metadata(run, role).get("spent")) is None:
        raise TrainingInputError(f"{weights_path(run, role)} does not say at which step it was saved")
    return Spent(**json.loads(spent))


def read_weights(run: Path, role: Role) -> tuple[dict[str, torch.Tensor], Preset]:
    preset = read_preset(run, role)
    tensors = load_file(weights_path(run, role))
    return {name: own.float() if own.is_floating_point() else own for name, own in tensors.items()}, preset


def load_network(run: Path, role: Role) -> tuple[Network, Preset]:
    """The trained network, in evaluation mode."""
    tensors, preset = read_weights(run, role)
    network = build_network(preset, role)
    network.load_state_dict(tensors)
    return network.eval(), preset
