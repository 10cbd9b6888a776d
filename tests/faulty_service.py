"""`airpose`, with a backend that goes wrong on frames of certain flat colours."""

import os
import signal
import threading
import time
from functools import partial

import cv2
import numpy as np
import uvicorn

from airpose.backends.onnx_runtime import CpuBackend
from airpose.cli import main
from airpose_service.http import protocols
from airpose_service.inference import admission

RAISES, IS_SLOW, HANGS, KILLS_THREAD, BREAKS_FOR_GOOD = range(1, 6)


def frame_that(fault):
    return cv2.imencode(".png", np.full((40, 60, 3), fault, np.uint8))[1].tobytes()


def with_faults(detect):
    broken = threading.Event()

    def faulty(backend, images):
        faults = set(images[:, 9, 9, 0].tolist())
        if BREAKS_FOR_GOOD in faults:
            broken.set()
        if RAISES in faults or broken.is_set():
            raise RuntimeError("the device is on fire")
        if KILLS_THREAD in faults:
            raise SystemExit
        time.sleep(3600 if HANGS in faults else 1.5 if IS_SLOW in faults else 0)
        return detect(backend, images)

    return faulty


def slow_start(*_):
    """As an engine's build: it lets go of Python's lock, and takes no signal."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print("building", flush=True)
    time.sleep(3600)


if __name__ == "__main__":
    if "SLOW_START" in os.environ:
        CpuBackend.__init__ = slow_start
    # So that the tests of these limits need not wait for them.
    protocols.HEADER_SECONDS, admission._KEPT_FOR_STREAMS = 2, 0
    admission._Budget = partial(admission._Budget, 64 * 2**20)
    if "QUICK_PINGS" in os.environ:
        uvicorn.Config = partial(uvicorn.Config, ws_ping_interval=0.3, ws_ping_timeout=1)
    CpuBackend.detect = with_faults(CpuBackend.detect)
    os.environ["AIRPOSE_BACKEND"] = CpuBackend.name
    main()
