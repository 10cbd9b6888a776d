"""One image's way through the service: its turn, room for its pixels, the runner, and the deadline."""

import asyncio
import math
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from starlette.requests import ClientDisconnect, Request

from airpose import AirPoseError, Options, Result
from airpose.errors import OverloadedError
from airpose.imaging.headers import read_header
from airpose.imaging.images import as_jpeg, reduced
from airpose.pipeline.job import Guidance
from airpose_service.http.uploads import Hold, read_images
from airpose_service.inference.admission import Admission
from airpose_service.inference.runner import Runner
from airpose_service.telemetry.metrics import Metrics

_MAX_PICTURE_SIDE = 8192


class Predictor:
    def __init__(self, runner: Runner, admission: Admission, deadline_s: float, metrics: Metrics) -> None:
        self._runner, self._metrics, self._deadline_s = runner, metrics, deadline_s
        self._admission = admission
        self._turns = asyncio.Semaphore(runner.capacity)  # the rest wait undecoded, which takes far less memory

    async def answer(self, request: Request, options: Options, most_images: int) -> list[Result | AirPoseError]:
        """A result or an error for each image of the request, in order."""
        with self.admitted() as hold:
            return await self.outcomes(request, await read_images(request, hold, most_images), options)

    def admitted(self) -> AbstractContextManager[Hold]:
        """A request's place, to be held from before its body is read until its outcomes are known."""
        self._check_alive()
        return self._admission.request()

    async def outcomes(self, request: Request, images: list[bytes], options: Options) -> list[Result | AirPoseError]:
        """For the images of an admitted request whose body has been read."""
        work = asyncio.gather(*(self._outcome(image, options) for image in images))
        # After the body, only a disconnect can come.
        hung_up: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            done, _ = await asyncio.wait([work, hung_up], timeout=self._deadline_s, return_when=asyncio.FIRST_COMPLETED)
        finally:
            hung_up.cancel()
            work.cancel()
            work.add_done_callback(lambda finished: finished.exception())  # or asyncio logs the cancellation
        if work in done:
            return work.result()
        self._metrics.dropped_frames.labels("disconnect" if done else "deadline").inc(len(images))
        raise ClientDisconnect if done else self._too_late()

    async def picture(self, request: Request) -> bytes:
        """The request's image as a JPEG."""
        with self._admission.request() as hold:
            [image] = await read_images(request, hold, 1)
            async with self._turns, self._admission.upload_pixels.taken(math.prod(read_header(image).size)):
                return await asyncio.to_thread(lambda: as_jpeg(reduced(image, _MAX_PICTURE_SIDE), 90))

    async def stream_frame(self, image: bytes | np.ndarray, options: Options, guidance: Guidance) -> Result:
        """A stream has one frame in progress at most, so it goes ahead of the requests that wait for their turn."""
        self._check_alive()
        try:
            async with asyncio.timeout(self._deadline_s):
                return await self._predict(image, options, guidance)
        except TimeoutError:
            self._metrics.dropped_frames.labels("deadline").inc()
            raise self._too_late() from None

    async def _outcome(self, encoded: bytes, options: Options) -> Result | AirPoseError:
        try:
            return await self._predict(encoded, options, None)
        except AirPoseError as error:
            return error.detached()

    async def _predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        turn = self._turns if guidance is None else nullcontext()
        room = self._admission.upload_pixels if guidance is None else self._admission.stream_pixels
        pixels = math.prod(read_header(image).size) if isinstance(image, bytes) else 0
        started = time.perf_counter()
        with self._metrics.queue_depth.track_inprogress():
            async with turn, room.taken(pixels):
                self._metrics.observe("admit", time.perf_counter() - started)
                result = await self._runner.predict(image, options, guidance)
        self._metrics.aircraft.inc(len(result.aircraft))
        return result

    def _check_alive(self) -> None:
        if not self._runner.alive:
            raise AirPoseError.of("inference has stopped or is stuck", 503, "unhealthy")

    def _too_late(self) -> OverloadedError:
        return OverloadedError(f"no result within {self._deadline_s:g} seconds; try again shortly")
