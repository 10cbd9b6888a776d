"""Aircraft boxes, keypoints, size class and attitude from one image."""

from typing import TYPE_CHECKING

from airpose.errors import AirPoseError
from airpose.options import Options
from airpose.results import Result

if TYPE_CHECKING:
    from airpose.estimator import Estimator

__all__ = ["AirPoseError", "Estimator", "Options", "Result"]


def __getattr__(name: str) -> object:
    """The estimator loads on first use, since the thin client has this package without it."""
    if name != "Estimator":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from airpose.estimator import Estimator

    return Estimator
