"""Where one image's time goes."""

import time
from collections import defaultdict
from itertools import pairwise

import numpy as np

from airpose import Estimator, Options
from airpose.benchmark.measures import repeated
from airpose.pipeline import detect as detection
from airpose.pipeline.report import report
from airpose.pipeline.solve import look, solve

STAGES = ("decode", "detect", "pose", "solve", "report")


def time_stages(estimator: Estimator, encoded: bytes, seconds: float) -> dict[str, float]:
    """Median milliseconds. `detect` and `pose` include their resampling, and `pose` any second, finer decoding."""
    bundle, backend, times = estimator.bundle, estimator.backend, defaultdict(list)

    def once() -> None:
        marks = [time.perf_counter()]
        jobs = [estimator.prepare(encoded, Options())]
        marks.append(time.perf_counter())
        proposals = detection.propose_for(backend, jobs, estimator.detector_sizes)
        marks.append(time.perf_counter())
        seen = look(backend, jobs, proposals, bundle.manifest.pose_input)
        marks.append(time.perf_counter())
        poses = solve(seen, bundle.shapes)
        marks.append(time.perf_counter())
        report(poses, jobs, bundle.manifest.calibration, estimator.info)
        marks.append(time.perf_counter())
        for stage, (start, end) in zip(STAGES, pairwise(marks), strict=True):
            times[stage].append(1000 * (end - start))

    repeated(once, seconds)
    return {stage: float(np.median(times[stage])) for stage in STAGES}
