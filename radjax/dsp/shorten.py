"""Shortens a pulse that exceeds the maximum input length of a model."""

import numpy as np
import scipy.fft

from radjax.dsp.band import find_occupied_band
from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.spectra import compute_analytic_spectrum, resample_spectrum

# The samples per segment, few enough that a sweep has no visible steps between segments.
_SEGMENT_LENGTH = 256
# The minimum number of segments, equal to the chip count of the longest frequency-hop code.
_MIN_SEGMENT_COUNT = 16
# The number of groups into which DFT bins are summed to reduce the variance of the noise.
_BIN_GROUP_COUNT = 4096
# The fraction of the signal's power that the resampled band must contain.
_BAND_POWER_FRACTION = 0.99
# The maximum fraction of the resampled band that the pulse may occupy, to avoid the band edges.
_MAX_BAND_OCCUPANCY = 0.9


def shorten_pulse(pulse: np.ndarray, max_length: int) -> np.ndarray:
    """Returns at most `max_length` samples that represent the whole of a 1-D `pulse`.

    If the pulse's band is narrow enough, it is shifted to 0 Hz and resampled, which discards only
    noise and returns complex samples. Otherwise evenly spaced segments from the first sample to the
    last are concatenated, which preserves the shape of a wide sweep or hop pattern.
    """
    if len(pulse) <= max_length:
        return pulse
    pulse = scale_to_unit_peak(pulse)
    spectrum = compute_analytic_spectrum(pulse)
    bin_count = len(pulse) if np.iscomplexobj(pulse) else len(pulse) // 2 + 1
    centre_bin = _find_narrow_band_centre(
        np.abs(spectrum[:bin_count]).astype(np.float64) ** 2, max_length
    )
    if centre_bin is None:
        return _concatenate_segments(
            pulse if np.iscomplexobj(pulse) else scipy.fft.ifft(spectrum), max_length
        )
    return resample_spectrum(spectrum, max_length, centre_bin)


def _concatenate_segments(samples: np.ndarray, max_length: int) -> np.ndarray:
    """Returns evenly spaced segments of `samples`, rotated so that the phase is continuous."""
    segment_count = max(_MIN_SEGMENT_COUNT, max_length // _SEGMENT_LENGTH)
    segment_length = max_length // segment_count
    overlap = 1 + segment_length // 8
    starts = np.linspace(0, len(samples) - segment_length - overlap, segment_count).astype(int)
    segments = samples[starts[:, None] + np.arange(segment_length + overlap)]
    phase_differences = np.angle(np.vecdot(segments[1:, :overlap], segments[:-1, segment_length:]))
    phases = np.cumulative_sum(phase_differences, include_initial=True)
    return (segments[:, :segment_length] * np.exp(1j * phases[:, None])).ravel()


def _find_narrow_band_centre(power: np.ndarray, max_length: int) -> int | None:
    """Returns the centre bin of a signal that fits in `max_length` bins of `power`, or None."""
    group_size = max(1, min(len(power) // _BIN_GROUP_COUNT, max_length // _MIN_SEGMENT_COUNT))
    groups = np.add.reduceat(power, np.arange(0, len(power), group_size))
    # A group sums `group_size` exponentially distributed bins. Noise stays well below this
    # threshold.
    signal = np.where(
        groups > np.median(groups) * (1 + 6 / group_size**0.5 + 12 / group_size), groups, 0
    )
    low, high = find_occupied_band(signal, _BAND_POWER_FRACTION, wraps=True) * group_size
    return (
        int((low + high) / 2)
        if signal.any() and high - low < _MAX_BAND_OCCUPANCY * max_length
        else None
    )
