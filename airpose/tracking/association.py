"""Pairs the boxes that tracks expect with those that a frame shows, also when the camera has moved."""

import numpy as np

from airpose.geometry import boxes

_PAN_COST = 0.6  # of a pairing that needs the camera to have moved, where an unpaired box costs 1
_MAX_PAN_CANDIDATES = 32


def associate(
    expected: np.ndarray, slack: np.ndarray, found: np.ndarray, max_pan_px: float
) -> tuple[dict[int, int], np.ndarray]:
    """Indices into `found` (M, 4) by indices into `expected` (N, 4), and the shift (2,) of the whole picture.

    `slack` (N,) is how far each aircraft may be from its expected place, in pixels.
    """
    shift = np.zeros(2)
    if not (len(expected) and len(found)):
        return {}, shift
    offsets = boxes.centre(found) - boxes.centre(expected)[:, None]
    resizing = np.abs(np.log(boxes.long_side(found) / boxes.long_side(expected)[:, None]))

    def paired(pan: np.ndarray) -> tuple[dict[int, int], float]:
        return _greedy(np.linalg.norm(offsets - pan, axis=-1) / slack[:, None] + 0.6 * resizing)

    pairs, cost = paired(shift)
    if len(pairs) < min(len(expected), len(found)):
        # Under a pan, every aircraft is off by the same amount, so one pair's offset is as good as another's.
        lengths = np.where(resizing < 0.3, np.linalg.norm(offsets, axis=-1), np.inf).ravel()
        for index in np.argsort(lengths)[:_MAX_PAN_CANDIDATES]:
            if lengths[index] <= max_pan_px:
                panned, panned_cost = paired(pan := offsets.reshape(-1, 2)[index])
                if panned_cost + _PAN_COST < cost:
                    pairs, cost, shift = panned, panned_cost + _PAN_COST, pan
    return pairs, shift


def _greedy(costs: np.ndarray) -> tuple[dict[int, int], float]:
    """The cheapest pairs first, of those that cost less than 1; and their total, with 1 for each pair not made."""
    pairs: dict[int, int] = {}
    for row, column in sorted(np.argwhere(costs < 1).tolist(), key=lambda pair: costs[tuple(pair)]):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs, sum(costs[pair] for pair in pairs.items()) + min(costs.shape) - len(pairs)
