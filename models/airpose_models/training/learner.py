"""What one optimiser trains: a network, or the two that share a trunk, and the samples that they draw."""

from collections.abc import Iterable
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from airpose.geometry.crops import Size
from airpose_models.data.detector_samples import DetectorSamples
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sources
from airpose_models.networks.category import CategoryAttention
from airpose_models.networks.layers import full_precision
from airpose_models.preset import Preset
from airpose_models.training.batches import Batch, Sampler
from airpose_models.training.depthwise import FastDepthwise
from airpose_models.weights import Role, Trainable, build_network


class Learner(nn.Module):
    """A batch to its losses."""

    def __init__(self, preset: Preset, role: Role, download: bool) -> None:
        super().__init__()
        self.networks = {role: _trainable(preset, role, download)}
        if preset.shares_trunk:
            self.networks[Role.DETECTOR] = _trainable(preset, Role.DETECTOR, download=False)
            self.networks[Role.DETECTOR].trunk = self.networks[Role.POSE].trunk
        for name, network in self.networks.items():
            self.add_module(name, network)

        self._parts = {part: role for role in self.networks for part in _parts(preset, role)}

    @property
    def recordable(self) -> bool:
        """Whether a step can be a CUDA graph."""
        return all(getattr(network, "recordable", False) for network in self.networks.values())

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The losses of a smaller crop size are named with it, as in `96x64/attitude`."""
        losses: dict[str, Tensor] = {}
        for part, role in self._parts.items():
            network, prefix = self.networks[role], f"{part}/"
            own = {name.removeprefix(prefix): values for name, values in batch.items() if name.startswith(prefix)}
            inputs = [own[name] for name in network.inputs]
            with FastDepthwise() if inputs[0].is_cpu else nullcontext():
                outputs = tree_map_only(Tensor, _at_least_fp32, network(*inputs))
            with full_precision(inputs[0]):
                terms = network.losses(outputs, own)
            losses |= terms if part == role else {prefix + name: term for name, term in terms.items()}
        return losses

    def freeze_norms(self) -> None:
        """Until the next `train`."""
        for part in self.modules():
            if isinstance(part, nn.BatchNorm2d):
                part.eval()

    def attention_gates(self) -> list[nn.Module]:
        return [part.gate for part in self.modules() if isinstance(part, CategoryAttention) and part.gate]


def _trainable(preset: Preset, role: Role, download: bool) -> Trainable:
    network = build_network(preset, role, download)
    assert isinstance(network, Trainable), "`train_run` refuses the others"
    return network


def _at_least_fp32(values: Tensor) -> Tensor:
    return values.float() if values.dtype == torch.bfloat16 else values


def _parts(preset: Preset, role: Role) -> dict[str, Size | None]:
    """The parts of a network's batch: its own input, and any smaller ones."""
    smaller = preset.pose.smaller_sizes if role is Role.POSE else ()
    return {str(role): None, **{f"{width}x{height}": (width, height) for width, height in smaller}}


def samplers_for(sources: Sources, preset: Preset, roles: Iterable[Role]) -> dict[str, Sampler]:
    return {
        part: samples_for(sources, preset, role, size) for role in roles for part, size in _parts(preset, role).items()
    }


def samples_for(sources: Sources, preset: Preset, role: Role, smaller_size: Size | None = None) -> Sampler:
    if role is Role.POSE:
        return PoseSamples(sources, preset.pose, smaller_size)
    assert preset.detector is not None
    return DetectorSamples(sources, preset.detector)
