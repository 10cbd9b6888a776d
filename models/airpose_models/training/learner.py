"""What one optimiser trains: a network, or the two that share a trunk, and the samples that they draw."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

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

    @property
    def recordable(self) -> bool:
        """Whether a step can be a CUDA graph."""
        return all(getattr(network, "recordable", False) for network in self.networks.values())

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        for network in self.networks.values():
            inputs = [batch[name] for name in network.inputs]
            with FastDepthwise() if inputs[0].is_cpu else nullcontext():
                outputs = tree_map_only(Tensor, _at_least_fp32, network(*inputs))
            with full_precision(inputs[0]):
                losses |= network.losses(outputs, batch)
        return losses

    def attention_gates(self) -> list[nn.Module]:
        return [part.gate for part in self.modules() if isinstance(part, CategoryAttention) and part.gate]


def _trainable(preset: Preset, role: Role, download: bool) -> Trainable:
    network = build_network(preset, role, download)
    assert isinstance(network, Trainable), "`train_run` refuses the others"
    return network


def _at_least_fp32(values: Tensor) -> Tensor:
    return values.float() if values.dtype == torch.bfloat16 else values


def samples_for(sources: Sources, preset: Preset, role: Role) -> Sampler:
    if role is Role.POSE:
        return PoseSamples(sources, preset.pose)
    assert preset.detector is not None
    return DetectorSamples(sources, preset.detector)
