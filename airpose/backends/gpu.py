"""Asks NVIDIA's driver what GPU there is. The libraries cannot say: ONNX Runtime lists CUDA on any host."""

import ctypes
import sys
from functools import cache
from typing import NamedTuple

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


class Gpu(NamedTuple):
    name: str
    compute_capability: str
    cuda_version: str  # the newest that the driver runs


@cache
def find_gpu() -> Gpu | None:
    """The first one that `CUDA_VISIBLE_DEVICES` leaves."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    return Gpu(
        name.value.decode(), f"{major.value}.{minor.value}", f"{version.value // 1000}.{version.value % 1000 // 10}"
    )
