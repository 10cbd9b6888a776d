"""One process holds the GPU and runs the batches of several others, which hand it their pixels in shared memory."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, Self

import numpy as np

from airpose.backends.interface import Backend, Outputs
from airpose.errors import ModelError


class Link(NamedTuple):
    """One end of the way between the host and one of its guests."""

    connection: Connection
    memory: Any  # a `multiprocessing.RawArray` of bytes

    def pixels(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(self.memory, np.uint8, math.prod(shape)).reshape(shape)


class HostedBackend:
    """A guest's view of the host's backend, for one thread."""

    lanes = 1

    def __init__(self, link: Link, max_batch: int) -> None:
        self._link, self.max_batch = link, max_batch
        if isinstance(greeting := link.connection.recv(), ModelError):
            raise greeting
        self.name, self.precision = greeting

    @property
    def shared(self) -> Self:
        return self

    def detect(self, images: np.ndarray) -> Outputs:
        return self._run(images, None)

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return self._run(crops, log_stretch.tolist())

    def _run(self, pixels: np.ndarray, log_stretch: list[float] | None) -> Outputs:
        self._link.pixels(pixels.shape)[:] = pixels
        self._link.connection.send((pixels.shape, log_stretch))
        if isinstance(reply := self._link.connection.recv(), str):
            raise RuntimeError(f"the process that runs the networks failed: {reply}")
        return reply


def serve_guests(backend: Backend, links: Sequence[Link]) -> None:
    """Until they have all gone. Each of the backend's lanes has guests of its own."""
    for link in links:
        link.connection.send((backend.name, backend.precision))
    shares = (links[lane :: backend.lanes] for lane in range(backend.lanes))
    lanes = [threading.Thread(target=_serve_lane, args=[backend.shared, share]) for share in shares]
    for lane in lanes:
        lane.start()
    for lane in lanes:
        lane.join()


class _Request(NamedTuple):
    connection: Connection
    pixels: np.ndarray
    log_stretch: list[float] | None  # None for the detector


def _serve_lane(backend: Backend, links: Sequence[Link]) -> None:
    """A batch is whatever has come for one network and size while the last ones ran."""
    guests: dict[Any, Link] = {link.connection: link for link in links}
    while guests:
        batches = defaultdict(list)
        for link in [guests[connection] for connection in wait(list(guests))]:
            try:
                shape, log_stretch = link.connection.recv()
            except (EOFError, OSError):
                del guests[link.connection]
            else:
                batches[log_stretch is None, shape[1:]].append(
                    _Request(link.connection, link.pixels(shape), log_stretch)
                )
        for requests in batches.values():
            for request, reply in zip(requests, _replies(backend, requests), strict=True):
                with suppress(OSError):  # its guest has gone, which the next wait shows
                    request.connection.send(reply)


def _replies(backend: Backend, requests: Sequence[_Request]) -> Sequence[Outputs | str]:
    pixels = requests[0].pixels if len(requests) == 1 else np.concatenate([own.pixels for own in requests])
    try:
        if requests[0].log_stretch is None:
            outputs = backend.detect(pixels)
        else:
            outputs = backend.estimate(pixels, np.concatenate([own.log_stretch or [] for own in requests], dtype="f4"))
    except Exception as error:  # each guest then tries its frames alone, or reports it
        return [repr(error)] * len(requests)
    ends = accumulate((len(own.pixels) for own in requests), initial=0)
    return [{name: values[start:end] for name, values in outputs.items()} for start, end in pairwise(ends)]
