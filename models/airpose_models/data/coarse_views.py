"""What anyone can say of an aircraft's attitude at a glance, as a label."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from airpose.geometry import rotations

_HOUR = math.tau / 12
_NOSE_TOLERANCE = math.radians(45)
_END_ON = 0.9  # of the nose's direction, along the line of sight: it then points nowhere in the picture


class CoarseView(BaseModel):
    """Any of three facts. `nose_clock` is the hour from tail to nose in the picture, so 3 points to the right."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    nose_clock: Annotated[float, Field(ge=0, le=12)] | None = None
    seen_from: Literal["above", "below"] | None = None
    flying: Literal["toward", "away"] | None = None

    def agrees_with(self, camera_from_body: ArrayLike) -> bool:
        """Whether a quaternion (4,) has none of the facts the wrong way round."""
        matrix = rotations.to_matrix(np.asarray(camera_from_body))
        (away, right, down), belly_away = matrix[:, 0], matrix[0, 2] > 0
        if self.nose_clock is not None and abs(away) <= _END_ON:
            off = math.remainder(math.atan2(right, -down) - self.nose_clock * _HOUR, math.tau)
            if abs(off) >= _NOSE_TOLERANCE:
                return False
        side_agrees = self.seen_from in (None, "above" if belly_away else "below")
        return side_agrees and self.flying in (None, "away" if away > 0 else "toward")

    def moved(self, similarity: np.ndarray) -> "CoarseView":
        """The view after a mirror and a turn of its image."""
        if self.nose_clock is None:
            return self
        right, down = similarity[:2, :2] @ (math.sin(self.nose_clock * _HOUR), -math.cos(self.nose_clock * _HOUR))
        return self.model_copy(update={"nose_clock": math.atan2(right, -down) / _HOUR % 12})
