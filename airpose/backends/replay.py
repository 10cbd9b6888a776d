"""What the CUDA-graph backends share: a recording for each network and batch size, in each of a few lanes."""

import queue
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from airpose.backends.batching import joined
from airpose.backends.interface import Outputs
from airpose.bundle import DETECTOR, POSE, Manifest
from airpose.geometry.crops import Size

MAX_BATCH = 32
_MAX_BATCH_PIXELS = MAX_BATCH * 512 * 320  # a larger detector gets a smaller batch, and so the same memory


class Network(NamedTuple):
    """One of a bundle's graphs at one input size."""

    file: str
    size: Size

    @property
    def batch_sizes(self) -> list[int]:
        """A batch is padded to the next of these."""
        powers = (2**power for power in range(MAX_BATCH.bit_length()))
        return [batch for batch in powers if batch == 1 or batch * self.size[0] * self.size[1] <= _MAX_BATCH_PIXELS]

    def blank_inputs(self, batch: int) -> dict[str, np.ndarray]:
        pixels = np.zeros((batch, self.size[1], self.size[0], 3), np.uint8)
        return {"images": pixels} if self.file == DETECTOR else {"crops": pixels, "log_stretch": np.zeros(batch, "f4")}


def networks_of(manifest: Manifest) -> list[Network]:
    return [Network(DETECTOR, manifest.detector_input), Network(POSE, manifest.pose_input)]


class Recording(NamedTuple):
    inputs: dict[str, np.ndarray]  # in pinned host memory
    outputs: Outputs  # likewise
    replay: Callable[[], None]  # uploads, runs, downloads and waits


Lane = dict[Network, dict[int, Recording]]


class ReplayBackend(ABC):
    """Each lane has its own stream and buffers, so one batch's upload overlaps another's work."""

    precision = "fp16"
    max_batch = MAX_BATCH
    lanes = 2

    def __init__(self, networks: Sequence[Network]) -> None:
        """Records everything now: a capture would stall a request, and would break another thread's CUDA calls."""
        self._free: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        for _ in range(self.lanes):
            self._free.put(self._record_lane(networks))

    @abstractmethod
    def _record_lane(self, networks: Sequence[Network]) -> Lane: ...

    @property
    def shared(self) -> Self:
        return self

    def detect(self, images: np.ndarray) -> Outputs:
        return self._run(Network(DETECTOR, (images.shape[2], images.shape[1])), {"images": images})

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return self._run(Network(POSE, (crops.shape[2], crops.shape[1])), {"crops": crops, "log_stretch": log_stretch})

    def _run(self, network: Network, inputs: dict[str, np.ndarray]) -> Outputs:
        total, lane, parts = len(next(iter(inputs.values()))), self._free.get(), []
        try:
            recordings = lane[network]
            largest = max(recordings)
            for start in range(0, total, largest):
                count = min(total - start, largest)
                recording = recordings[1 << (count - 1).bit_length()]
                for name, values in inputs.items():
                    recording.inputs[name][:count] = values[start : start + count]
                recording.replay()
                parts.append({name: values[:count].copy() for name, values in recording.outputs.items()})
        finally:
            self._free.put(lane)
        return joined(parts)
