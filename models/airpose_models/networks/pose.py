"""What every pose network shares: the decoding of its heads, their losses, and their figures."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose.attitude.bins import bin_quaternions, decode_bins
from airpose.geometry import rotations
from airpose.keypoints import KEYPOINTS
from airpose_models.network_settings import PoseSettings
from airpose_models.networks import heatmaps
from airpose_models.networks.layers import full_precision, weighted_mean
from airpose_models.networks.orientation import OrientationHead, heaviest_bins
from airpose_models.networks.surface import SurfaceHead

POINTS = len(KEYPOINTS)


class PoseNetwork(nn.Module):
    """`forward` takes crops (B, H, W, 3) uint8 and their `airpose.geometry.crops.log_stretch` (B,). It returns:

    - `stages`: for each stage, a map for each of the network's K keypoints, and perhaps four for the box's edges
    - `peaks` (B, K, 3), and the logits `visible` and `present` (B, 14)
    - where the network has the head, the logits `bins`, `size` and `aircraft`, and the maps `surface`
    """

    optional_parts: tuple[str, ...] = ()  # a run may add or drop these when it starts from other weights
    recordable = False  # whether a training step reads no value back, and so can be a CUDA graph
    orientation: OrientationHead
    surface: SurfaceHead | None
    crop_size: Tensor
    own_points: Tensor
    has_point: Tensor
    map_of: Tensor

    def __init__(self, settings: PoseSettings) -> None:
        super().__init__()
        self.settings = settings
        self.inputs = ("crops", "log_stretch", "size") if settings.true_category else ("crops", "log_stretch")
        own = [KEYPOINTS.index(name) for name in settings.keypoints]
        self._maps = len(own)
        constants = {
            "crop_size": list(map(float, settings.crop_size)),
            "own_points": own,
            "map_of": [own.index(index) if index in own else 0 for index in range(POINTS)],
            "has_point": [float(index in own) for index in range(POINTS)],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def read(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The keypoints' probabilities (B, K, h, w) and peaks (B, K, 3), which pass no gradient back."""
        probabilities = heatmaps.distributions(maps.detach(), self.settings.heatmap_loss)[:, : self._maps]
        with full_precision(maps):
            return probabilities, heatmaps.decode_points(probabilities, self.settings.recentrings)

    def _edge_maps(self, stage: Tensor) -> Tensor | None:
        return stage[:, self._maps :] if stage.shape[1] > self._maps else None

    def infer(self, crops: Tensor, log_stretch: Tensor) -> dict[str, Tensor]:
        """The outputs that `airpose.backends.interface.Backend.estimate` describes."""
        outputs = self(crops, log_stretch)
        peaks, present = outputs["peaks"], outputs["present"].sigmoid()
        if self.settings.keypoints != KEYPOINTS:
            peaks, present = peaks[:, self.map_of], present * self.has_point
        flags = torch.stack([peaks[..., 2], outputs["visible"].sigmoid(), present], dim=-1)
        found = {"keypoints": torch.cat([peaks[..., :2] * self.crop_size, flags], dim=-1)}
        if (edges := self._edge_maps(heatmaps.spatial_softmax(outputs["stages"][-1]))) is not None:
            found["box"] = heatmaps.decode_edges(edges) * self.crop_size.repeat(2)
        if "aircraft" in outputs:
            found["score"] = (outputs["aircraft"] + self.settings.verdict_offset).sigmoid()
        if "size" in outputs:
            found["size"] = outputs["size"].softmax(-1)
        if "bins" in outputs:
            found["bin_weights"], found["bin_indices"] = heaviest_bins(outputs["bins"])
        return found

    def losses(self, outputs: dict[str, Any], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        terms = self._stage_losses(outputs["stages"], batch) | {
            "visible": 0.3 * _binary(outputs["visible"], batch["visible"]),
            "present": 0.6 * _binary(outputs["present"], batch["present"]),
        }
        if outputs.get("surface") is not None and self.surface is not None:
            terms |= self.surface.losses(outputs["surface"], batch)
        if "bins" in outputs:
            terms |= self.orientation.losses(outputs, batch)
        if "size" in outputs:
            size = functional.cross_entropy(outputs["size"], batch["size"].clamp(min=0), reduction="none")
            terms["size"] = self.settings.loss_weights.size * weighted_mean(size, batch["size"] >= 0)
        if "aircraft" in outputs:
            # Few samples lack an aircraft, but most proposals do, so the two kinds are given equal weight.
            logits, truth = outputs["aircraft"], batch["is_aircraft"]
            terms["aircraft"] = _binary(logits, truth * 2 - 1, batch["rarity"]) + _binary(logits, -truth)
        return terms

    def _stage_losses(self, stages: list[Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        places, box = batch["points"][:, self.own_points] / self.crop_size, batch["box"] / self.crop_size.repeat(2)
        terms, weights = {}, self.settings.loss_weights
        for index, stage in enumerate(stages, 1):
            weight = weights.points * (1.0 if index == len(stages) else weights.early_stages)
            points = heatmaps.point_loss(stage[:, : self._maps], places, self.settings.heatmap_loss)
            terms[f"points_{index}"] = weight * weighted_mean(points, batch["point_weights"][:, self.own_points])
            if (edges := self._edge_maps(stage)) is not None:
                terms[f"box_{index}"] = 0.3 * weight * weighted_mean(heatmaps.edge_loss(edges, box), batch["has_box"])
        return terms

    def figures(self, outputs: dict[str, Any], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values to average in validation, over the network's own keypoints. Attitudes come from the bins alone."""
        offsets = outputs["peaks"][..., :2] * self.crop_size - batch["points"][:, self.own_points]
        counted = ((batch["visible"] > 0) & (batch["point_weights"] > 0))[:, self.own_points]
        errors = (10 * offsets / (batch["box"][:, None, 2:] - batch["box"][:, None, :2])).norm(dim=-1)[counted]
        reach = batch["apck_reach"][:, None]
        figures = {
            "apck": 100.0 * ((offsets / reach).norm(dim=-1) <= 1)[counted & (reach[..., 0] > 0)],
            "pckh": 100.0 * (errors < 0.5),
            "nme": errors,
        }
        if "bins" in outputs:
            weights, bins = (values.cpu().numpy() for values in heaviest_bins(outputs["bins"]))
            found = decode_bins(bin_quaternions()[bins], weights.astype(float))[0][:, 0]
            angles = torch.tensor(np.degrees(rotations.angle_between(found, batch["attitude"].cpu().numpy())))
            figures["attitude_deg"] = angles[batch["has_attitude"].cpu() > 0]
            figures["coarse_within_30"] = 100.0 * (angles[batch["has_coarse_attitude"].cpu() > 0] < 30)
        if "size" in outputs:
            figures["size_accuracy"] = 100.0 * (outputs["size"].argmax(1) == batch["size"])[batch["size"] >= 0]
        return figures


class Flags(nn.Module):
    """Says which points are visible, and which exist, for a network that has no such heads. It only listens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.logits = nn.LayerNorm(width), nn.Linear(width, 2 * POINTS)
        nn.init.zeros_(self.logits.weight)
        self.logits.bias = nn.Parameter(torch.tensor([0.5] * POINTS + [3.0] * POINTS))

    def forward(self, summary: Tensor) -> dict[str, Tensor]:
        logits = self.logits(self.norm(summary.detach()))
        return {"visible": logits[:, :POINTS], "present": logits[:, POINTS:]}


def _binary(logits: Tensor, truth: Tensor, weights: Tensor | int = 1) -> Tensor:
    """A negative `truth` is unknown."""
    terms = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return weighted_mean(terms, (truth >= 0) * weights)
