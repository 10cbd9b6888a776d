"""Runs a bundle's graphs with ONNX Runtime, on CUDA or on the CPU."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from airpose.backends.interface import Outputs
from airpose.bundle import DETECTOR, POSE, Bundle
from airpose.errors import ModelError

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def has_cuda_device() -> bool:
    """Asks the driver, since the GPU build of ONNX Runtime lists CUDA as available on any host."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class OnnxRuntimeBackend:
    precision = "fp32"

    def __init__(self, bundle: Bundle, cuda: bool, threads: int | None = None) -> None:
        self.name = "onnxruntime-cuda" if cuda else "onnxruntime-cpu"
        self.max_batch = 64 if cuda else 4  # a larger batch falls out of a CPU's cache
        if cuda:
            if not has_cuda_device():
                raise ModelError(f"{self.name} cannot run: this host has no NVIDIA driver or no GPU")
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip put them
        self._detector, self._pose = (self._open(bundle.folder / name, cuda, threads) for name in (DETECTOR, POSE))

    def _open(self, graph: Path, cuda: bool, threads: int | None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or usable_cores()
        # Each graph has its own threads. Left spinning after a run, they would take the cores from the other's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # TF32 would make results depend on the batch, and a search for algorithms would stall each new batch size.
        providers: list[Any] = [(_CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})] if cuda else [_CPU]
        try:
            session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
        except Exception as error:  # the library's errors share no narrower base
            raise ModelError(f"{self.name} cannot load {graph}: {error}") from error
        if cuda and _CUDA not in session.get_providers():
            raise ModelError(
                f'{self.name} cannot run: CUDA or cuDNN did not load. Install them with pip install ".[gpu]"'
            )
        return session

    def detect(self, images: np.ndarray) -> Outputs:
        return _run(self._detector, images=images)

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return _run(self._pose, crops=crops, log_stretch=log_stretch)


def _run(session: onnxruntime.InferenceSession, **inputs: np.ndarray) -> Outputs:
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))
