"""Replays a training step as a CUDA graph. Launched one by one from Python, its small kernels leave a GPU idle."""

from collections.abc import Callable

import torch

from airpose_models.training.batches import Batch

_REHEARSALS = 3  # cuDNN, the allocator and the optimiser's state must have settled before a capture


class Recorded:
    """For a function that reads no value back from the device, and whose batches all have the same shapes."""

    def __init__(self, function: Callable[[Batch], Batch]) -> None:
        self._function, self._calls = function, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._inputs: Batch = {}
        self._outputs: Batch = {}

    def __call__(self, batch: Batch) -> Batch:
        self._calls += 1
        if self._calls <= _REHEARSALS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                outputs = self._function(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return outputs
        if not self._inputs:
            self._inputs = {name: values.clone() for name, values in batch.items()}
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs = self._function(self._inputs)
        for name, values in batch.items():
            self._inputs[name].copy_(values)
        self._graph.replay()
        return {name: values.clone() for name, values in self._outputs.items()}
