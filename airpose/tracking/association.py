"""Pairs the boxes that tracks expect with those that a frame shows, also when the camera has moved."""

from typing import NamedTuple

import numpy as np

from airpose.geometry import boxes

_PAN_COST = 0.6  # of a pairing that needs the camera to have moved, where an unpaired box costs 1
_MAX_PAN_CANDIDATES = 32


class Expected(NamedTuple):
    """What N tracks expect of a frame that shows M aircraft."""

    boxes: np.ndarray  # (N, 4)
    slack: np.ndarray  # (N,) how far each aircraft may be from its expected place, in pixels
    possible: np.ndarray  # (N, M) bool: whether the attitude allows that it is the same aircraft
    just_seen: np.ndarray  # (N,) bool: it was in the last frame, and not about to leave the picture


def associate(expected: Expected, found: np.ndarray, max_pan_px: float) -> tuple[dict[int, int], np.ndarray]:
    """Indices into `found` (M, 4) by the tracks' indices, and the shift (2,) of the whole picture."""
    shift = np.zeros(2)
    if not (len(expected.boxes) and len(found)):
        return {}, shift
    offsets = boxes.centre(found) - boxes.centre(expected.boxes)[:, None]
    growth: np.ndarray = boxes.long_side(found) / boxes.long_side(expected.boxes)[:, None]
    resizing = np.abs(np.log(growth))
    unlikeness = np.where(expected.possible, 0.6 * resizing, np.inf)

    def paired(pan: np.ndarray) -> tuple[dict[int, int], float]:
        return _greedy(np.linalg.norm(offsets - pan, axis=-1) / expected.slack[:, None] + unlikeness)

    pairs, cost = paired(shift)
    if len(pairs) < min(unlikeness.shape):
        # Under a pan, every aircraft is off by the same amount, so one pair's offset is as good as another's.
        lengths = np.where(resizing < 0.3, np.linalg.norm(offsets, axis=-1), np.inf).ravel()
        for index in np.argsort(lengths)[:_MAX_PAN_CANDIDATES]:
            if lengths[index] <= max_pan_px:
                panned, panned_cost = paired(pan := offsets.reshape(-1, 2)[index])
                # Some shift fits any lone pair, so that alone is no sign of a pan.
                is_credible = len(panned) > 1 or expected.just_seen[list(panned)].any()
                if is_credible and panned_cost + _PAN_COST < cost:
                    pairs, cost, shift = panned, panned_cost + _PAN_COST, pan
    return pairs, shift


def _greedy(costs: np.ndarray) -> tuple[dict[int, int], float]:
    """The cheapest pairs first, of those that cost less than 1; and their total, with 1 for each pair not made."""
    pairs: dict[int, int] = {}
    for row, column in sorted(np.argwhere(costs < 1).tolist(), key=lambda pair: costs[tuple(pair)]):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs, sum(costs[pair] for pair in pairs.items()) + min(costs.shape) - len(pairs)
