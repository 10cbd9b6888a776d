"""Chooses what runs the networks."""

import logging
import os
from typing import Literal, get_args

from airpose.backends.interface import Backend
from airpose.backends.self_check import check_against_reference
from airpose.bundle import Bundle
from airpose.errors import ModelError

# ONNX Runtime reports its use to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

BackendName = Literal["auto", "onnxruntime-cuda", "onnxruntime-cpu"]


def open_backend(bundle: Bundle, name: str = "auto", threads: int | None = None) -> Backend:
    """A backend that has reproduced the bundle's reference outputs. One asked for by name never falls back."""
    from airpose.backends.onnx_runtime import OnnxRuntimeBackend, has_cuda_device  # clients need not load it

    if name not in get_args(BackendName):
        raise ModelError(f"there is no backend {name!r}; choose from {', '.join(get_args(BackendName))}")
    if name == "auto" and has_cuda_device():
        try:
            return open_backend(bundle, "onnxruntime-cuda", threads)
        except ModelError as error:
            logging.getLogger("airpose").warning("using the CPU, since %s", error)
    backend = OnnxRuntimeBackend(bundle, cuda=name == "onnxruntime-cuda", threads=threads)
    check_against_reference(backend, bundle)
    return backend
