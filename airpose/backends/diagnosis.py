"""What a host has, and what each backend makes of it."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil

from airpose.backends import BACKENDS, install_hint, open_backend
from airpose.backends.gpu import find_gpu
from airpose.bundle import Bundle
from airpose.errors import ModelError
from airpose.system.parallel import usable_cores

_PACKAGES = (
    "airpose",
    "onnxruntime",
    "onnxruntime-gpu",
    "openvino",
    "tensorrt",
    "tensorrt-rtx",
    "cuda-bindings",
    "torch",
)


@dataclass(frozen=True)
class Diagnosis:
    host: dict[str, str]
    packages: dict[str, str]  # the installed ones' versions
    backends: dict[str, str | None]  # fastest first: why each cannot run, or None if it passed its self-check
    default: str | None
    advice: str


def diagnose(model: Path | None) -> Diagnosis:
    bundle, gpu = Bundle.open(model), find_gpu()
    host = {
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "cores": str(usable_cores()),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "gpu": f"{gpu.name}, compute {gpu.compute_capability}, CUDA up to {gpu.cuda_version}" if gpu else "none",
        "model": f"{bundle.manifest.name} {bundle.manifest.version}",
    }
    packages = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    backends = {name: _problem(bundle, name) for name in BACKENDS}
    default = next((name for name, problem in backends.items() if problem is None), None)
    advice = ""
    if {"onnxruntime", "onnxruntime-gpu"} <= packages.keys():
        advice = "onnxruntime and onnxruntime-gpu overwrite each other: remove both, then install AirPose again."
    elif default != "tensorrt":
        needs = "" if gpu else ", but needs an NVIDIA GPU with its driver"
        advice = f"TensorRT is the fastest{needs}. {install_hint('tensorrt')}"
    return Diagnosis(host, packages, backends, default, advice)


def _problem(bundle: Bundle, backend: str) -> str | None:
    try:
        open_backend(bundle, backend, usable_cores())
    except ModelError as error:
        return str(error).removeprefix(f"{backend} ")
    return None
