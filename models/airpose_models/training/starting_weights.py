"""Starts a network from a run's weights, which may have a few parts more or fewer."""

from pathlib import Path

from torch import Tensor

from airpose.errors import TrainingInputError
from airpose_models.network_settings import PoseSettings
from airpose_models.networks.fusion import channels_by_source
from airpose_models.networks.pose import PoseNetwork
from airpose_models.weights import Network, Role, read_weights

_DEPTHWISE, _POINTWISE = "fusion.mix.0.0.", "fusion.mix.0.1.0.weight"


def start_from(network: Network, run: Path, role: Role) -> None:
    (tensors, stored), own = read_weights(run, role), network.state_dict()
    optional = tuple(f"{part}." for part in network.optional_parts)
    added = {name: tensor for name, tensor in own.items() if name.startswith(optional)}
    kept = {name: tensor for name, tensor in tensors.items() if name in own or not name.startswith(optional)}
    try:
        if isinstance(network, PoseNetwork) and _POINTWISE in own and _POINTWISE in tensors:
            kept |= _restacked(tensors, stored.pose, own, network.settings)
        network.load_state_dict(added | kept)
    except RuntimeError as error:
        raise TrainingInputError(f"the {role} weights of {run} do not fit this preset: {error}") from error


def _restacked(
    tensors: dict[str, Tensor], stored: PoseSettings, own: dict[str, Tensor], wanted: PoseSettings
) -> dict[str, Tensor]:
    """The layer that reads the stacked fusion sources, for other sources. A new one starts with no say."""
    before, after = channels_by_source(stored), channels_by_source(wanted)
    layer = {name: tensor.clone() for name, tensor in own.items() if name.startswith(_DEPTHWISE) and tensor.ndim}
    pointwise = own[_POINTWISE] * 0
    for source in before.keys() & after.keys():
        pointwise[:, after[source]] = tensors[_POINTWISE][:, before[source]]
        for name, tensor in layer.items():
            tensor[after[source]] = tensors[name][before[source]]
    return layer | {_POINTWISE: pointwise}
