"""Writes a network's inference path as an ONNX graph with a dynamic batch."""

from pathlib import Path

import numpy as np
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from airpose.backends.interface import Outputs
from airpose.backends.stored_halves import save_graph
from airpose_models.networks.detr import Detr
from airpose_models.networks.layers import fold_norms
from airpose_models.networks.pose import PoseNetwork
from airpose_models.weights import Network

_OPSET = 18
_MAX_FOLDED = 100_000  # values in a constant that is worked out at export; the default leaves the attention's weights


class _Inference(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.infer(*inputs).values())


def fold_for_export(network: Network) -> None:
    """In place. The folded weights are rounded to FP16, as the graph stores them and as a GPU uses them."""
    for layer in fold_norms(network):
        layer.weight.data = layer.weight.data.half().float()


@torch.no_grad()
def run_eagerly(network: Network, inputs: dict[str, np.ndarray]) -> Outputs:
    outputs = network.infer(*(torch.from_numpy(inputs[name]) for name in network.inputs))
    return {name: values.numpy() for name, values in outputs.items()}


def export_graph(network: Network, examples: dict[str, np.ndarray], path: Path) -> None:
    """`examples` need a batch of at least 2, or the exporter would fix the batch at 1."""
    axes = {0: torch.export.Dim("batch")}
    if not isinstance(network, PoseNetwork | Detr):
        axes |= {1: 32 * torch.export.Dim("rows", min=2), 2: 32 * torch.export.Dim("columns", min=2)}
    program = torch.onnx.export(
        _Inference(network).eval(),
        tuple(torch.from_numpy(examples[name]) for name in network.inputs),
        input_names=network.inputs,
        output_names=list(run_eagerly(network, examples)),
        dynamic_shapes=((axes,) * len(network.inputs),),
        opset_version=_OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    optimizer.optimize(program.model, input_size_limit=_MAX_FOLDED, output_size_limit=_MAX_FOLDED)
    # The exporter notes each node's stack trace, with the paths of the machine that it ran on.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    save_graph(program.model_proto, path)
