"""The results to score: from a model, or from the output of `airpose predict --json`."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from airpose import AirPoseError, Estimator, Options
from airpose.errors import TrainingInputError, describe_invalid
from airpose.geometry import rotations
from airpose.imaging.images import load_image
from airpose.results import Aircraft
from airpose_models.data.labels import LabelledImage

_MIRROR_TOLERANCE = math.radians(15)


def predict_labelled(
    estimator: Estimator, images: Sequence[LabelledImage], true_boxes: bool
) -> Iterator[list[Aircraft]]:
    given = [[label.box for label in image.aircraft] if true_boxes else None for image in images]
    outcomes = estimator.predict_each([image.path for image in images], [Options.checked(boxes=own) for own in given])
    for image, outcome in zip(images, outcomes, strict=True):
        if isinstance(outcome, AirPoseError):
            raise TrainingInputError(f"{image.path}: {outcome}")
        yield outcome.aircraft


def read_results(path: Path, images: Sequence[LabelledImage]) -> list[list[Aircraft]]:
    """Results are paired with images by file name. An image without one has had all its aircraft missed."""
    by_name: dict[str, list[Aircraft]] = {}
    adapter = TypeAdapter(list[Aircraft])
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            name, aircraft = Path(record["file"]).name, adapter.validate_python(record.get("aircraft", []))
        except (ValueError, KeyError, TypeError) as error:
            cause = describe_invalid(error.errors()) if isinstance(error, ValidationError) else repr(error)
            raise TrainingInputError(
                f"{path}, line {number}, is no result of `airpose predict --json`: {cause}"
            ) from error
        if by_name.setdefault(name, aircraft) != aircraft:
            raise TrainingInputError(f"{path}, line {number}: a second, different result for a file named {name}")
    return [by_name.get(image.path.name, []) for image in images]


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
