"""What anyone can say of an aircraft's attitude at a glance, as a label."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from airpose.geometry import rotations

_HOUR = math.tau / 12
_NOSE_TOLERANCE = math.radians(45)
_END_ON = 0.9  # of the nose's direction, along the line of sight: it then points nowhere in the picture
_SIGNS = {"away": 1, "above": 1, None: 0, "toward": -1, "below": -1}


class CoarseView(BaseModel):
    """Any of three facts. `nose_clock` is the hour from tail to nose in the picture, so 3 points to the right."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    nose_clock: Annotated[float, Field(ge=0, le=12)] | None = None
    seen_from: Literal["above", "below"] | None = None
    flying: Literal["toward", "away"] | None = None

    @property
    def facts(self) -> np.ndarray:
        """(4,): away from the camera, the nose's direction right and down, and seen from above. 0 is unknown."""
        hour = self.nose_clock
        nose = (0, 0) if hour is None else (math.sin(hour * _HOUR), -math.cos(hour * _HOUR))
        return np.array([_SIGNS[self.flying], *nose, _SIGNS[self.seen_from]], float)

    def agrees_with(self, camera_from_body: ArrayLike) -> bool:
        """Whether a quaternion (4,) has none of the facts the wrong way round."""
        return bool(agreeing(self.facts, view_axes(np.asarray(camera_from_body))))

    def moved(self, similarity: np.ndarray) -> "CoarseView":
        """The view after a mirror and a turn of its image."""
        if self.nose_clock is None:
            return self
        right, down = similarity[:2, :2] @ self.facts[1:3]
        return self.model_copy(update={"nose_clock": math.atan2(right, -down) / _HOUR % 12})


def view_axes(camera_from_body: np.ndarray) -> np.ndarray:
    """Quaternions (..., 4) to the nose's direction in the camera frame, and how far the belly faces away (..., 4)."""
    matrix = rotations.to_matrix(camera_from_body)
    return np.concatenate([matrix[..., 0], matrix[..., 0, 2:]], axis=-1)


def agreeing(facts: Any, axes: Any) -> Any:
    """Whether `view_axes` have none of the facts the wrong way round. Both (..., 4) are arrays, or both tensors."""
    away, right, down, above = (facts[..., index] * axes[..., index] for index in range(4))
    lengths = (facts[..., 1] ** 2 + facts[..., 2] ** 2) ** 0.5 * (axes[..., 1] ** 2 + axes[..., 2] ** 2) ** 0.5
    nose_agrees = (right + down >= math.cos(_NOSE_TOLERANCE) * lengths) | (abs(axes[..., 0]) > _END_ON)
    return nose_agrees & (away >= 0) & (above >= 0)
