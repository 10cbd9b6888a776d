"""Runs a bundle's graphs with ONNX Runtime, on the CPU or on CUDA."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnxruntime

from airpose.backends import install_hint
from airpose.backends.interface import Backend, Outputs
from airpose.bundle import DETECTOR, POSE, Bundle
from airpose.errors import ModelError

_MAX_THREADS_PER_RUN = 4  # the layers are too small to share between more
_CUDA_BATCHES = (1, 4, 16)
_CPU: tuple[str, dict[str, Any]] = ("CPUExecutionProvider", {})


class Graph:
    def __init__(self, graph: Path | bytes, provider: tuple[str, dict[str, Any]] = _CPU, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, _MAX_THREADS_PER_RUN)
        # Each graph has its own threads. Left spinning after a run, they would take the cores from the other's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
        if provider[0] not in self._session.get_providers():  # it takes the CPU instead, with only a warning
            raise ModelError(f"CUDA or cuDNN did not load. {install_hint('gpu')}")
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: np.ndarray) -> Outputs:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


class FixedBatches:
    """On CUDA, a session plans its convolutions again whenever its batch size changes. So each size has its own."""

    def __init__(self, graphs: Mapping[int, Callable[..., Outputs]]) -> None:
        self._graphs = graphs

    def __call__(self, **inputs: np.ndarray) -> Outputs:
        """For batches up to the largest size. A smaller one is padded to the next."""
        count = len(next(iter(inputs.values())))
        size = min(size for size in self._graphs if size >= count)
        padded = {name: np.resize(values, (size, *values.shape[1:])) for name, values in inputs.items()}
        return {name: values[:count] for name, values in self._graphs[size](**padded).items()}


class CpuBackend:
    name = "onnxruntime-cpu"
    precision = "fp32"
    max_batch = 4  # a larger batch falls out of the cache
    _provider: ClassVar[tuple[str, dict[str, Any]]] = _CPU

    def __init__(self, bundle: Bundle, threads: int) -> None:
        self.lanes, self._bundle = threads, bundle
        self._detector, self._pose = (self._load(bundle.folder / name, threads) for name in (DETECTOR, POSE))

    def _load(self, path: Path, threads: int) -> Callable[..., Outputs]:
        return Graph(path, self._provider, threads)

    @cached_property
    def shared(self) -> Backend:
        return self if self.lanes == 1 else CpuBackend(self._bundle, threads=1)

    def detect(self, images: np.ndarray) -> Outputs:
        return self._detector(images=images)

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return self._pose(crops=crops, log_stretch=log_stretch)


class CudaBackend(CpuBackend):
    name = "onnxruntime-cuda"
    max_batch = max(_CUDA_BATCHES)
    # TF32 would make results depend on the batch, and a search for algorithms would stall each new batch size.
    _provider = ("CUDAExecutionProvider", {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})

    def __init__(self, bundle: Bundle, threads: int) -> None:
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip put them
        super().__init__(bundle, threads=1)
        self.lanes = 2
        self.shared = self

    def _load(self, path: Path, threads: int) -> Callable[..., Outputs]:
        return FixedBatches({size: Graph(path, self._provider, threads) for size in _CUDA_BATCHES})
