"""One image on its way through the estimator."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from airpose.imaging.frames import Frame
from airpose.options import Options


class Origin(IntEnum):
    GIVEN = 0  # by the caller, so the box is kept as it is, whatever its score
    DETECTED = 1
    FOLLOWED = 2  # a tracker knows this aircraft from earlier frames


class Proposal(NamedTuple):
    box: np.ndarray  # (4,) in image pixels
    origin: Origin
    score: float = 1.0  # the detector's latest; a given box has none, and counts as sure


class Guidance(NamedTuple):
    """A tracker's advice for its next frame."""

    followed: Sequence[Proposal] = ()  # where it expects its aircraft
    # The detector's views of a frame are spread from 0 to 1, and only those in this range are searched.
    sweep: tuple[float, float] = (0.0, 1.0)
    tracked: bool = False  # the tracker weighs the readings itself, with more to go by
    watched: Sequence[np.ndarray] = ()  # points (2,) at which to search now, whatever the sweep


UNGUIDED = Guidance()


class Job(NamedTuple):
    frame: Frame
    options: Options
    guidance: Guidance = UNGUIDED
