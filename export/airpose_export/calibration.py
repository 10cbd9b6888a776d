"""Fits the uncertainty model to the errors that a bundle makes on labelled images."""

from collections.abc import Iterable, Iterator

import numpy as np

from airpose import Estimator, Options
from airpose.attitude.uncertainty import Calibration, axis_signs
from airpose.errors import TrainingInputError
from airpose.geometry import rotations
from airpose.pipeline.solve import Poses
from airpose_models.data.labels import LabelledImage
from airpose_models.evaluation.scoring import match

QUANTILE = 0.9
_MIN_AIRCRAFT = 100
_REWEIGHTINGS = 200
_SAME_READING_DEG = 40


def calibrate(estimator: Estimator, images: Iterable[LabelledImage], floor_deg: float) -> Calibration:
    signs, errors = [], []
    for attitude, pose in (pair for image in images for pair in _readings(estimator, image)):
        signs.append(pose.doubts)
        errors.append(rotations.to_vector(rotations.compose(rotations.inverse(pose.attitude), attitude)))
    if len(errors) < _MIN_AIRCRAFT:
        raise TrainingInputError(f"calibration needs {_MIN_AIRCRAFT} aircraft with an attitude, and got {len(errors)}")
    doubts, by_axis = np.array(signs), np.degrees(np.abs(errors))
    angles = np.linalg.norm(by_axis, axis=-1)
    same = angles < _SAME_READING_DEG
    fitted = {
        "coefficients": (doubts[:, :5], angles),
        "axis_coefficients": (axis_signs(doubts[same]).reshape(-1, 4), by_axis[same].ravel()),
    }
    fields = {
        name: quantile_regression(features, np.log(np.maximum(degrees, 0.1))).round(4).tolist()
        for name, (features, degrees) in fitted.items()
        if len(degrees) >= _MIN_AIRCRAFT
    }
    return Calibration.model_validate(fields | {"floor_deg": floor_deg})


def _readings(estimator: Estimator, image: LabelledImage) -> Iterator[tuple[np.ndarray, Poses]]:
    """Each true attitude and what is read there. A found box comes before the true one, whose crop is too good."""
    if all(label.attitude is None for label in image.aircraft):
        return
    [result], poses = estimator.run_steps([estimator.prepare(image.path, Options())])
    for pair in match(image, result.aircraft):
        if (attitude := pair.label.attitude) is None:
            continue
        if pair.found:
            yield attitude, poses[result.aircraft.index(pair.found)]
        else:
            yield attitude, estimator.run_steps([estimator.prepare(image.path, Options(boxes=[pair.label.box]))])[1][0]


def quantile_regression(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Coefficients (F,) whose product with features (N, F) lies above 9 in 10 targets. Reweighted least squares."""
    roots = np.ones(len(targets))
    for _ in range(_REWEIGHTINGS):
        coefficients = np.linalg.lstsq(features * roots[:, None], targets * roots)[0]
        residuals = targets - features @ coefficients
        roots = np.sqrt(np.where(residuals > 0, QUANTILE, 1 - QUANTILE) / np.maximum(np.abs(residuals), 1e-3))
    return coefficients
