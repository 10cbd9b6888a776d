"""AirPose's box branch: torchvision's region proposal network, RoIAlign, and fully connected layers."""

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import box_iou

from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.detector import MAX_CANDIDATES, best_peaks, cell_centres
from airpose_models.networks.region_trunk import ROI_SIDE, STRIDE, RegionTrunk, aligned

_ANCHOR_SIDES, _ANCHOR_RATIOS = (24, 48, 96, 192, 384), (0.25, 0.5, 1.0)  # a ratio is height over width
_ANCHORS = len(_ANCHOR_SIDES) * len(_ANCHOR_RATIOS)
_SAMPLED_REGIONS = 32  # of each image, for the box branch


class RegionDetector(nn.Module):
    inputs = ("images",)
    optional_parts = ()
    anchors: Tensor

    def __init__(self, settings: DetectorSettings, download: bool = False) -> None:
        super().__init__()
        width, anchors = settings.width, AnchorGenerator((_ANCHOR_SIDES,), (_ANCHOR_RATIOS,))
        self.trunk = RegionTrunk(settings, download)
        self.proposer = RegionProposalNetwork(
            anchors,
            RPNHead(width, _ANCHORS),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n={"training": 1000, "testing": 1000},
            post_nms_top_n={"training": 200, "testing": 200},
            nms_thresh=0.7,
        )
        self.branch = RoIHeads(
            None,
            TwoMLPHead(width * ROI_SIDE**2, 4 * width),
            FastRCNNPredictor(4 * width, num_classes=2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=_SAMPLED_REGIONS,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=0,
            nms_thresh=1,
            detections_per_img=MAX_CANDIDATES,
        )
        # The generator centres its anchors on a cell's top-left corner.
        self.register_buffer("anchors", anchors.cell_anchors[0] - STRIDE / 2, persistent=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"features": self.trunk(self.trunk.stages.normalised(images))}

    def infer(self, images: Tensor) -> dict[str, Tensor]:
        """`scores` (B, 64), highest first, and `boxes` (B, 64, 4)."""
        return self._found(self(images)["features"])

    def _found(self, features: Tensor) -> dict[str, Tensor]:
        """Proposals are the local peaks of objectness. Suppression would give the graph a shape for every image."""
        [logits], [offsets] = self.proposer.head([features])
        logits, choice = logits.permute(0, 2, 3, 1).float().max(-1)
        offsets = offsets.permute(0, 2, 3, 1).float().unflatten(-1, (_ANCHORS, 4))
        offsets = offsets.gather(3, choice[..., None, None].expand(-1, -1, -1, 1, 4)).flatten(0, 3)
        anchors = self.anchors[choice] + cell_centres(logits, STRIDE).repeat(1, 1, 2)
        decoded = self.proposer.box_coder.decode_single(offsets, anchors.flatten(0, 2)).view_as(anchors)
        limits = (cell_centres(logits, STRIDE)[-1, -1] + STRIDE / 2).repeat(2)
        peaks = best_peaks(logits.sigmoid(), torch.minimum(decoded.clamp(min=0), limits))
        classes, offsets = self._judge(aligned(features, peaks["boxes"]))
        boxes = self.branch.box_coder.decode_single(offsets[:, 4:], peaks["boxes"].flatten(0, 1))
        scores = classes.softmax(-1)[:, 1].view(-1, MAX_CANDIDATES) * (peaks["scores"] > 0)
        scores, order = scores.topk(MAX_CANDIDATES)
        return {
            "scores": scores,
            "boxes": boxes.view(-1, MAX_CANDIDATES, 4).gather(1, order[..., None].expand(-1, -1, 4)),
        }

    def _judge(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        return self.branch.box_predictor(self.branch.box_head(regions))

    def losses(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features, images = outputs["features"], batch["images"].permute(0, 3, 1, 2)
        targets = [
            {"boxes": boxes, "labels": boxes.new_ones(len(boxes), dtype=torch.int64)} for boxes in _true_boxes(batch)
        ]
        listed = ImageList(images, [images.shape[2:]] * len(images))
        proposals, proposing = self.proposer(listed, {"features": features}, targets)
        proposals, _, labels, offsets = self.branch.select_training_samples(proposals, targets)
        regions = torch.cat([aligned(own[None], boxes[None]) for own, boxes in zip(features, proposals, strict=True)])
        classes, boxes = fastrcnn_loss(*self._judge(regions), labels, offsets)
        return {
            "objectness": proposing["loss_objectness"],
            "proposals": proposing["loss_rpn_box_reg"],
            "classes": classes,
            "boxes": boxes,
        }

    def figures(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values to average in validation: how well each image's best box covers an aircraft."""
        best = self._found(outputs["features"])["boxes"][:, :1]
        overlaps = [box_iou(box, true).amax(1) for box, true in zip(best, _true_boxes(batch), strict=True) if len(true)]
        return {"best_box_iou": 100 * torch.cat([best.new_zeros(0), *overlaps])}


def _true_boxes(batch: dict[str, Tensor]) -> list[Tensor]:
    """Each image's (N, 4)."""
    return [boxes[weights > 0] for boxes, weights in zip(batch["true_boxes"], batch["true_weights"], strict=True)]
