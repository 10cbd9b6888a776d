"""Gathers the frames of concurrent requests and streams into batches, for each of the backend's lanes."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import Context, copy_context
from dataclasses import dataclass, field

from airpose import AirPoseError, Result

Observe = Callable[[str, float], None]  # takes `batch` and a size, or a stage and its seconds
_log = logging.getLogger("airpose")


@dataclass(order=True)
class _Entry[Job]:
    may_wait: bool
    queued_at: float
    job: Job = field(compare=False)
    answer: Future[Result] = field(default_factory=Future, compare=False)
    context: Context = field(default_factory=copy_context, compare=False)  # for the request's id in the log


class Batcher[Job]:
    """A batch is whatever queued up while the lanes were busy, so a lone frame starts at once."""

    def __init__(
        self,
        run: Callable[[list[Job]], Sequence[Result | AirPoseError]],
        lanes: int,
        max_batch: int,
        stuck_after_s: float,
        observe: Observe,
    ) -> None:
        self._infer, self._stuck_after_s, self._observe = run, stuck_after_s, observe
        self._max_batch, self.capacity = max_batch, 2 * max_batch * lanes  # frames that keep it busy
        self._entries: queue.PriorityQueue[_Entry[Job]] = queue.PriorityQueue()
        self._busy_since: list[float | None] = [None] * lanes
        # Daemons, so that a backend that hangs cannot keep the process from ending.
        self._lanes = [
            threading.Thread(target=self._work, args=[lane], name=f"lane-{lane}", daemon=True) for lane in range(lanes)
        ]
        for lane in self._lanes:
            lane.start()

    @property
    def healthy(self) -> bool:
        oldest = time.perf_counter() - self._stuck_after_s
        return all(lane.is_alive() for lane in self._lanes) and all(
            (since or oldest) >= oldest for since in self._busy_since
        )

    async def predict(self, job: Job, urgent: bool = False) -> Result:
        """An urgent frame goes ahead of the others. Cancelling this drops the frame, if its batch has not started."""
        entry = _Entry(not urgent, time.perf_counter(), job)
        self._entries.put(entry)
        return await asyncio.wrap_future(entry.answer)

    def _work(self, lane: int) -> None:
        while True:
            self._busy_since[lane] = None
            batch = self._next_batch()
            self._busy_since[lane] = started = time.perf_counter()
            try:
                self._observe("batch", len(batch))
                for entry in batch:
                    self._observe("queue", started - entry.queued_at)
                self._run(batch)
            except BaseException:
                _log.exception("Lane %d has died", lane)
                return
            finally:
                while batch:
                    if not (answer := batch.pop().answer).done():
                        answer.set_exception(AirPoseError("inference failed; the service's log has the cause"))

    def _next_batch(self) -> list[_Entry[Job]]:
        batch: list[_Entry[Job]] = []
        while len(batch) < self._max_batch:
            try:
                entry = self._entries.get(block=not batch)
            except queue.Empty:
                break
            if entry.answer.set_running_or_notify_cancel():
                batch.append(entry)
        return batch

    def _run(self, batch: list[_Entry[Job]]) -> bool:
        """Whether it had no failure to log."""
        started = time.perf_counter()
        try:
            results = self._infer([entry.job for entry in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].context.run(_log.exception, "Inference failed")
            elif False not in [self._run([entry]) for entry in batch]:  # so that only the frame at fault fails
                _log.error("A batch of %d failed, though none of its frames fails alone", len(batch), exc_info=error)
            return False
        self._observe("infer", time.perf_counter() - started)
        for entry, result in zip(batch, results, strict=True):
            if isinstance(result, Result):
                entry.answer.set_result(result)
            else:
                entry.answer.set_exception(result)
        return True
