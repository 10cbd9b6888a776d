"""Compares a backend with the outputs that PyTorch gave when the bundle was exported."""

import numpy as np

from airpose.backends.interface import Backend, Outputs
from airpose.bundle import REFERENCE, Bundle, read_arrays
from airpose.errors import ModelError

# Pixels, probabilities and bin weights.
_TOLERANCES = {"fp32": (0.25, 0.005, 1e-4), "fp16": (1.0, 0.04, 4e-3), "int8": (4.0, 0.15, 0.02)}
_SURE_POINT = 0.3  # a vaguer heatmap may have two peaks, and rounding may swap them


def check_against_reference(backend: Backend, bundle: Bundle) -> None:
    reference = read_arrays(bundle.folder / REFERENCE)
    try:
        found = backend.detect(reference["images"]) | backend.estimate(reference["crops"], reference["log_stretch"])
    except Exception as error:  # whatever the runtime raises, the backend is of no use
        raise ModelError(f"{backend.name} cannot run {bundle.folder}: {error}") from error
    if differing := differences(found, reference, backend.precision):
        raise ModelError(f"{backend.name} does not reproduce the reference {', '.join(differing)} of {bundle.folder}")


def differences(found: Outputs, expected: Outputs, precision: str = "fp32") -> list[str]:
    """The names of the outputs, of both networks, that differ by more than rounding explains."""
    pixels, probability, bin_weight = _TOLERANCES[precision]
    vague = (expected["keypoints"][..., 2:3] < _SURE_POINT) & (precision != "fp32")
    # With fewer bits, two neighbouring cells can tie, and the extra peak moves all the later scores down the list.
    later = (np.arange(expected["scores"].shape[1]) > 0) & (precision != "fp32")
    limits: dict[str, float | np.ndarray] = {
        "scores": np.where(later, np.inf, probability),
        "keypoints": np.where(vague, np.inf, (pixels, pixels, *[probability] * 3)),
        "box": pixels,
        "score": probability,
        "size": probability,
        "bin_weights": bin_weight,
    }
    limits = {name: limit for name, limit in limits.items() if name in expected}
    names = [name for name, limit in limits.items() if not (np.abs(found[name] - expected[name]) <= limit).all()]
    box_pixels = 4 * pixels if precision == "int8" else pixels  # the reference aircraft fills the detector's input
    # Near ties may swap places in a ranking, so the best expected entry only has to be somewhere in it.
    if not (np.abs(found["boxes"] - expected["boxes"][:, :1]).max(-1).min(-1) <= box_pixels).all():
        names.append("boxes")
    if "bin_indices" in expected and not (found["bin_indices"] == expected["bin_indices"][:, :1]).any(-1).all():
        names.append("bin_indices")
    return names
