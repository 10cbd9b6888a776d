"""The one way from images to results. The service, the command line, the tracker and the evaluation all take it."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from airpose.backends import open_backend
from airpose.backends.interface import Backend
from airpose.bundle import Bundle
from airpose.errors import AirPoseError, InvalidRequestError
from airpose.geometry import crops
from airpose.imaging.frames import Frame
from airpose.imaging.images import ImageSource
from airpose.options import Options
from airpose.pipeline import detect as detection
from airpose.pipeline.job import UNGUIDED, Guidance, Job
from airpose.pipeline.report import report
from airpose.pipeline.solve import Poses, look, solve
from airpose.results import ModelInfo, Result
from airpose.system.parallel import ordered_map, usable_cores

MAX_DETECTOR_SCALE = 8
_FIRST_DECODE_SIDE = 1280  # any coarser, and most aircraft would need a second decoding
_MAX_BATCH_PIXELS = 70_000_000


class Estimator:
    """Finds aircraft and their poses. One instance may be shared between threads.

    >>> result = Estimator().predict("photo.jpg")
    >>> [aircraft.attitude.yaw_deg for aircraft in result.aircraft]
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        detector_scale: int = 1,
    ) -> None:
        """`model` is a bundle's folder; the default is the shipped one. `threads` defaults to all cores.

        A `detector_scale` above 1 also searches each image at that many times the resolution, for far aircraft.
        """
        if detector_scale not in range(1, MAX_DETECTOR_SCALE + 1):
            raise InvalidRequestError(f"detector_scale is a whole number from 1 to {MAX_DETECTOR_SCALE}")
        self.bundle = Bundle.open(model)
        self.threads = threads or usable_cores()
        self.detector_sizes = self.bundle.manifest.detector_sizes(int(detector_scale))
        self.backend = open_backend(self.bundle, backend, self.threads, self.detector_sizes)
        manifest = self.bundle.manifest
        self.info = ModelInfo(
            name=manifest.name, version=manifest.version, backend=self.backend.name, precision=self.backend.precision
        )
        self._callers: list[None] = []  # its length counts them, and its methods are atomic

    def predict(self, image: ImageSource, **options: Any) -> Result:
        """`image` is a path, encoded bytes or an (H, W, 3) uint8 RGB array; `options` are the fields of `Options`."""
        return self.run([self.prepare(image, Options.checked(**options))])[0]

    def predict_batch(
        self, images: Iterable[ImageSource], options: Options | Sequence[Options] | None = None
    ) -> list[Result]:
        """A result for each image, in order. `options` holds for all the images, or is a list with one for each."""
        results = []
        for outcome in self.predict_each(images, options):
            if isinstance(outcome, AirPoseError):
                raise outcome
            results.append(outcome)
        return results

    def predict_each(
        self, images: Iterable[ImageSource], options: Options | Sequence[Options] | None = None
    ) -> Iterator[Result | AirPoseError]:
        """Like `predict_batch`, but results come as they are ready, and a bad image gives its error in its place."""
        if isinstance(images, str | bytes | os.PathLike):
            raise InvalidRequestError("predict_batch takes a list of images; use predict for one")
        sources = list(images)
        each = options if isinstance(options, Sequence) else [options or Options()] * len(sources)
        if len(each) != len(sources):
            raise InvalidRequestError(f"there are {len(sources)} images but {len(each)} sets of options")

        def prepare(index: int) -> Job | AirPoseError:
            try:
                return self.prepare(sources[index], each[index])
            except AirPoseError as error:
                return error

        def run(batch: list[Job | AirPoseError]) -> list[Result | AirPoseError]:
            results = iter(self.run([job for job in batch if isinstance(job, Job)]))
            return [next(results) if isinstance(job, Job) else job for job in batch]

        size = min(self.backend.max_batch, math.ceil(len(sources) / self.backend.lanes))
        batches = _batches(ordered_map(prepare, range(len(sources)), self.threads), size)
        for outcomes in ordered_map(run, batches, self.backend.lanes):
            yield from outcomes

    def prepare(self, image: ImageSource, options: Options, guidance: Guidance = UNGUIDED) -> Job:
        """Decode and check one image. Whatever is wrong with it or with its options is raised here."""
        if options.boxes is None:
            frame = Frame(image, max(_FIRST_DECODE_SIDE, 2 * max(self.detector_sizes[-1])))
        else:
            given = np.array(options.boxes).reshape(-1, 4)
            frame = Frame(image, 1, crops.crop_scales(given, self.bundle.manifest.pose_input).max(initial=0))
        options.check_boxes_lie_in(frame.size)
        return Job(frame, options, guidance if self.bundle.manifest.judges_boxes else UNGUIDED)

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        """One batch, in the calling thread."""
        return report(self.find_poses(jobs), jobs, self.bundle.manifest.calibration, self.info) if jobs else []

    def find_poses(self, jobs: Sequence[Job]) -> Poses:
        """Every aircraft, by job and then best first: all the frames through the detector, then all their crops."""
        with self._lane() as backend:
            proposals = detection.propose_for(backend, jobs, self.detector_sizes)
            seen = look(backend, jobs, proposals, self.bundle.manifest.pose_input)
            return solve(seen, self.bundle.shapes)

    @contextmanager
    def _lane(self) -> Iterator[Backend]:
        """A lone caller gets every core. Several do better with one each."""
        self._callers.append(None)
        try:
            yield self.backend if len(self._callers) == 1 else self.backend.shared
        finally:
            self._callers.pop()


def _batches(jobs: Iterable[Job | AirPoseError], size: int) -> Iterator[list[Job | AirPoseError]]:
    batch, pixels = [], 0
    for job in jobs:
        batch.append(job)
        pixels += job.frame.pixel_count if isinstance(job, Job) else 0
        if len(batch) == size or pixels > _MAX_BATCH_PIXELS:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch
