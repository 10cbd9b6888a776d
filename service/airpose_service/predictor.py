"""One request's way through the service: admission, upload, decoding, the batcher and the deadline."""

import asyncio
import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from starlette.requests import ClientDisconnect, Request

from airpose import AirPoseError, Estimator, Options, Result
from airpose.errors import OverloadedError
from airpose.images import load_image, read_header, size_of
from airpose_service.admission import Admission
from airpose_service.batcher import Batcher
from airpose_service.metrics import Metrics
from airpose_service.settings import Settings
from airpose_service.uploads import read_images


class Predictor:
    def __init__(self, estimator: Estimator, settings: Settings, metrics: Metrics) -> None:
        self.batcher = Batcher(estimator, settings.max_batch, metrics)
        self._admission, self._deadline_s = Admission(settings.max_requests), settings.deadline_s
        self._decoders = ThreadPoolExecutor(os.cpu_count(), "decode")
        self._decode_seconds = metrics.stage_seconds.labels("decode")

    async def answer(self, request: Request, options: Options, most_images: int) -> list[Result | AirPoseError]:
        """A result or an error for each image of the request, in order."""
        with self._admission.request() as hold:
            images = await read_images(request, hold, most_images)
            work = asyncio.gather(*(self._predict(image, options) for image in images))
            # After the body, only a disconnect can come.
            hung_up: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
            try:
                done, _ = await asyncio.wait(
                    [work, hung_up], timeout=self._deadline_s, return_when=asyncio.FIRST_COMPLETED
                )
            finally:
                hung_up.cancel()
                work.cancel()
                work.add_done_callback(lambda finished: finished.exception())  # or asyncio logs the cancellation
            if work in done:
                return work.result()
            if done:
                raise ClientDisconnect
            raise OverloadedError(f"no result within {self._deadline_s:g} seconds; try again shortly")

    async def _predict(self, encoded: bytes, options: Options) -> Result | AirPoseError:
        try:
            async with self._admission.pixels(math.prod(read_header(encoded).size)):
                frame = await asyncio.get_running_loop().run_in_executor(self._decoders, self._decode, encoded)
                options.check_boxes_lie_in(size_of(frame))
                return await self.batcher.predict(frame, options)
        except AirPoseError as error:
            return error.with_traceback(None)  # the traceback would tie the image into a reference cycle

    def _decode(self, encoded: bytes) -> np.ndarray:
        with self._decode_seconds.time():
            return load_image(encoded)
