"""DETR (Carion and others, 2020) as its authors trained it on COCO, as a detector of aircraft alone."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.detector import MAX_CANDIDATES

_COCO_CLASSES, _AIRPLANE, _BIRD, _KITE = 91, 5, 16, 38
# It takes many far aircraft for birds or kites. Those count for less, so that the pose network decides.
_SPECK_PX, _SPECK_SHARE = 48, 0.45  # of the input
_MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, in grey levels


class Detr(nn.Module):
    """For inference only. `trunk.name` is the model's name on the hub."""

    inputs = ("images",)
    optional_parts = ()
    mean: Tensor
    deviation: Tensor
    corner: Tensor

    def __init__(self, settings: DetectorSettings, download: bool = False) -> None:
        from transformers import (  # slow to import, and nothing else needs it
            DetrConfig,
            DetrForObjectDetection,
            logging,
        )

        super().__init__()
        kind: Any = DetrForObjectDetection
        logging.set_verbosity_error()  # it remarks on counters that the published weights have to spare
        if download:
            self.body = kind.from_pretrained(settings.trunk.name)
        else:
            self.body = kind(DetrConfig(id2label={number: str(number) for number in range(_COCO_CLASSES)}))
        for name, values in (("mean", _MEAN), ("deviation", _DEVIATION), ("corner", settings.input_size * 2)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def infer(self, images: Tensor) -> dict[str, Tensor]:
        """Images (B, H, W, 3) uint8 of the preset's size to `scores` (B, 64), highest first, and `boxes` (B, 64, 4)."""
        outputs = self.body(pixel_values=((images.float() - self.mean) / self.deviation).permute(0, 3, 1, 2))
        classes, centred = outputs.logits.float().softmax(-1), outputs.pred_boxes.float() * self.corner
        specks = (classes[..., _BIRD] + classes[..., _KITE]) * (centred[..., 2:].amax(-1) < _SPECK_PX)
        scores, queries = (classes[..., _AIRPLANE] + _SPECK_SHARE * specks).topk(MAX_CANDIDATES)
        boxes = box_convert(centred, "cxcywh", "xyxy")
        return {"scores": scores, "boxes": boxes.gather(1, queries[..., None].expand(-1, -1, 4))}
