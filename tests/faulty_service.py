"""`airpose`, with a backend that goes wrong on frames of certain flat colours."""

import threading
import time

import cv2
import numpy as np

from airpose.backends.onnx_runtime import CpuBackend
from airpose.cli import main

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


if __name__ == "__main__":
    CpuBackend.detect = with_faults(CpuBackend.detect)
    main()
