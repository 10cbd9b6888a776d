"""Gathers the frames of concurrent requests into batches for the estimator."""

import asyncio
import logging
import queue
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from airpose import AirPoseError, Estimator, Options, Result
from airpose_service.metrics import Metrics

_STUCK_SECONDS = 120


@dataclass
class _Job:
    frame: np.ndarray
    options: Options
    answer: Future[Result] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.perf_counter)


class Batcher:
    """A batch is whatever queued up during the last one, so a lone frame starts at once."""

    def __init__(self, estimator: Estimator, max_batch: int, metrics: Metrics) -> None:
        self._estimator, self._max_batch, self._metrics = estimator, max_batch, metrics
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._busy_since: float | None = None
        metrics.queue_depth.set_function(self._jobs.qsize)
        # A daemon, so that a backend that hangs cannot keep the process from ending.
        self._worker = threading.Thread(target=self._work, name="batcher", daemon=True)
        self._worker.start()

    @property
    def healthy(self) -> bool:
        busy_since = self._busy_since
        return self._worker.is_alive() and (busy_since is None or time.perf_counter() - busy_since < _STUCK_SECONDS)

    async def predict(self, frame: np.ndarray, options: Options) -> Result:
        """Cancelling this drops the frame, if its batch has not started."""
        job = _Job(frame, options)
        self._jobs.put(job)
        return await asyncio.wrap_future(job.answer)

    def _work(self) -> None:
        while True:
            self._run(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        self._busy_since = None
        batch: list[_Job] = []
        while not batch or (len(batch) < self._max_batch and not self._jobs.empty()):
            job = self._jobs.get()
            if job.answer.set_running_or_notify_cancel():
                batch.append(job)
        self._busy_since = time.perf_counter()
        self._metrics.batch_size.observe(len(batch))
        for job in batch:
            self._metrics.stage_seconds.labels("queue").observe(self._busy_since - job.queued_at)
        return batch

    def _run(self, batch: list[_Job]) -> None:
        try:
            with self._metrics.stage_seconds.labels("infer").time():
                results = self._estimator.predict_batch([job.frame for job in batch], [job.options for job in batch])
        except Exception:
            if len(batch) == 1:
                logging.getLogger("uvicorn.error").exception("Inference failed")
                batch[0].answer.set_exception(AirPoseError("inference failed; the service's log has the cause"))
                return
            for job in batch:  # one by one, so that only the frame at fault fails
                self._run([job])
            return
        for job, result in zip(batch, results, strict=True):
            self._metrics.aircraft.inc(len(result.aircraft))
            job.answer.set_result(result)
