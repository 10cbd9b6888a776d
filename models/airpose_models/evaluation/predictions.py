"""The results to score: from a model, or from the output of `airpose predict --json`."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from pydantic import TypeAdapter, ValidationError

from airpose import AirPoseError, Estimator, Options
from airpose.errors import TrainingInputError, describe_invalid
from airpose.geometry import rotations
from airpose.imaging.images import load_image
from airpose.results import Aircraft
from airpose_models.data.labels import LabelledImage

_MIRROR_TOLERANCE = math.radians(15)
type _Parts = tuple[str, ...]


def predict_labelled(
    estimator: Estimator, images: Sequence[LabelledImage], true_boxes: bool
) -> Iterator[list[Aircraft]]:
    given = [[label.box for label in image.aircraft] if true_boxes else None for image in images]
    outcomes = estimator.predict_each([image.path for image in images], [Options(boxes=own) for own in given])
    for image, outcome in zip(images, outcomes, strict=True):
        if isinstance(outcome, AirPoseError):
            raise TrainingInputError(f"{image.path}: {outcome}")
        yield outcome.aircraft


def read_results(path: Path, images: Sequence[LabelledImage]) -> list[list[Aircraft]]:
    """Each image takes the result whose path shares the longest ending with its own. Without one, it has no finds."""
    by_path: dict[_Parts, list[Aircraft]] = {}
    adapter = TypeAdapter(list[Aircraft])
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            name, aircraft = PureWindowsPath(record["file"]).parts, adapter.validate_python(record.get("aircraft", []))
        except (ValueError, KeyError, TypeError) as error:
            cause = describe_invalid(error.errors()) if isinstance(error, ValidationError) else repr(error)
            raise TrainingInputError(
                f"{path}, line {number}, is no result of `airpose predict --json`: {cause}"
            ) from error
        if by_path.setdefault(name, aircraft) != aircraft:
            raise TrainingInputError(f"{path}, line {number}: a second, different result for {record['file']}")
    labelled = [Path(os.path.normpath(image.path.absolute())).parts for image in images]
    results_ending, images_ending = _by_ending(by_path), _by_ending(labelled)
    paired = []
    for image, own in zip(images, labelled, strict=True):
        nearest = _nearest(own, results_ending)
        # A result that fits another image better is that one's.
        rivals = {name: _nearest(name, images_ending) for name in nearest}
        fitting = [name for name in nearest if own in rivals[name]]
        if any(by_path[name] != by_path[fitting[0]] or len(rivals[name]) > 1 for name in fitting):
            raise TrainingInputError(f"{path}: the paths do not say which result is that of {image.path}")
        paired.append(by_path[fitting[0]] if fitting else [])
    return paired


def _by_ending(paths: Iterable[_Parts]) -> dict[_Parts, set[_Parts]]:
    endings = defaultdict(set)
    for parts in paths:
        for start in range(len(parts)):
            endings[parts[start:]].add(parts)
    return endings


def _nearest(parts: _Parts, endings: dict[_Parts, set[_Parts]]) -> set[_Parts]:
    """The paths that share the longest ending with this one."""
    return next((endings[parts[start:]] for start in range(len(parts)) if parts[start:] in endings), set())


def mirror_agreement(estimator: Estimator, image: LabelledImage, found: Sequence[Aircraft]) -> list[float]:
    """100 if the mirror image shows the mirrored attitude of the best aircraft, else 0; nothing without an aircraft."""
    if not found:
        return []
    result = estimator.predict(load_image(image.path)[:, ::-1])
    box = found[0].box
    mirrored_box = (result.image.width - box.x2, box.y1, result.image.width - box.x1, box.y2)
    twin = min(result.aircraft, key=lambda other: math.dist(other.box.xyxy, mirrored_box), default=None)
    if twin is None:
        return [0.0]
    angle = rotations.angle_between(
        rotations.mirrored(found[0].attitude.quaternion.wxyz), twin.attitude.quaternion.wxyz
    )
    return [100.0 * bool(angle <= _MIRROR_TOLERANCE)]
