"""Compares a backend with the outputs that PyTorch gave when the bundle was exported."""

import numpy as np

from airpose.backends.interface import Backend, Outputs
from airpose.bundle import REFERENCE, Bundle, read_arrays
from airpose.errors import ModelError

_PIXELS, _PROBABILITY = 0.25, 0.005
_TOLERANCES = {
    "scores": _PROBABILITY,
    "keypoints": (_PIXELS, _PIXELS, *[_PROBABILITY] * 3),
    "box": _PIXELS,
    "score": _PROBABILITY,
    "size": _PROBABILITY,
    "bin_weights": 1e-4,
}


def check_against_reference(backend: Backend, bundle: Bundle) -> None:
    reference = read_arrays(bundle.folder / REFERENCE)
    try:
        found = backend.detect(reference["images"]) | backend.estimate(reference["crops"], reference["log_stretch"])
    except Exception as error:  # whatever the runtime raises, the backend is of no use
        raise ModelError(f"{backend.name} cannot run {bundle.folder}: {error}") from error
    if differing := differences(found, reference):
        raise ModelError(f"{backend.name} does not reproduce the reference {', '.join(differing)} of {bundle.folder}")


def differences(found: Outputs, expected: Outputs) -> list[str]:
    """The names of the outputs, of both networks, that differ by more than rounding explains."""
    names = [name for name, limit in _TOLERANCES.items() if not (np.abs(found[name] - expected[name]) <= limit).all()]
    # Near ties may swap places in a ranking, so the best expected entry only has to be somewhere in it.
    if not (np.abs(found["boxes"] - expected["boxes"][:, :1]).max(-1).min(-1) <= _PIXELS).all():
        names.append("boxes")
    if not (found["bin_indices"] == expected["bin_indices"][:, :1]).any(-1).all():
        names.append("bin_indices")
    return names
