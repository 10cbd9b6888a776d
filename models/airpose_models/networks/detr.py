"""DETR (Carion and others, 2020) as its authors trained it on COCO. Only its class `airplane` is read."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.detector import MAX_CANDIDATES

_COCO_CLASSES, _AIRPLANE = 91, 5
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
        scores, queries = outputs.logits.float().softmax(-1)[..., _AIRPLANE].topk(MAX_CANDIDATES)
        boxes = box_convert(outputs.pred_boxes.float(), "cxcywh", "xyxy") * self.corner
        return {"scores": scores, "boxes": boxes.gather(1, queries[..., None].expand(-1, -1, 4))}
