"""Detects spectral lines, such as those of a carrier or a symbol clock."""

import numpy as np

# The detection threshold of a spectral line, as a power ratio to the local median. Noise exceeds it
# in one of 2^25 bins.
LINE_THRESHOLD = 25.0
# The number of bins over which the local noise floor is estimated, enough for a stable median.
FLOOR_WINDOW_BINS = 128


def compute_line_prominence(amplitude: np.ndarray) -> np.ndarray:
    """Returns the ratio `[bins]` of each bin's power to the local median power.

    Args:
      amplitude: `[bins]` amplitude spectrum.
    """
    block_count = max(1, len(amplitude) // FLOOR_WINDOW_BINS)
    block_size = len(amplitude) // block_count
    floors = estimate_noise_amplitude(
        amplitude[: block_count * block_size].reshape(block_count, block_size)
    )
    floor = np.interp(
        np.arange(len(amplitude)), (np.arange(block_count) + 0.5) * block_size, floors
    )
    return (amplitude / (floor + 1e-4 * amplitude.max() + 1e-30)) ** 2


def estimate_noise_amplitude(amplitude: np.ndarray) -> np.ndarray:
    """Returns the median noise amplitude `[...]` of the amplitude spectra `[..., bins]`.

    It is derived from the upper quartile, because a signal's start and end leak into other bins.
    """
    rank = amplitude.shape[-1] * 3 // 4
    return np.partition(amplitude, rank)[..., rank] / 2**0.5
