"""Runs FP16 TensorRT engines, as CUDA graphs that take and give pinned host memory."""

import ctypes
import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from cuda.bindings import runtime as cudart

from airpose.backends.replay import Lane, Network, Recording, ReplayBackend, networks_of
from airpose.backends.tensorrt import engines
from airpose.bundle import Bundle
from airpose.errors import ModelError


def _cuda(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    """The bindings return a status, then any value."""
    status, *values = function(*arguments)
    if status != cudart.cudaError_t.cudaSuccess:
        raise ModelError(f"{function.__name__} failed with {status.name}")
    return values[0] if values else None


class TensorRTBackend(ReplayBackend):
    name = "tensorrt"

    def __init__(self, bundle: Bundle, threads: int) -> None:
        self._trt = engines.library()
        self._runtime = self._trt.Runtime(engines.logger())
        self._engines, self._contexts = {}, list[Any]()  # a CUDA graph is only good while its context lives
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close).atexit = False
        for network in networks_of(bundle.manifest):
            self._engines[network] = self._runtime.deserialize_cuda_engine(engines.load_engine(bundle, network))
            if self._engines[network] is None:
                raise ModelError(f"{engines.engine_name(network)} does not load on this GPU; TensorRT's log is above")
        super().__init__(list(self._engines))

    def _acquire(self, make: Callable[..., Any], release: Callable[[Any], Any], *arguments: Any) -> Any:
        resource = _cuda(make, *arguments)
        self._cleanup.callback(release, resource)
        return resource

    def _record_lane(self, networks: Sequence[Network]) -> Lane:
        stream = self._acquire(cudart.cudaStreamCreateWithFlags, cudart.cudaStreamDestroy, cudart.cudaStreamNonBlocking)
        # A lane runs one thing at a time, so all its contexts can work in the same memory.
        size = max(1, *(engine.device_memory_size_v2 for engine in self._engines.values()))
        workspace = (self._acquire(cudart.cudaMalloc, cudart.cudaFree, size), size)
        return {
            network: {batch: self._record(network, batch, stream, workspace) for batch in network.batch_sizes}
            for network in networks
        }

    def _record(self, network: Network, batch: int, stream: Any, workspace: tuple[int, int]) -> Recording:
        engine, blanks = self._engines[network], network.blank_inputs(batch)
        context = engine.create_execution_context(self._trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        self._contexts.append(context)
        context.set_device_memory(*workspace)
        for name, blank in blanks.items():
            context.set_input_shape(name, blank.shape)
        host, device = {}, {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            dtype = np.dtype(self._trt.nptype(engine.get_tensor_dtype(name)))
            host[name] = self._pinned(tuple(context.get_tensor_shape(name)), dtype)
            device[name] = self._acquire(cudart.cudaMalloc, cudart.cudaFree, host[name].nbytes)
            context.set_tensor_address(name, device[name])
        inputs = {name: host.pop(name) for name in blanks}

        def enqueue() -> None:
            up, down = cudart.cudaMemcpyKind.cudaMemcpyHostToDevice, cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost
            for name, array in inputs.items():
                _cuda(cudart.cudaMemcpyAsync, device[name], array.ctypes.data, array.nbytes, up, stream)
            if not context.execute_async_v3(int(stream)):
                raise ModelError(f"{engines.engine_name(network)} did not run; TensorRT's log is above")
            for name, array in host.items():
                _cuda(cudart.cudaMemcpyAsync, array.ctypes.data, device[name], array.nbytes, down, stream)

        enqueue()  # the first run at a shape does set-up that cannot be captured
        _cuda(cudart.cudaStreamSynchronize, stream)
        _cuda(cudart.cudaStreamBeginCapture, stream, cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal)
        try:
            enqueue()
        finally:
            graph = self._acquire(cudart.cudaStreamEndCapture, cudart.cudaGraphDestroy, stream)
        executable = self._acquire(cudart.cudaGraphInstantiate, cudart.cudaGraphExecDestroy, graph, 0)

        def replay() -> None:
            _cuda(cudart.cudaGraphLaunch, executable, stream)
            _cuda(cudart.cudaStreamSynchronize, stream)

        return Recording(inputs, host, replay)

    def _pinned(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        address = self._acquire(cudart.cudaMallocHost, cudart.cudaFreeHost, size)
        ctypes.memset(address, 0, size)
        return np.ctypeslib.as_array((ctypes.c_byte * size).from_address(address)).view(dtype).reshape(shape)
