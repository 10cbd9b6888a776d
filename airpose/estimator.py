"""The one way from images to results. The service, the command line and the evaluation all take it."""

import os
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from airpose import detection, poses
from airpose.backends import open_backend
from airpose.backends.batching import chunks
from airpose.bundle import Bundle
from airpose.errors import InvalidRequestError
from airpose.images import ImageSource, load_image, size_of
from airpose.options import Options
from airpose.reporting import report
from airpose.results import ImageSize, ModelInfo, Result

MAX_DETECTOR_SCALE = 8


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
        self.backend = open_backend(self.bundle, backend, threads)
        manifest = self.bundle.manifest
        width, height = manifest.detector_input
        self._detector_sizes = [(width * scale, height * scale) for scale in sorted({1, int(detector_scale)})]
        self.info = ModelInfo(
            name=manifest.name, version=manifest.version, backend=self.backend.name, precision=self.backend.precision
        )

    def predict(self, image: ImageSource, **options: Any) -> Result:
        """`image` is a path, encoded bytes or an (H, W, 3) uint8 RGB array; `options` are the fields of `Options`."""
        return self.predict_batch([image], Options.checked(**options))[0]

    def predict_batch(
        self, images: Iterable[ImageSource], options: Options | Sequence[Options] | None = None
    ) -> list[Result]:
        """A result for each image, in order. `options` holds for all the images, or is a list with one for each."""
        if isinstance(images, str | bytes | os.PathLike):
            raise InvalidRequestError("predict_batch takes a list of images; use predict for one")
        sources = list(images)
        each = options if isinstance(options, Sequence) else [options or Options()] * len(sources)
        if len(each) != len(sources):
            raise InvalidRequestError(f"there are {len(sources)} images but {len(each)} sets of options")
        results = []
        for chunk in chunks(zip(sources, each, strict=True), self.backend.max_batch):  # bounds the decoded pixels held
            frames, settings = [load_image(source) for source, _ in chunk], [wanted for _, wanted in chunk]
            for frame, wanted, found in zip(frames, settings, self.find_poses(frames, settings), strict=True):
                aircraft = [report(pose, size_of(frame), wanted, self.bundle.manifest.calibration) for pose in found]
                size = ImageSize(width=frame.shape[1], height=frame.shape[0])
                results.append(Result(image=size, model=self.info, aircraft=aircraft))
        return results

    def find_poses(self, frames: Sequence[np.ndarray], options: Sequence[Options]) -> list[list[poses.Pose]]:
        """Each frame's aircraft, best first: all the frames through the detector, then all their crops together."""
        proposals = self._propose(frames, options)
        jobs = [(frame, proposal) for frame, own in zip(frames, proposals, strict=True) for proposal in own]
        sightings = poses.sight(self.backend, jobs, self.bundle.manifest.pose_input)
        found = []
        for own, wanted in zip(proposals, options, strict=True):
            kept = sorted(islice(sightings, len(own)), key=lambda sighting: -sighting.score)
            if wanted.boxes is None:
                kept = poses.distinct(kept, wanted.min_score)
            found.append([poses.solve(sighting, self.bundle) for sighting in kept])
        return found

    def _propose(self, frames: Sequence[np.ndarray], options: Sequence[Options]) -> list[list[detection.Proposal]]:
        for frame, wanted in zip(frames, options, strict=True):
            wanted.check_boxes_lie_in(size_of(frame))
        proposals = [[detection.Proposal(np.array(box), None) for box in wanted.boxes or ()] for wanted in options]
        searched = [index for index, wanted in enumerate(options) if wanted.boxes is None]
        # The final score is the geometric mean of two, so nothing below the square of the limit can reach it.
        min_scores = [options[index].min_score ** 2 for index in searched]
        for size in self._detector_sizes:
            found = detection.propose(self.backend, [frames[index] for index in searched], min_scores, size)
            for index, own in zip(searched, found, strict=True):
                proposals[index] += detection.beyond(proposals[index], own)
        return proposals
