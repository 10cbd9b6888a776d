"""One image on its way through the estimator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airpose.imaging.frames import Frame
from airpose.options import Options


class Proposal(NamedTuple):
    box: np.ndarray  # (4,) in image pixels
    score: float  # the detector's; NaN for a box that the caller gave, which is kept as it is


class Guidance(NamedTuple):
    """A tracker's advice for its next frame."""

    followed: Sequence[Proposal] = ()  # where it expects its aircraft
    search: bool = True  # whether to run the detector too


UNGUIDED = Guidance()


class Job(NamedTuple):
    frame: Frame
    options: Options
    guidance: Guidance = UNGUIDED
