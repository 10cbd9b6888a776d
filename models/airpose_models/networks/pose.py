"""The pose network: one crop in; keypoints, a tighter box, size class and orientation bins out."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose import rotations
from airpose.keypoints import KEYPOINTS
from airpose.orientation import bin_quaternions, decode_bins
from airpose_models.networks import heatmaps
from airpose_models.networks.category import CategoryAttention
from airpose_models.networks.fusion import FUSED_WIDTH, Fusion
from airpose_models.networks.guide import Guide
from airpose_models.networks.hourglass import StackedHourglass
from airpose_models.networks.layers import SelfAttention, conv, doubled, weighted_mean
from airpose_models.networks.orientation import OrientationHead
from airpose_models.networks.surface import SurfaceHead
from airpose_models.networks.trunk import Trunk
from airpose_models.preset import PoseSettings

POINTS = len(KEYPOINTS)
REPORTED_BINS = 384  # enough for two peaks
_UNSEEN_CLUTTER = (
    2.0  # off the aircraft logit: things it has never seen look more like aircraft than its backgrounds do
)


class Context(nn.Module):
    """Attention over the whole crop at stride 16, since left and right can only be told from the whole shape."""

    def __init__(self, middle_width: int, coarse_width: int, settings: PoseSettings) -> None:
        super().__init__()
        width, (columns, rows) = settings.context_width, settings.input_size
        self.middle, self.coarse = conv(middle_width, width, relu=False), conv(coarse_width, width, relu=False)
        self.places = nn.Parameter(0.5 * torch.randn(rows * columns // 16**2, width))
        self.stretch = nn.Parameter(0.5 * torch.randn(width))
        self.layers = nn.Sequential(
            *(SelfAttention(width) for _ in range(settings.context_layers)), nn.LayerNorm(width)
        )

    def merge(self, middle: Tensor, coarse: Tensor) -> Tensor:
        return self.middle(middle) + doubled(self.coarse(coarse))

    def forward(self, features: Tensor, log_stretch: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2) + self.places + log_stretch[:, None, None] * self.stretch
        return self.layers(tokens).transpose(1, 2).unflatten(2, features.shape[2:])


class PoseNetwork(nn.Module):
    inputs = ("crops", "log_stretch")
    optional_parts = ("surface", "pooled", "guide")  # a run may add or drop these when it starts from other weights
    crop_size: Tensor

    def __init__(self, settings: PoseSettings, download: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.trunk = Trunk(settings.trunk, download)
        width, (detail, fine, middle, coarse) = settings.width, self.trunk.widths
        self.context = Context(middle, coarse, settings)
        self.map_fine, self.map_context = conv(fine, width, relu=False), conv(settings.context_width, width, relu=False)
        self.appearance = conv(coarse, settings.context_width)
        self.category = CategoryAttention(2 * settings.context_width, width, settings.category_attention)
        self.hourglass = StackedHourglass(width, detail, settings.hourglass_stages, maps=POINTS + 4)
        self.fusion = Fusion(settings)
        self.orientation = OrientationHead(FUSED_WIDTH)
        self.visible = nn.Sequential(nn.LayerNorm(FUSED_WIDTH), nn.ReLU(), nn.Linear(FUSED_WIDTH, POINTS))
        self.present = nn.Linear(2 * settings.context_width, POINTS + 1)  # each part, then the aircraft itself
        self.surface = SurfaceHead(width) if settings.surface_head else None
        # The fusion is tied to places in the crop. Which side is seen is the same wherever the evidence lies.
        self.pooled = nn.Linear(2 * settings.context_width, FUSED_WIDTH) if settings.pooled_orientation else None
        if self.pooled is not None:
            nn.init.zeros_(self.pooled.weight)
        remember, widths = settings.schedule.pool is not None, (settings.context_width, width)
        self.guide = Guide(settings.guide, widths, download, remember) if settings.guide else None
        self.register_buffer("crop_size", torch.tensor(settings.crop_size, dtype=torch.float32), persistent=False)

    def forward(self, crops: Tensor, log_stretch: Tensor) -> dict[str, Any]:
        """Crops (B, H, W, 3) uint8 and their `airpose.crops.log_stretch` (B,) to the logits of every head."""
        whole = self.trunk.normalised(crops)
        normalised = whole if self.guide is None else functional.avg_pool2d(whole, 2)
        detail, fine, middle, coarse = self.trunk(normalised)
        merged, fine = self.context.merge(middle, coarse), self.map_fine(fine)
        if self.guide is not None:
            merged, fine = self.guide(whole, [merged, fine])
        context = self.context(merged, log_stretch)
        summary = torch.cat([context.mean((2, 3)), self.appearance(coarse).mean((2, 3))], dim=1)
        size, mapped = self.category(summary, (fine + doubled(self.map_context(context))).relu())
        stages, features = self.hourglass(mapped, detail)
        probabilities = heatmaps.spatial_softmax(stages[-1][:, :POINTS].detach())
        peaks = heatmaps.decode_points(probabilities)
        fused = self.fusion(context, probabilities, normalised, self._layout(peaks, log_stretch))
        if self.pooled is not None:
            fused = fused + self.pooled(summary)
        return {
            "surface": self.surface(features) if self.surface is not None and self.training else None,
            "stages": stages,
            "peaks": peaks,
            "size": size,
            "bins": self.orientation(fused),
            "visible": self.visible(fused),
            "present": self.present(summary),
        }

    def _layout(self, peaks: Tensor, log_stretch: Tensor) -> Tensor:
        """(B, 14, 3): the peaks in true proportions, free of the crop's place and scale, and faded where unsure."""
        scores = peaks[..., 2:]
        places = (
            peaks[..., :2]
            * self.crop_size
            * torch.stack([(math.log(2) * log_stretch).exp(), torch.ones_like(log_stretch)], -1)[:, None]
        )
        shares = scores / scores.sum(1, keepdim=True)
        centred = places - (places * shares).sum(1, keepdim=True)
        radius = ((centred.square() * shares).sum((1, 2), keepdim=True) + 1).sqrt()
        return torch.cat([2 * centred / radius * (2 * scores).clamp(max=1), scores], dim=-1)

    def infer(self, crops: Tensor, log_stretch: Tensor) -> dict[str, Tensor]:
        """The outputs that `airpose.backends.interface.Backend.estimate` describes."""
        outputs = self(crops, log_stretch)
        peaks, present = outputs["peaks"], outputs["present"].sigmoid()
        flags = torch.stack([peaks[..., 2], outputs["visible"].sigmoid(), present[:, :POINTS]], dim=-1)
        weights, bins = outputs["bins"].softmax(-1).topk(REPORTED_BINS)
        return {
            "keypoints": torch.cat([peaks[..., :2] * self.crop_size, flags], dim=-1),
            "box": heatmaps.decode_edges(outputs["stages"][-1][:, POINTS:]) * self.crop_size.repeat(2),
            "score": (outputs["present"][:, POINTS] - _UNSEEN_CLUTTER).sigmoid(),
            "size": outputs["size"].softmax(-1),
            "bin_weights": weights,
            "bin_indices": bins,
        }

    def losses(self, outputs: dict[str, Any], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        places, box = batch["points"] / self.crop_size, batch["box"] / self.crop_size.repeat(2)
        terms = {} if self.surface is None else self.surface.losses(outputs["surface"], batch)
        for index, stage in enumerate(outputs["stages"], 1):
            weight = 1.0 if index == len(outputs["stages"]) else 0.4
            points = heatmaps.point_loss(stage[:, :POINTS], places, self.settings.heatmap_loss)
            terms[f"points_{index}"] = weight * weighted_mean(points, batch["point_weights"])
            terms[f"box_{index}"] = (
                0.3 * weight * weighted_mean(heatmaps.edge_loss(stage[:, POINTS:], box), batch["has_box"])
            )

        def binary(logits: Tensor, truth: Tensor, weights: Tensor | int = 1) -> Tensor:
            """A negative `truth` is unknown."""
            return weighted_mean(
                functional.binary_cross_entropy_with_logits(logits, truth, reduction="none"), (truth >= 0) * weights
            )

        # Few samples lack an aircraft, but most proposals do, so the two kinds are given equal weight.
        aircraft, is_aircraft = outputs["present"][:, POINTS], batch["is_aircraft"]
        size = functional.cross_entropy(outputs["size"], batch["size"].clamp(min=0), reduction="none")
        return (
            terms
            | self.orientation.losses(outputs["bins"], batch)
            | {
                "size": 0.5 * weighted_mean(size, batch["size"] >= 0),
                "visible": 0.3 * binary(outputs["visible"], batch["visible"]),
                "present": 0.6 * binary(outputs["present"][:, :POINTS], batch["present"]),
                "aircraft": 0.5
                * (binary(aircraft, is_aircraft * 2 - 1, batch["rarity"]) + binary(aircraft, -is_aircraft)),
            }
        )

    def figures(self, outputs: dict[str, Any], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values to average in validation. Attitudes come from the bins alone."""
        extent = (batch["box"][:, 2:] - batch["box"][:, :2])[:, None]
        errors = (10 * (outputs["peaks"][..., :2] * self.crop_size - batch["points"]) / extent).norm(dim=-1)
        errors = errors[(batch["visible"] > 0) & (batch["point_weights"] > 0)]
        weights, bins = (values.cpu().numpy() for values in outputs["bins"].softmax(-1).topk(REPORTED_BINS))
        found = decode_bins(bin_quaternions()[bins], weights.astype(float))[0][:, 0]
        angles = torch.tensor(np.degrees(rotations.angle_between(found, batch["attitude"].cpu().numpy())))
        return {
            "pckh": 100.0 * (errors < 0.5),
            "nme": errors,
            "attitude_deg": angles[batch["has_attitude"].cpu() > 0],
            "coarse_within_30": 100.0 * (angles[batch["has_coarse_attitude"].cpu() > 0] < 30),
            "size_accuracy": 100.0 * (outputs["size"].argmax(1) == batch["size"])[batch["size"] >= 0],
        }
