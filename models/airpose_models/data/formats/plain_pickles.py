"""Reads a `.npy` file of Python lists and dictionaries. It is a pickle, but nothing that it names is ever called."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy


class _Record:
    """Stands in for a NumPy array or type, and only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _scalar(kind: _Record, raw: bytes) -> Any:
    dtype = np.dtype(str(kind.state[1]) + str(kind.arguments[0]))
    if dtype.kind not in "biufU":
        raise pickle.UnpicklingError(f"it holds a value of the type {dtype}")
    return np.frombuffer(raw, dtype)[0].item()


_STAND_INS = {
    ("numpy", "_reconstruct"): _Record,
    ("numpy", "ndarray"): _Record,
    ("numpy", "dtype"): _Record,
    ("numpy", "scalar"): _scalar,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("collections", "OrderedDict"): dict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (stand_in := _STAND_INS.get((module.split(".")[0], name))) is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return stand_in


def read_objects(path: Path) -> list[Any]:
    """The items of a one-dimensional array of objects."""
    with path.open("rb") as file:
        try:
            (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
            return list(_Unpickler(file, encoding="latin1").load().state[-1])
        except Exception as error:  # a damaged pickle may raise anything
            raise ValueError(f"not a NumPy file of plain labels: {error}") from error
