"""Puts `airpose-l` together: a pretrained detector from the model hub, before a pose network of ours."""

import os
from pathlib import Path

from airpose_models.preset import DEFAULT_PRESET, load_preset
from airpose_models.weights import Role, build_network, load_network, save_weights

NAME = "airpose-l"


def assemble(pose_run: Path, folder: Path) -> None:
    """Writes both networks' weights into the folder, as a training run would."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    pose, pose_preset = load_network(pose_run, Role.POSE)
    # The name says whose terms the bundle has, which DETR's do not narrow.
    name = NAME if pose_preset.name == DEFAULT_PRESET else f"{pose_preset.name}-l"
    preset = load_preset(NAME).model_copy(update={"name": name, "pose": pose_preset.pose})
    save_weights(folder, Role.DETECTOR, build_network(preset, Role.DETECTOR, download=True), preset)
    save_weights(folder, Role.POSE, pose, preset)
