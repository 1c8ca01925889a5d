"""Tests of whether two unnamed channels are I and Q or separate real signals.

A real signal that is read as IQ has a mirror image, so a model would classify it as two components.
"""

import numpy as np

_FRAME_LENGTH = 128  # This is the number of samples in an analysis frame.
# A frame is tested only if it has at least this fraction of the power of the strongest frame.
_MIN_RELATIVE_POWER = 0.25
# The threshold on |mean(z**2)| / mean(|z|**2), which is 1 for samples on a line in the complex
# plane and 0 for samples on a circle.
_MIN_NONCIRCULARITY = 0.7
_DC_BINS = [-2, -1, 0, 1, 2]
# The maximum mean power of the FFT bins around DC, relative to the mean power of all bins.
_MAX_DC_POWER_RATIO = 0.25
# The minimum fraction of strong frames that are non-circular. In the other frames, both channels
# may carry a signal.
_MIN_NONCIRCULAR_FRACTION = 0.25
# The minimum number of distinct values in duplicated channels. Noiseless keying at 45 degrees also
# has equal I and Q, but has few levels.
_MIN_LEVEL_COUNT = 128


def are_separate_real_signals(pairs: np.ndarray) -> bool:
    """Returns True if the columns of the real `[samples, 2]` array `pairs` are not I and Q.

    A real passband signal oscillates along a line in the complex plane, whereas an IQ signal
    rotates. BPSK at 0 Hz also lies on a line, and is excluded because its power is near DC.
    """
    samples = pairs[np.isfinite(pairs).all(axis=1)] @ [1, 1j]
    if len(samples) < _FRAME_LENGTH or not (peak := np.abs(samples).max()):
        return False
    samples = samples / peak
    frames = (samples - samples.mean())[: len(samples) // _FRAME_LENGTH * _FRAME_LENGTH].reshape(
        -1, _FRAME_LENGTH
    )
    power = np.sum(np.abs(frames) ** 2, axis=1)
    is_strong = power >= _MIN_RELATIVE_POWER * power.max()
    frames, power = frames[is_strong], power[is_strong]
    is_noncircular = np.abs(np.sum(frames**2, axis=1)) > _MIN_NONCIRCULARITY * power
    if is_noncircular.mean() < _MIN_NONCIRCULAR_FRACTION:
        return False
    spectrum = np.mean(
        np.abs(np.fft.fft(frames[is_noncircular] * np.hanning(_FRAME_LENGTH))) ** 2, axis=0
    )
    return bool(spectrum[_DC_BINS].mean() < _MAX_DC_POWER_RATIO * spectrum.mean())


def are_duplicate_channels(pairs: np.ndarray) -> bool:
    """Returns True if the columns of `[samples, 2]` are equal, as for mono recorded in stereo."""
    return np.array_equal(*pairs.T) and len(np.unique(pairs)) >= _MIN_LEVEL_COUNT
