"""Estimators in several processes, for hosts with more cores than one Python can keep busy.

Each worker decodes, cuts crops, solves and reports. On a GPU, one more process runs the networks for all of them.
"""

import logging
import math
import multiprocessing
import os
import queue
import signal
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from logging.handlers import QueueHandler, QueueListener
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from airpose.backends import GPU_BACKENDS, open_backend
from airpose.backends.batching import chunks
from airpose.backends.gpu import find_gpu
from airpose.backends.hosted import HostedBackend, Link, serve_guests
from airpose.backends.replay import networks_of
from airpose.bundle import Bundle
from airpose.errors import AirPoseError, ModelError
from airpose.estimator import Estimator
from airpose.imaging.sources import ImageSource
from airpose.options import Options
from airpose.pipeline.job import UNGUIDED, Guidance, Job
from airpose.results import ModelInfo, Result
from airpose.system.parallel import ordered_map, usable_cores

MAX_BATCH = 8  # of one worker
_CORES_PER_CPU_WORKER = 4  # the networks leave Python's lock free for so much of the time
_MAX_GPU_WORKERS = 16  # more would only wait for the process that hands out their work
_log = logging.getLogger("airpose")


class Task(NamedTuple):
    image: ImageSource
    options: Options
    guidance: Guidance = UNGUIDED


def uses_gpu(backend: str) -> bool:
    return backend in GPU_BACKENDS or (backend == "auto" and find_gpu() is not None)


def workers_for(backend: str, cores: int | None = None) -> int:
    """How many pay on this host. With fewer than 2, one `Estimator` does as well."""
    cores = cores or usable_cores()
    return min(cores - 2, _MAX_GPU_WORKERS) if uses_gpu(backend) else cores // _CORES_PER_CPU_WORKER


class Workers:
    """May be shared between threads. The processes are spawned, so a script needs `if __name__ == "__main__"`."""

    def __init__(
        self,
        count: int,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        detector_scale: int | None = None,
    ) -> None:
        """The other arguments are those of `Estimator`. The `threads` are shared out between the workers."""
        self.count, bundle, context = count, Bundle.open(model), multiprocessing.get_context("spawn")
        self._processes: list[Any] = []
        records = context.Queue()
        self._logs = QueueListener(records, _log)  # type: ignore[arg-type]
        self._logs.start()

        def start(function: Callable[..., None], *arguments: Any) -> None:
            self._processes.append(context.Process(target=_live, args=[records, function, *arguments], daemon=True))
            self._processes[-1].start()

        guests: list[Link | None] = [None] * count
        if uses_gpu(backend):
            size = MAX_BATCH * 3 * max(math.prod(network.size) for network in networks_of(bundle.manifest))
            ends = [(context.Pipe(), context.RawArray("B", size)) for _ in range(count)]
            start(_host, bundle, backend, [Link(pipe[0], memory) for pipe, memory in ends])
            guests = [Link(pipe[1], memory) for pipe, memory in ends]
            for pipe, _ in ends:
                pipe[0].close()  # or the guests would not notice the host's death
        self._connections, share = [], max((threads or usable_cores()) // count, 1)
        for guest in guests:
            own, theirs = context.Pipe()
            start(_work, theirs, guest, bundle.folder, backend, share, detector_scale)
            theirs.close()
            self._connections.append(own)
        self._idle: queue.LifoQueue[Connection] = queue.LifoQueue()  # the latest has the warmest cache
        try:
            for connection in self._connections:
                self.info: ModelInfo = _reply(connection)
                self._idle.put(connection)
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return not wait([process.sentinel for process in self._processes], 0)

    def run(self, tasks: Sequence[Task], decoded: Callable[[float], object] = float) -> list[Result | AirPoseError]:
        """One batch, on the next free worker. `decoded` is told the seconds that each image took to decode."""
        outcomes, seconds = self._call(_run, tasks)
        for own in seconds:
            decoded(own)
        return [Result.model_validate_json(own) if isinstance(own, str) else own for own in outcomes]

    def check(self) -> None:
        """Raises if a worker's backend fails its self-check."""
        self._call(Estimator.check)

    def predict_each(
        self, images: Iterable[ImageSource], options: Iterable[Options]
    ) -> Iterator[Result | AirPoseError]:
        """As `Estimator.predict_each`, for paths, bytes and arrays."""
        for outcomes in ordered_map(self.run, chunks(map(Task, images, options), MAX_BATCH), self.count + 2):
            yield from outcomes

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        connection = self._idle.get()
        try:
            connection.send((function, arguments))
            return _reply(connection)
        finally:
            self._idle.put(connection)

    def close(self) -> None:
        self._logs.stop()  # first, since a killed process may hold the queue's lock
        for process in self._processes:
            process.kill()
            process.join()


def _reply(connection: Connection) -> Any:
    try:
        reply = connection.recv()
    except (EOFError, OSError) as error:
        raise ModelError("a worker process has died, perhaps for want of memory") from error
    if isinstance(reply, Exception):
        raise reply
    return reply


def _live(records: Any, function: Callable[..., None], *arguments: Any) -> None:
    """Each process ends when the pipes to it close."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the first decides when to stop
    _log.addHandler(QueueHandler(records))
    cv2.setNumThreads(1)
    with suppress(EOFError, ConnectionError):
        function(*arguments)


def _host(bundle: Bundle, backend: str, links: Sequence[Link]) -> None:
    try:
        opened = open_backend(bundle, backend, usable_cores())
    except ModelError as error:
        for link in links:
            link.connection.send(error.detached())
    else:
        serve_guests(opened, links)


def _work(
    connection: Connection, link: Link | None, model: Path, backend: str, threads: int, scale: int | None
) -> None:
    try:
        estimator = Estimator(model, HostedBackend(link, MAX_BATCH) if link else backend, threads, scale)
        estimator.warm_up()
    except AirPoseError as error:
        return connection.send(error.detached())
    connection.send(estimator.info)
    while True:
        function, arguments = connection.recv()
        try:
            reply = function(estimator, *arguments)
        except Exception:
            reply = RuntimeError(f"a worker failed: {traceback.format_exc()}")
        connection.send(reply)


def _run(estimator: Estimator, tasks: Sequence[Task]) -> tuple[list[str | AirPoseError], list[float]]:
    """Results travel as JSON, which is faster than pickling them."""
    seconds = []

    def prepare(task: Task) -> Job:
        started = time.perf_counter()
        job = estimator.prepare(*task)
        seconds.append(time.perf_counter() - started)
        return job

    outcomes = estimator.run_each(prepare, tasks)
    return [own.model_dump_json() if isinstance(own, Result) else own.detached() for own in outcomes], seconds
