"""Runs a bundle's INT8 graphs with OpenVINO, on an x86 CPU."""

import hashlib
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from airpose.backends.batching import joined
from airpose.backends.interface import Backend, Outputs
from airpose.bundle import DETECTOR, INT8, POSE, Bundle
from airpose.errors import ModelError
from airpose.system.files import cache_folder

# OpenVINO reports its use to its maker if it can import this.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

_MAX_THREADS_PER_RUN = 4  # the layers are too small to share between more
# OpenVINO sets the process's locale while it loads a graph. Two loads at once can leave it at ASCII for good.
_COMPILING = threading.Lock()


class _Request:
    """One image or crop at a time: a batch would fall out of the cache."""

    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        self._inputs, self._outputs = (
            {port.node.friendly_name.partition("/")[0]: self._request.get_tensor(port).data for port in ports}
            for ports in (compiled.inputs, compiled.outputs)
        )

    def start(self, inputs: Outputs, row: int, wait: bool) -> None:
        for name, values in inputs.items():
            self._inputs[name][0] = values[row]
        # The subclass's methods would look through the inputs and wrap the outputs, which takes as long as a layer.
        bare = openvino._pyopenvino.InferRequest
        bare.infer(self._request, {}, True, False) if wait else bare.start_async(self._request, {}, None)

    def outputs(self) -> Outputs:
        self._request.wait()
        return {name: values.copy() for name, values in self._outputs.items()}


class _Compiled:
    """A graph for `streams` runs at once, with `threads` each."""

    def __init__(self, core: Any, path: Path, streams: int, threads: int) -> None:
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams * threads,
            "INFERENCE_PRECISION_HINT": "f32",  # for what is not INT8; 16 bits are too few for a box
            # Only a run that has every core is pinned, or several processes would all take the first ones.
            "ENABLE_CPU_PINNING": 1 < threads == os.cpu_count(),
            "ENABLE_HYPER_THREADING": True,
        }
        self._compiled, self._streams = core.compile_model(path, "CPU", settings), streams
        self._idle: queue.SimpleQueue[_Request] = queue.SimpleQueue()

    def __call__(self, inputs: Outputs, spread: bool) -> Outputs:
        """With `spread`, the rows are shared between the streams. Otherwise they run in the calling thread."""
        count, parts = len(next(iter(inputs.values()))), []
        with self._requests(min(count, 2 * self._streams) if spread else 1) as requests:
            width = len(requests)
            for row in range(count + width):
                if row >= width:
                    parts.append(requests[row % width].outputs())
                if row < count:
                    requests[row % width].start(inputs, row, wait=width == 1)
        return joined(parts)

    @contextmanager
    def _requests(self, count: int) -> Iterator[list[_Request]]:
        """Those of a failed run are not used again, since they may still be busy."""
        taken: list[_Request] = []
        with suppress(queue.Empty):
            while len(taken) < count:
                taken.append(self._idle.get_nowait())
        taken += [_Request(self._compiled) for _ in range(count - len(taken))]
        yield taken
        for request in taken:
            self._idle.put(request)


class _Graphs:
    """Each is compiled when it is first needed, which takes a second, or is read from the cache."""

    def __init__(self, bundle: Bundle, cores: int) -> None:
        self._bundle, self._cores, self._core = bundle, cores, openvino.Core()
        self._compiled: dict[tuple[str, int], _Compiled] = {}
        with suppress(OSError):  # without a cache, each start is only slower
            # OpenVINO knows a file only by its path, size and time, which two images of a container may share.
            model = hashlib.sha256(bundle.manifest.version.encode()).hexdigest()[:16]
            (folder := cache_folder() / "openvino" / model).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                self._core.set_property({"CACHE_DIR": str(folder)})

    def __getitem__(self, key: tuple[str, int]) -> _Compiled:
        """By the network's file, and the threads of one run."""
        file, threads = key
        if key not in self._compiled:
            with _COMPILING:
                if key not in self._compiled:
                    streams = self._cores if threads == 1 else 1
                    self._compiled[key] = _Compiled(self._core, self._bundle.folder / INT8[file], streams, threads)
        return self._compiled[key]


class OpenVinoBackend:
    name = "openvino-cpu"
    precision = "int8"
    max_batch = 8

    def __init__(self, bundle: Bundle, threads: int, shared_graphs: _Graphs | None = None) -> None:
        if not bundle.has_int8:
            raise ModelError("the bundle has no INT8 graphs; `airpose export --int8 PHOTOS` adds them")
        self.lanes, self._bundle = threads, bundle
        self._graphs = shared_graphs or _Graphs(bundle, threads)
        self._spreads = threads > 1 and not shared_graphs
        self._lone_threads = min(threads, _MAX_THREADS_PER_RUN)

    @cached_property
    def shared(self) -> Backend:
        return OpenVinoBackend(self._bundle, self.lanes, self._graphs)

    def detect(self, images: np.ndarray) -> Outputs:
        return self._run(DETECTOR, {"images": images})

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return self._run(POSE, {"crops": crops, "log_stretch": log_stretch})

    def _run(self, file: str, inputs: Outputs) -> Outputs:
        """Each row gets a thread, and one that is left over gets several."""
        count = len(next(iter(inputs.values())))
        if not self._spreads or count % self.lanes != 1:
            return self._graphs[file, 1](inputs, self._spreads)
        first = [self._run(file, {name: own[:-1] for name, own in inputs.items()})] if count > 1 else []
        last = self._graphs[file, self._lone_threads]({name: own[-1:] for name, own in inputs.items()}, False)
        return joined([*first, last])
