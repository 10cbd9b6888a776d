"""The one way from images to results. The service, the command line, the tracker and the evaluation all take it."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from airpose.backends import open_backend
from airpose.backends.interface import Backend
from airpose.backends.replay import networks_of
from airpose.backends.self_check import check_against_reference
from airpose.bundle import DETECTOR, Bundle
from airpose.errors import AirPoseError, InvalidRequestError
from airpose.geometry import crops
from airpose.imaging.frames import Frame
from airpose.imaging.sources import ImageSource
from airpose.options import Options
from airpose.pipeline.detect import detect
from airpose.pipeline.estimate import estimate
from airpose.pipeline.job import UNGUIDED, Guidance, Job
from airpose.pipeline.report import report
from airpose.pipeline.second_look import look_again
from airpose.pipeline.settle import settle
from airpose.pipeline.solve import Poses, solve
from airpose.pipeline.views import LARGE_FRAME_SIDE
from airpose.results import ModelInfo, Result
from airpose.system.parallel import ordered_map, usable_cores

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
        backend: str | Backend = "auto",
        threads: int | None = None,
        detector_scale: int | None = None,
    ) -> None:
        """`model` is a shipped model's name or a bundle's folder. `threads` defaults to all cores.

        `detector_scale` is the option of that name, for the images whose own options do not set it.
        """
        self._detector_scale = Options(detector_scale=detector_scale).detector_scale
        self.bundle = Bundle.open(model)
        self.threads = threads or usable_cores()
        self.backend = open_backend(self.bundle, backend, self.threads) if isinstance(backend, str) else backend
        manifest = self.bundle.manifest
        self.info = ModelInfo(
            name=manifest.name, version=manifest.version, backend=self.backend.name, precision=self.backend.precision
        )
        self._callers: list[None] = []  # its length counts them, and its methods are atomic

    def predict(self, image: ImageSource, **options: Any) -> Result:
        """`image` is a path, bytes, a binary file, a PIL image or a uint8 array; `options` are those of `Options`."""
        return self.run([self.prepare(image, Options(**options))])[0]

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
        return self.run_each(lambda pair: self.prepare(*pair), list(zip(sources, each, strict=True)))

    def run_each[Item](self, prepare: Callable[[Item], Job], items: Sequence[Item]) -> Iterator[Result | AirPoseError]:
        """Prepares and runs the items on all the threads, in batches of a bounded size."""

        def prepared(item: Item) -> Job | AirPoseError:
            try:
                return prepare(item)
            except AirPoseError as error:
                return error

        def run(batch: list[Job | AirPoseError]) -> list[Result | AirPoseError]:
            results = iter(self.run([job for job in batch if isinstance(job, Job)]))
            return [next(results) if isinstance(job, Job) else job for job in batch]

        size = min(self.backend.max_batch, math.ceil(len(items) / self.backend.lanes))
        batches = _batches(ordered_map(prepared, items, self.threads), size)
        for outcomes in ordered_map(run, batches, self.backend.lanes):
            yield from outcomes

    def warm_up(self) -> None:
        """Does now what a backend would do when each network is first used, so that no request waits for it."""
        for backend, network in product((self.backend, self.backend.shared), networks_of(self.bundle.manifest)):
            (backend.detect if network.file == DETECTOR else backend.estimate)(**network.blank_inputs(1))

    def check(self) -> None:
        """Raises if the backend no longer reproduces the bundle's reference outputs."""
        check_against_reference(self.backend, self.bundle)

    def prepare(self, image: ImageSource, options: Options, guidance: Guidance = UNGUIDED) -> Job:
        """Decode and check one image. Whatever is wrong with it or with its options is raised here."""
        manifest, scale = self.bundle.manifest, options.detector_scale or self._detector_scale
        if options.boxes is None:
            searched_side = (scale or manifest.large_frame_scale) * max(manifest.detector_input)
            frame = Frame(image, max(_FIRST_DECODE_SIDE, searched_side))
        else:
            scales = (max(crops.crop_scales(box, manifest.pose_input)) for box in options.boxes)
            frame = Frame(image, 1, max(scales, default=0))
        options.check_boxes_lie_in(frame.size)
        scale = scale or (manifest.large_frame_scale if max(frame.size) >= LARGE_FRAME_SIDE else 1)
        options = options.with_lens(frame.hfov_deg).model_copy(update={"detector_scale": scale})
        return Job(frame, options, guidance if manifest.judges_boxes else Guidance(tracked=guidance.tracked))

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        """One batch, in the calling thread."""
        return self.run_steps(jobs)[0] if jobs else []

    def run_steps(
        self, jobs: Sequence[Job], finished: Callable[[str], object] = lambda step: None
    ) -> tuple[list[Result], Poses]:
        """The way of every image. It also gives the poses behind the results, and tells `finished` of each step."""
        manifest = self.bundle.manifest
        with self._lane() as backend:
            proposals = detect(backend, jobs, manifest.detector_input)
            finished("detect")
            finds = estimate(backend, jobs, proposals, manifest)
            finds = look_again(backend, jobs, finds, manifest.pose_input)
            finished("pose")
            poses = solve(finds.seen, finds.box, self.bundle.shapes)
            settle(jobs, finds, poses)
            finished("solve")
        results = report(jobs, finds, poses, manifest.calibration, self.info)
        finished("report")
        return results, poses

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
