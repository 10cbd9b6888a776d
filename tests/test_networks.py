import numpy as np
import pytest
import torch

from airpose.attitude.bins import bin_quaternions, decode_bins
from airpose.geometry import rotations
from airpose_models.networks import heatmaps
from airpose_models.networks.compact import CompactPose
from airpose_models.networks.orientation import FourierHead, orientation_head
from airpose_models.preset import load_preset
from airpose_models.training.depthwise import FastDepthwise

SMALL = load_preset("airpose-ablation")


def fitted(logits, loss, steps=300):
    """Free logits, after they have learnt from a loss."""
    logits.requires_grad_()
    optimiser = torch.optim.Adam([logits], 0.3)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(logits).sum().backward()
        optimiser.step()
    return logits.detach()


@pytest.mark.parametrize("kind", ["cross-entropy", "l2", "mse"])
def test_a_learnt_heatmap_decodes_to_its_point_within_a_tenth_of_a_cell(kind):
    places = 0.2 + 0.6 * torch.rand(2, 5, 2, generator=torch.Generator().manual_seed(0))
    logits = fitted(torch.zeros(2, 5, 16, 24), lambda logits: heatmaps.point_loss(logits, places, kind))
    found = heatmaps.decode_points(heatmaps.distributions(logits, kind))[..., :2]
    assert ((found - places) * torch.tensor([24, 16])).abs().max() < 0.1


def test_learnt_edge_maps_decode_to_their_box():
    box = torch.tensor([[0.13, 0.27, 0.81, 0.66]])
    logits = fitted(torch.zeros(1, 4, 32, 48), lambda logits: heatmaps.edge_loss(logits, box))
    assert heatmaps.decode_edges(logits).numpy() == pytest.approx(box.numpy(), abs=0.003)


def test_the_coefficients_expand_to_bins_in_the_decoders_order():
    head, truth = FourierHead(16, SMALL.pose), rotations.from_euler([2.0, -0.4, 1.0])
    head.fisher.bias.data = torch.tensor(rotations.to_matrix(truth).ravel()).float()
    logits = head(torch.zeros(1, 16))["bins"][0].detach().numpy()
    assert logits == pytest.approx(8 * (1 + 2 * np.cos(rotations.angle_between(bin_quaternions(), truth))), abs=0.01)


@pytest.mark.parametrize(
    ("changes", "tolerance_deg"),
    [
        ({"orientation": "free"}, 1.5),
        ({"orientation": "regression"}, 3),
        ({"orientation": "free", "soft_bins": False}, 9),
    ],
)
def test_each_orientation_target_decodes_to_its_attitude(changes, tolerance_deg):
    torch.manual_seed(0)
    head, truth = (
        orientation_head(16, SMALL.changed({"pose": changes}).pose),
        rotations.from_euler(np.radians([179, 12, -33])),
    )
    batch = {"attitude": torch.tensor(truth[None]).float(), "has_coarse_attitude": torch.zeros(1)}
    batch |= {"has_attitude": torch.ones(1), "is_aircraft": torch.ones(1), "view": torch.zeros(1, 4)}
    features, optimiser = torch.randn(1, 16), torch.optim.Adam(head.parameters(), 0.01)
    for step in range(120):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / 120)
        optimiser.zero_grad()
        head.losses(head(features), batch)["attitude"].backward()
        optimiser.step()
    weights, bins = head(features)["bins"][0].detach().softmax(0).topk(384)
    peaks, _ = decode_bins(bin_quaternions()[bins.numpy()][None], weights.double().numpy()[None])
    assert np.degrees(rotations.angle_between(peaks[0, 0], truth)) < tolerance_deg
    assert (weights[0] > 0.9) == (changes.get("soft_bins") is False)


def test_a_guide_remembers_its_frozen_blocks_and_trains_its_last_ones():
    settings = load_preset("airpose-teacher").pose
    guide = settings.guide.model_copy(update={"input_size": (56, 42), "blocks": 2, "tuned_blocks": 1})
    network, runs = CompactPose(settings.model_copy(update={"guide": guide})), []
    network.guide.body.blocks[0].register_forward_hook(lambda _, inputs, __: runs.append(len(inputs[0])))
    crops = torch.randint(256, (3, 256, 384, 3), dtype=torch.uint8)
    for rows in ([0, 1], [1, 2], [2, 0]):
        network(crops[rows], torch.zeros(2))["stages"][-1].square().sum().backward()
    assert runs == [2, 1]
    assert [block.mlp.fc1.weight.grad is not None for block in network.guide.body.blocks] == [False, True]


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1)])
@pytest.mark.parametrize("size", [(8, 12), (9, 7)])
def test_the_fast_depthwise_gradients_are_those_of_pytorch(kernel, stride, size):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=8, bias=False)
    features = torch.randn(2, 8, *size, requires_grad=True)
    with FastDepthwise():
        fast = layer(features)
    assert "Depthwise" in fast.grad_fn.name()
    found, expected = (
        torch.autograd.grad(own.sin().sum(), [features, layer.weight]) for own in (fast, layer(features))
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
