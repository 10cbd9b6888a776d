"""Where one image's time goes."""

import time
from collections import defaultdict

import numpy as np

from airpose import Estimator, Options
from airpose.benchmark.measures import repeated


def time_stages(estimator: Estimator, encoded: bytes, seconds: float) -> dict[str, float]:
    """Median milliseconds. `detect` and `pose` include their resampling, and `pose` any second, finer decoding."""
    times = defaultdict(list)

    def once() -> None:
        started = time.perf_counter()

        def finished(stage: str) -> None:
            nonlocal started
            times[stage].append(1000 * (time.perf_counter() - started))
            started = time.perf_counter()

        job = estimator.prepare(encoded, Options())
        finished("decode")
        estimator.run_steps([job], finished)

    repeated(once, seconds)
    return {stage: float(np.median(own)) for stage, own in times.items()}
