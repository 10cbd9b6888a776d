"""Stand-ins for the CUDA runtime and a TensorRT engine, on host memory and ONNX Runtime.

They check the backend's own bookkeeping: buffers, padding, captures and lanes. They say nothing of a real GPU.
"""

import ctypes
from itertools import count
from types import SimpleNamespace

import numpy as np
import tensorrt_rtx
from cuda.bindings import runtime as real

from airpose.backends.onnx_runtime import CpuBackend
from airpose.bundle import DETECTOR

OK = real.cudaError_t.cudaSuccess


class Cuda:
    """Work waits in its stream until that is synchronised, as on a device."""

    def __init__(self):
        self.live, self._handles, self._captures = {}, count(1), {}

    def __getattr__(self, name):
        if name.endswith(("Free", "FreeHost", "Destroy")) and hasattr(real, name):
            return lambda handle: (self.live.pop(handle), (OK,))[1]
        return getattr(real, name)

    def _keep(self, value, handle=None):
        self.live[handle := handle or next(self._handles)] = value
        return OK, handle

    def enqueue(self, stream, work):
        self._captures.get(stream, self.live[stream]).append(work)
        return (OK,)

    def cudaMalloc(self, size):
        return self._keep(memory := ctypes.create_string_buffer(size), ctypes.addressof(memory))

    cudaMallocHost = cudaMalloc

    def cudaStreamCreateWithFlags(self, flags):
        return self._keep([])

    def cudaMemcpyAsync(self, target, source, size, kind, stream):
        assert len(self.live[target]) == len(self.live[source]) == size
        return self.enqueue(stream, lambda: ctypes.memmove(target, source, size))

    def cudaStreamBeginCapture(self, stream, mode):
        self._captures[stream] = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        return self._keep(self._captures.pop(stream))

    def cudaGraphInstantiate(self, graph, flags):
        return self._keep(self.live[graph])

    def cudaGraphLaunch(self, graph, stream):
        self.live[stream].extend(self.live[graph])
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        assert stream not in self._captures
        while self.live[stream]:
            self.live[stream].pop(0)()
        return (OK,)


class Engine:
    device_memory_size_v2 = 256

    def __init__(self, cuda, bundle, network):
        backend = CpuBackend(bundle, threads=1)
        self.cuda, self.run = cuda, backend.detect if network.file == DETECTOR else backend.estimate
        self.tensors = network.blank_inputs(1) | self.run(**network.blank_inputs(1))
        self.num_io_tensors, self.get_tensor_name = len(self.tensors), list(self.tensors).__getitem__

    def get_tensor_dtype(self, name):
        return getattr(tensorrt_rtx, self.tensors[name].dtype.name)

    def create_execution_context(self, strategy):
        shapes, addresses = {}, {}

        def shape(name):
            return (next(iter(shapes.values()))[0], *self.tensors[name].shape[1:])

        def array(name):
            return np.frombuffer(self.cuda.live[addresses[name]], self.tensors[name].dtype).reshape(shape(name))

        def work():
            inputs = {name: array(name) for name in shapes}
            for name, values in self.run(**inputs).items() if any(map(np.any, inputs.values())) else ():
                array(name)[:] = values

        methods = {
            "set_device_memory": lambda address, size: self.cuda.live[address],
            "set_input_shape": shapes.__setitem__,
            "set_tensor_address": addresses.__setitem__,
            "get_tensor_shape": shape,
            "execute_async_v3": lambda stream: self.cuda.enqueue(stream, work),
        }
        assert all(hasattr(tensorrt_rtx.IExecutionContext, name) for name in methods)
        return SimpleNamespace(**methods)
