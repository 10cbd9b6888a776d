"""Serves a bundle's PyTorch weights on CUDA: convolutions in FP16, replayed as CUDA graphs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from airpose import bundle as bundles
from airpose.backends import replay
from airpose_models.networks.layers import fold_norms
from airpose_models.weights import Network, Role, load_network

_WARM_UP_RUNS = 3  # cuDNN and the allocator must have settled before a capture


def load_halved(bundle: bundles.Bundle, role: Role) -> Network:
    """The network with its batch norms folded away and their convolutions in FP16. Output layers stay in FP32."""
    network = load_network(bundle.folder, role)[0]
    for convolution in fold_norms(network):
        convolution.half()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.LayerNorm):
            layer.register_forward_pre_hook(_to_own_type)
    return network.to(memory_format=torch.channels_last)


def _to_own_type(layer: Any, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].to(layer.weight.dtype)


class PyTorchBackend(replay.ReplayBackend):
    name = "pytorch-cuda"

    def __init__(self, bundle: bundles.Bundle, threads: int) -> None:
        roles = {bundles.DETECTOR: Role.DETECTOR, bundles.POSE: Role.POSE}
        self._networks = {file: load_halved(bundle, role).cuda() for file, role in roles.items()}
        torch.cuda.synchronize()  # the lanes' streams do not wait for the one that uploaded the weights
        # TF32 has only the precision of FP16, and what is left in FP32 needs more. The recordings keep the choice.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            super().__init__(replay.networks_of(bundle.manifest))

    def _record_lane(self, networks: Sequence[replay.Network]) -> replay.Lane:
        # A lane runs one thing at a time, and results leave the device at once, so its graphs can share their memory.
        stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        return {
            network: {batch: self._record(network, batch, stream, pool) for batch in reversed(network.batch_sizes)}
            for network in networks
        }

    def _record(self, network: replay.Network, batch: int, stream: Any, pool: Any) -> replay.Recording:
        model, graph = self._networks[network.file], torch.cuda.CUDAGraph()
        host_in = {name: torch.from_numpy(blank).pin_memory() for name, blank in network.blank_inputs(batch).items()}
        with torch.cuda.stream(stream):
            device_in = {name: tensor.cuda() for name, tensor in host_in.items()}
            for _ in range(_WARM_UP_RUNS):
                model.infer(**device_in)
        with torch.cuda.graph(graph, pool, stream):
            device_out = model.infer(**device_in)
        host_out = {name: tensor.cpu().pin_memory() for name, tensor in device_out.items()}

        def run() -> None:
            with torch.cuda.stream(stream):
                for name, tensor in host_in.items():
                    device_in[name].copy_(tensor, non_blocking=True)
                graph.replay()
                for name, tensor in host_out.items():
                    tensor.copy_(device_out[name], non_blocking=True)
            stream.synchronize()

        inputs, outputs = ({name: tensor.numpy() for name, tensor in side.items()} for side in (host_in, host_out))
        return replay.Recording(inputs, outputs, run)
