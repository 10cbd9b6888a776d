"""The batcher around the real estimator, whose backend is held up or made to fail."""

import asyncio
import threading

import pytest

from airpose import AirPoseError, Estimator, Options
from airpose.imaging.frames import Frame
from airpose.imaging.images import load_image
from airpose.pipeline.job import Job
from airpose_service.inference.admission import MAX_HELD_BYTES, Admission
from airpose_service.inference.batcher import Batcher
from airpose_service.telemetry.metrics import Metrics
from conftest import SAMPLE, wait_until

FRAME = load_image(SAMPLE)


class Gate:
    """Holds the detector until it is opened, notes each batch's size, and fails on a black frame."""

    def __init__(self):
        estimator = Estimator(threads=1)
        self.entered, self.opened, self.sizes = threading.Event(), threading.Event(), []
        self.most = 3
        self._detect, estimator.backend.detect = estimator.backend.detect, self.detect
        self.batcher = Batcher(estimator.run, 1, 3, 60, Metrics().observe)

    def detect(self, images):
        self.entered.set()
        assert self.opened.wait(30)
        self.sizes.append(len(images))
        if (images[:, 0, 0] == 0).all(1).any() or len(images) > self.most:
            raise RuntimeError("the device is on fire")
        return self._detect(images)

    async def queue_behind_one(self, frames, cancelled=()):
        first = asyncio.ensure_future(self.batcher.predict(Job(Frame(FRAME), Options())))
        assert await asyncio.to_thread(self.entered.wait, 30)  # it started with no company
        waiting = [asyncio.ensure_future(self.batcher.predict(Job(Frame(frame), Options()))) for frame in frames]
        await asyncio.sleep(0)
        for index in cancelled:
            waiting[index].cancel()
        await asyncio.sleep(0.01)
        self.opened.set()
        return await asyncio.gather(first, *waiting, return_exceptions=True)


def test_a_lone_frame_starts_at_once_and_those_behind_it_go_together():
    gate = Gate()
    asyncio.run(gate.queue_behind_one([FRAME] * 5))
    assert gate.sizes == [1, 3, 2]


def test_the_frame_of_a_client_that_left_is_dropped():
    gate = Gate()
    asyncio.run(gate.queue_behind_one([FRAME] * 3, cancelled=[0, 2]))
    assert gate.sizes == [1, 1]


def test_a_backend_failure_costs_only_the_frame_that_caused_it():
    gate = Gate()
    outcomes = asyncio.run(gate.queue_behind_one([FRAME, FRAME * 0, FRAME]))
    assert [isinstance(outcome, AirPoseError) for outcome in outcomes] == [False, False, True, False]
    assert gate.batcher.healthy


def test_large_images_take_turns_at_the_memory_for_pixels():
    admission, events = Admission(8), []

    async def decode(name, pixels):
        async with admission.upload_pixels.taken(pixels):
            events.append(f"+{name}")
            await asyncio.sleep(0)
            events.append(f"-{name}")

    async def all_three():
        await asyncio.gather(decode("a", 100_000_000), decode("b", 100_000_000), decode("c", 1000))

    asyncio.run(all_three())
    assert events[:4] == ["+a", "-a", "+b", "+c"]


def test_uploads_and_streams_share_one_budget_of_bytes_whose_end_is_kept_for_streams():
    admission = Admission(8)
    stream = admission.holding(for_stream=True)
    with admission.request() as upload:
        stream.add(MAX_HELD_BYTES // 2)
        upload(MAX_HELD_BYTES * 3 // 8)
        with pytest.raises(AirPoseError, match="uploaded bytes"):
            upload(1)
        stream.add(MAX_HELD_BYTES // 8)
        with pytest.raises(AirPoseError, match="uploaded bytes"):
            stream.add(1)
    stream.keep_at_most(0)
    stream.add(MAX_HELD_BYTES)


@pytest.mark.parametrize(("frames", "most"), [([FRAME, FRAME * 0, FRAME], 3), ([FRAME] * 3, 1)], ids=["frame", "batch"])
def test_each_failure_is_logged_once_with_its_cause(caplog, frames, most):
    gate = Gate()
    gate.most = most
    asyncio.run(gate.queue_behind_one(frames))
    wait_until(lambda: caplog.records)
    assert [str(record.exc_info[1]) for record in caplog.records] == ["the device is on fire"]
