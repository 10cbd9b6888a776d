"""Aircraft boxes, keypoints, size class and attitude from one image."""

from airpose.errors import AirPoseError
from airpose.estimator import Estimator
from airpose.options import Options
from airpose.results import Result

__all__ = ["AirPoseError", "Estimator", "Options", "Result"]
