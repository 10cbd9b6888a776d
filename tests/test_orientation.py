import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize

from airpose.attitude.bins import bin_quaternions, decode_bins, least_squares_quaternion
from airpose.geometry import rotations
from strategies import generators, quaternions


def soft_bins(truth, count=128, sigma=0.06):
    angles = rotations.angle_between(bin_quaternions(), truth) / 2
    nearest = np.argsort(angles)[:count]
    weights = np.exp(-0.5 * (angles[nearest] / sigma) ** 2)
    return nearest, weights / weights.sum()


def minimise_numerically(bins, weights):
    """The paper's formula, with no knowledge of signs, from two starts."""

    def cost(q):
        return 1e6 * weights @ (1 - np.abs(bins @ q) / np.linalg.norm(q)) ** 2

    options = {"xatol": 1e-7, "fatol": 1e-12, "maxfev": 5000}
    best = min(
        (minimize(cost, start, method="Nelder-Mead", options=options) for start in bins[[0, -1]]), key=lambda r: r.fun
    )
    return rotations.canonical(best.x)


def decoded(indices, weights):
    """One aircraft's peaks, each with its weight."""
    [peaks], [probabilities] = decode_bins(bin_quaternions()[indices][None], weights[None])
    return [(peak, probability) for peak, probability in zip(peaks, probabilities, strict=True) if probability]


def degrees_between(first, second):
    return np.degrees(rotations.angle_between(first, second))


def assert_matches_the_minimiser(truth, rng):
    indices, weights = soft_bins(truth)
    bins = bin_quaternions()[indices] * rng.choice([-1, 1], (len(indices), 1))
    # Lopsided weights part the minimiser from the plain weighted mean.
    weights = weights * rng.lognormal(0, 1.5, len(weights))
    assert (
        degrees_between(least_squares_quaternion(bins[None], weights[None])[0], minimise_numerically(bins, weights))
        < 0.01
    )


@settings(max_examples=25)
@given(quaternions, generators)
def test_the_decoder_minimises_the_papers_cost_with_bins_of_either_sign(truth, rng):
    assert_matches_the_minimiser(truth, rng)


@pytest.mark.parametrize("angles_deg", [(180, 0, 0), (-179, 10, 5), (20, 0, 180), (178, -30, -178), (40, 89, 0)])
def test_the_decoder_crosses_the_seams(angles_deg):
    truth = rotations.from_euler(np.radians(angles_deg))
    assert_matches_the_minimiser(truth, np.random.default_rng(0))
    [(peak, _)] = decoded(*soft_bins(truth))
    assert degrees_between(peak, truth) < (4 if angles_deg[1] > 80 else 1.5)


def test_a_single_bin_decodes_to_itself():
    [(peak, _)] = decoded(np.array([1234]), np.array([1.0]))
    assert degrees_between(peak, bin_quaternions()[1234]) < 1e-4


@pytest.mark.parametrize(("rival_share", "peaks"), [(0.05, 1), (0.3, 2)])
def test_a_far_peak_does_not_drag_the_answer(rival_share, peaks):
    truth, rival = rotations.from_euler(np.radians([[60, 5, 20], [120, 5, -20]]))
    (indices, weights), (rival_indices, rival_weights) = soft_bins(truth), soft_bins(rival)
    found = decoded(np.r_[indices, rival_indices], np.r_[weights * (1 - rival_share), rival_weights * rival_share])
    assert len(found) == peaks
    for (peak, probability), expected, share in zip(
        found, (truth, rival), (1 - rival_share, rival_share), strict=False
    ):
        assert degrees_between(peak, expected) < 1
        assert probability == pytest.approx(share, abs=0.02)
