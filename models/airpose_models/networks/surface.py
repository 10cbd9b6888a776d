"""A head for training only. At every cell it says where on the airframe the cell lies, and which side is seen.

Keypoints alone give one bit of evidence a sample on whether an aircraft is seen from above or from below.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose_models.networks.layers import weighted_mean

STRIDE = 8
_PLACE_SCALES = (5.0, 5.0, 15.0)  # an airframe is far flatter than it is long or wide
_SIDE_SHARPNESS = 8.0


class SurfaceHead(nn.Module):
    scales: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm2d(width), nn.Conv2d(width, 7, 1))
        nn.init.zeros_(self.layers.get_parameter("1.weight"))
        self.register_buffer("scales", torch.tensor(_PLACE_SCALES)[:, None, None], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """Features at stride 8 to (B, 7, h, w): the scaled place (3), then logits of coverage and of the sides (3)."""
        return self.layers(features).float()

    def losses(self, maps: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        places, coverage = batch["surface"][:, :3], batch["surface"][:, 3]
        scaled = places * self.scales
        sides = (_SIDE_SHARPNESS * batch["sight_in_body"]).sigmoid()[..., None, None].expand_as(places)
        misplaced = functional.smooth_l1_loss(maps[:, :3], scaled, beta=0.1, reduction="none").sum(1)
        covered = functional.binary_cross_entropy_with_logits(maps[:, 3], coverage, reduction="none").mean((1, 2))
        mistaken = functional.binary_cross_entropy_with_logits(maps[:, 4:], sides, reduction="none").sum(1)
        return {
            "surface": 0.7 * weighted_mean(misplaced, coverage * batch["has_surface"][:, None, None]),
            "coverage": 2 * weighted_mean(covered, batch["has_coverage"]),
            "sides": 0.7 * weighted_mean(mistaken, coverage),
        }
