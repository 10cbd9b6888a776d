"""A network's weights as one safetensors file, which also holds the preset that builds it."""

from enum import StrEnum
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from airpose.errors import TrainingInputError
from airpose.files import replacing
from airpose_models.networks.caldn import Caldn
from airpose_models.networks.compact import CompactPose
from airpose_models.networks.detector import Detector
from airpose_models.networks.pose import PoseNetwork
from airpose_models.networks.region_detector import RegionDetector
from airpose_models.networks.region_pose import RegionPose
from airpose_models.preset import Preset

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"

Network = Detector | RegionDetector | PoseNetwork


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
    return (RegionDetector if preset.detector.architecture == "regions" else Detector)(preset.detector, download)


def weights_path(run: Path, role: Role) -> Path:
    """The word `shipped` stands for the weights that come with the package."""
    return (SHIPPED if run == Path("shipped") else run) / f"{role}.safetensors"


def save_weights(run: Path, role: Role, network: Network, preset: Preset) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(weights_path(run, role)) as partial:
        partial.write_bytes(save(tensors, {"format_version": str(FORMAT_VERSION), "preset": preset.model_dump_json()}))


def read_preset(run: Path, role: Role) -> Preset:
    path = weights_path(run, role)
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise TrainingInputError(f"{run} has no usable {role} weights: {error}") from error
    if metadata.get("format_version") != str(FORMAT_VERSION):
        raise TrainingInputError(
            f"{path} has format {metadata.get('format_version')}; this release reads {FORMAT_VERSION}"
        )
    return Preset.model_validate_json(metadata["preset"])


def read_weights(run: Path, role: Role) -> tuple[dict[str, torch.Tensor], Preset]:
    preset = read_preset(run, role)
    return load_file(weights_path(run, role)), preset


def load_network(run: Path, role: Role) -> tuple[Network, Preset]:
    """The trained network, in evaluation mode."""
    tensors, preset = read_weights(run, role)
    network = build_network(preset, role)
    network.load_state_dict(tensors)
    return network.eval(), preset
