"""Most of what the pose network has learnt to reject is clutter. A speck that stands alone in the sky can be none."""

import numpy as np

from airpose.geometry import boxes, crops
from airpose.imaging.frames import Frame

# Each pair gives where the doubt's benefit is whole, and where it ends.
_SIDE_PX = (40, 80)  # a larger aircraft shows its shape
_DEVIATION = (10, 20)  # grey levels of its surroundings
_PATCH, _PATCH_SIDES = 16, 3  # pixels, and the long sides of the box that they span
_SURROUNDINGS = np.pad(np.zeros((8, 8), bool), 4, constant_values=True)


def speck_in_sky(frame: Frame, box: np.ndarray) -> float:
    """From 0 to 1: how far the box (4,) is small, and all around it plain."""
    side = max(float(boxes.long_side(box)), 1)
    if side >= _SIDE_PX[1]:
        return 0.0
    around = crops.scaling(_PATCH / (_PATCH_SIDES * side), boxes.centre(box), (_PATCH / 2, _PATCH / 2))
    # The padding beyond the frame counts as clutter, since a speck at the edge may be the tip of something else.
    deviation = frame.warp(around, (_PATCH, _PATCH))[_SURROUNDINGS].std(0).max()
    return float(np.interp(side, _SIDE_PX, (1, 0)) * np.interp(deviation, _DEVIATION, (1, 0)))


def with_added_logits(probabilities: np.ndarray, logits: np.ndarray) -> np.ndarray:
    raised = probabilities * np.exp(logits)
    return raised / (raised + 1 - probabilities)
