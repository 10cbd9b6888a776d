"""Runs many files through an estimator, so that a bad one costs only itself."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from airpose.backends.batching import chunks
from airpose.errors import AirPoseError
from airpose.estimator import Estimator
from airpose.images import load_image, size_of
from airpose.options import Options
from airpose.results import Result

_MAX_CHUNK = 8  # decoded images held at once; a large photo takes hundreds of megabytes


class FileOutcome(NamedTuple):
    file: str
    image: np.ndarray | None
    outcome: Result | AirPoseError


def predict_files(
    estimator: Estimator, files: Iterable[str], options_for: Callable[[str], Options]
) -> Iterator[FileOutcome]:
    """In order. Files are decoded in parallel."""

    def prepare(file: str) -> tuple[np.ndarray, Options] | AirPoseError:
        try:
            image, options = load_image(file), options_for(file)
            options.check_boxes_lie_in(size_of(image))
        except AirPoseError as error:
            return error
        return image, options

    with ThreadPoolExecutor() as pool:
        for chunk in chunks(files, min(estimator.backend.max_batch, _MAX_CHUNK)):
            prepared = list(pool.map(prepare, chunk))
            good = [job for job in prepared if not isinstance(job, AirPoseError)]
            results = iter(estimator.predict_batch([image for image, _ in good], [options for _, options in good]))
            for file, job in zip(chunk, prepared, strict=True):
                yield (
                    FileOutcome(file, None, job)
                    if isinstance(job, AirPoseError)
                    else FileOutcome(file, job[0], next(results))
                )
