"""What turns an image into a result for the service: this process, its workers, or the replicas of `cluster`."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from typing import Any, Protocol

import numpy as np

from airpose import AirPoseError, Estimator, Options, Result
from airpose.pipeline.job import UNGUIDED, Guidance, Job
from airpose.results import ModelInfo
from airpose.workers import MAX_BATCH, Task, Workers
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


class _OnThisHost:
    """Watches a batcher, and the backend behind it."""

    def __init__(self, batcher: Batcher[Any], info: ModelInfo, check_backend: Callable[[], None]) -> None:
        self._batcher, self.info, self.capacity, self._check_backend = batcher, info, batcher.capacity, check_backend
        self._failures, self._broken = 0, False

    @property
    def alive(self) -> bool:
        return self._batcher.healthy and not self._broken

    @property
    def ready(self) -> bool:
        return self.alive

    async def _infer(self, job: Job | Task, urgent: bool) -> Result:
        try:
            result = await self._batcher.predict(job, urgent)
        except AirPoseError as error:
            self._failures += (is_ours := error.status >= HTTPStatus.INTERNAL_SERVER_ERROR)
            if is_ours and self._failures % _MAX_FAILURES_IN_A_ROW == 0:
                threading.Thread(target=self._check, name="check", daemon=True).start()
            raise
        self._failures = 0
        return result

    def _check(self) -> None:
        """By the reference images, so that a client who repeats a fatal image cannot have the service restarted."""
        try:
            self._check_backend()
        except Exception:
            logging.getLogger("airpose").exception("The backend fails its self-check, and the service needs a restart")
            self._broken = True


class LocalRunner(_OnThisHost):
    def __init__(self, settings: ModelSettings, observe: Observe) -> None:
        self._estimator = estimator = Estimator(
            settings.model, settings.backend, settings.threads, settings.detector_scale
        )
        estimator.warm_up()
        lanes, max_batch = estimator.backend.lanes, min(settings.max_batch, estimator.backend.max_batch)
        batcher = Batcher(estimator.run, lanes, max_batch, settings.stuck_after, observe)
        super().__init__(batcher, estimator.info, estimator.check)
        self._decoders, self._observe = ThreadPoolExecutor(estimator.threads, "decode"), observe
        self._stream_decoders = ThreadPoolExecutor(estimator.threads, "frames")  # large uploads fill the others

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        decoders = self._decoders if guidance is None else self._stream_decoders
        job = await asyncio.wrap_future(decoders.submit(self._prepare, image, options, guidance or UNGUIDED))
        return await self._infer(job, urgent=guidance is not None)

    def _prepare(self, image: bytes | np.ndarray, options: Options, guidance: Guidance) -> Job:
        started = time.perf_counter()
        job = self._estimator.prepare(image, options, guidance)
        self._observe("decode", time.perf_counter() - started)
        return job

    def close(self) -> None:
        for decoders in (self._decoders, self._stream_decoders):
            decoders.shutdown(wait=False, cancel_futures=True)


class WorkersRunner(_OnThisHost):
    """This process keeps the connections, the streams and the metrics, and others do the rest."""

    def __init__(self, settings: ModelSettings, count: int, observe: Observe) -> None:
        self._workers = Workers(count, settings.model, settings.backend, settings.threads, settings.detector_scale)
        run = partial(self._workers.run, decoded=partial(observe, "decode"))
        batcher = Batcher(run, count, min(settings.max_batch, MAX_BATCH), settings.stuck_after, observe)
        super().__init__(batcher, self._workers.info, self._workers.check)

    @property
    def alive(self) -> bool:
        return super().alive and self._workers.alive

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        return await self._infer(Task(image, options, guidance or UNGUIDED), urgent=guidance is not None)

    def close(self) -> None:
        self._workers.close()
