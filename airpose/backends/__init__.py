"""Chooses what runs the networks."""

import logging
import os
import pkgutil
import platform
from typing import Literal, NamedTuple

from airpose.backends.gpu import find_gpu
from airpose.backends.interface import Backend
from airpose.backends.self_check import check_against_reference
from airpose.bundle import Bundle
from airpose.errors import ModelError

# ONNX Runtime reports its use to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

BackendName = Literal["auto", "tensorrt", "pytorch-cuda", "onnxruntime-cuda", "openvino-cpu", "onnxruntime-cpu"]


class _Choice(NamedTuple):
    factory: str  # imported only when it is tried, since each loads a large library
    extra: str  # installs what it needs


CPU_BACKEND = "onnxruntime-cpu"  # runs every bundle on every host
BACKENDS = {  # fastest first
    "tensorrt": _Choice("airpose.backends.tensorrt.backend:TensorRTBackend", "tensorrt"),
    "pytorch-cuda": _Choice("airpose_models.backend:PyTorchBackend", "train"),
    "onnxruntime-cuda": _Choice("airpose.backends.onnx_runtime:CudaBackend", "gpu"),
    "openvino-cpu": _Choice("airpose.backends.openvino:OpenVinoBackend", ""),
    CPU_BACKEND: _Choice("airpose.backends.onnx_runtime:CpuBackend", ""),
}
GPU_BACKENDS = [name for name in BACKENDS if not name.endswith("-cpu")]


def open_backend(bundle: Bundle, name: str, threads: int) -> Backend:
    """A backend that has reproduced the bundle's reference outputs. One asked for by name never falls back."""
    if name == "auto":
        suits_openvino = bundle.has_int8 and platform.machine() in ("x86_64", "AMD64")
        for candidate in (GPU_BACKENDS if find_gpu() else []) + (["openvino-cpu"] if suits_openvino else []):
            try:
                return open_backend(bundle, candidate, threads)
            except ModelError as error:
                logging.getLogger("airpose").warning("%s; trying the next backend", error)
        name = CPU_BACKEND
    if name not in BACKENDS:
        raise ModelError(f"there is no backend {name!r}; choose from auto, {', '.join(BACKENDS)}")
    if name in GPU_BACKENDS and not find_gpu():
        raise ModelError(f"{name} cannot run: this host has no NVIDIA driver or no GPU")
    try:
        backend = pkgutil.resolve_name(BACKENDS[name].factory)(bundle, threads)
    except ImportError as error:
        raise ModelError(f"{name} cannot run: {error}. {install_hint(BACKENDS[name].extra)}") from error
    except Exception as error:  # the libraries' errors share no narrower base
        raise ModelError(f"{name} cannot run: {error}") from error
    check_against_reference(backend, bundle)
    return backend


def install_hint(extra: str) -> str:
    target = f".[{extra}]" if extra else "."
    return f'In a clone of the project, run: pip install "{target}"'
