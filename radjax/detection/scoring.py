"""How a detector's boxes are scored against the true ones."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from radjax.dsp.box import Box
from radjax.dsp.spectra import wrap_frequency

_MIN_OVERLAP = 0.5  # Minimum temporal IoU of a match.
_MIN_TOLERANCE = 0.005  # Normalised frequency by which the centres may always differ.


def match(results: Sequence[Box], signals: Sequence[Box]) -> list[tuple[int, int]]:
    """Returns as many (result, signal) pairs of indices as can be made with each used once.

    Two boxes match if their times overlap by half of their union, and their centres differ by at
    most half the narrower band, or by 0.005. Recall is the number of pairs over that of the
    signals, and precision over that of the results.
    """
    fits = np.array([[_is_match(result, signal) for signal in signals] for result in results], bool)
    fits = fits.reshape(len(results), len(signals))
    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    return [(int(result), int(signal)) for result, signal in pairs if fits[result, signal]]


def _is_match(one: Box, other: Box) -> bool:
    overlap = one.overlap(other)
    tolerance = max(min(one.bandwidth, other.bandwidth) / 2, _MIN_TOLERANCE)
    is_simultaneous = overlap >= _MIN_OVERLAP * (one.length + other.length - overlap)
    return is_simultaneous and abs(wrap_frequency(one.centre - other.centre)) <= tolerance
