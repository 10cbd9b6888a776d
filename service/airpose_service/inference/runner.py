"""What turns an image into a result for the service: here in this process, or in `cluster` on others."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from airpose import Estimator, Options, Result
from airpose.backends.self_check import check_against_reference
from airpose.pipeline.job import UNGUIDED, Guidance, Job
from airpose.results import ModelInfo
from airpose_service.inference.batcher import Batcher, Observe
from airpose_service.settings import ModelSettings

_MAX_FAILURES_IN_A_ROW = 10  # one image can be at fault, but so many mean a lost device


class Runner(Protocol):
    info: ModelInfo
    capacity: int  # frames in progress that keep it fully busy

    @property
    def alive(self) -> bool:
        """False if only a restart would help."""

    @property
    def ready(self) -> bool: ...

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        """A stream's frame has `guidance`, and goes first. Raises `AirPoseError`. Cancelling it drops the work."""

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, settings: ModelSettings, observe: Observe) -> None:
        self._estimator = Estimator(settings.model, settings.backend, settings.threads, settings.detector_scale)
        self._batcher = Batcher(self._estimator, settings.max_batch, settings.stuck_after, observe)
        self._decoders, self._observe = ThreadPoolExecutor(self._estimator.threads, "decode"), observe
        self._stream_decoders = ThreadPoolExecutor(self._estimator.threads, "frames")  # large uploads fill the others
        self.info = self._estimator.info
        self.capacity = 2 * self._batcher.max_batch * self._estimator.backend.lanes
        self._failures, self._broken = 0, False

    @property
    def alive(self) -> bool:
        return self._batcher.healthy and not self._broken

    @property
    def ready(self) -> bool:
        return self.alive

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        decoders = self._decoders if guidance is None else self._stream_decoders
        job = await asyncio.wrap_future(decoders.submit(self._prepare, image, options, guidance or UNGUIDED))
        try:
            result = await self._batcher.predict(job, urgent=guidance is not None)
        except Exception:
            self._failures += 1
            if self._failures % _MAX_FAILURES_IN_A_ROW == 0:
                self._decoders.submit(self._check_backend)
            raise
        self._failures = 0
        return result

    def _prepare(self, image: bytes | np.ndarray, options: Options, guidance: Guidance) -> Job:
        started = time.perf_counter()
        job = self._estimator.prepare(image, options, guidance)
        self._observe("decode", time.perf_counter() - started)
        return job

    def _check_backend(self) -> None:
        """By the reference images, so that a client who repeats a fatal image cannot have the service restarted."""
        try:
            check_against_reference(self._estimator.backend, self._estimator.bundle)
        except Exception:
            logging.getLogger("airpose").exception("The backend fails its self-check, and the service needs a restart")
            self._broken = True

    def close(self) -> None:
        for decoders in (self._decoders, self._stream_decoders):
            decoders.shutdown(wait=False, cancel_futures=True)
