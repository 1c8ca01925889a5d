"""Estimates the symbol rate of a digitally modulated signal.

Random data have no fixed waveform to fit. However, symbols change only at multiples of the symbol
period, so any measure of change has a spectral line at the symbol rate.
"""

import numpy as np
import scipy.fft
from scipy import ndimage, signal

from radjax.dsp.spectra import interpolate_peak_offset
from radjax.dsp.spectral_lines import (
    FLOOR_WINDOW_BINS,
    LINE_THRESHOLD,
    compute_line_prominence,
    estimate_noise_amplitude,
)

# Minimum number of symbols from which a symbol rate or a deviation is estimated.
MIN_SYMBOL_COUNT = 16
# Range of the smoothing Gaussian's standard deviation, in symbols, in which a rate is searched.
_SMOOTHING_RANGE = (0.03, 0.45)
# Minimum fraction of the variance that smoothing must retain. With less, it blurs the symbols.
_MIN_SMOOTHED_VARIANCE_FRACTION = 0.4
# Minimum fraction of the variance that a moving average over a quarter of a symbol must retain.
# With less, the candidate is a packet rate and not a symbol rate.
_MIN_AVERAGED_VARIANCE_FRACTION = 0.6
# Minimum coherence of the symbol transitions at a candidate rate.
_MIN_COHERENCE = 0.15
# Maximum number of spectral lines that are examined at one smoothing scale.
_MAX_LINE_COUNT = 16
# A line is treated as a harmonic if a lower line has at least this fraction of its coherence.
_FUNDAMENTAL_COHERENCE_RATIO = 0.9
# Range of the symbol rate over the bandwidth, from a roll-off of 1 to the narrowest Gaussian FSK.
_SHAPED_RATE_RANGE = (0.6, 1.8)
# Minimum ratio of the symbol-rate line's prominence to that of any unrelated line. Repeated data
# also produce lines.
_MIN_PROMINENCE_RATIO = 1.5
# Allowed length of the short runs of a signal, in symbols.
_SHORT_RUN_RANGE = (0.7, 1.4)


def estimate_rate_from_transitions(baseband: np.ndarray) -> float | None:
    """Estimates the symbol rate from the times of the symbol transitions.

    The squared slope has a pulse at each transition. Its spectrum divided by its sum is the
    coherence of the transitions, which approaches 1 at the symbol rate, and at its harmonics if the
    transitions are sharp. The signal is smoothed one octave at a time, since the bandwidth may be
    much greater than the symbol rate.

    Args:
      baseband: `[length]` values of the modulated quantity: amplitude, frequency or IQ.

    Returns:
      The rate in symbols per sample, or None if no spectral line qualifies.
    """
    baseband, lines = baseband - baseband.mean(), []
    variance, sigma, stride = baseband.var(), 0.7, 1
    while len(baseband) > FLOOR_WINDOW_BINS:
        smoothed = ndimage.gaussian_filter1d(baseband, sigma)
        if smoothed.var() <= _MIN_SMOOTHED_VARIANCE_FRACTION * variance:
            break
        squared_slope = abs(np.diff(smoothed)) ** 2
        amplitude, fft_size = _compute_amplitude_spectrum(squared_slope)
        low, high = (limit / sigma * fft_size for limit in _SMOOTHING_RANGE)
        peaks, _ = signal.find_peaks(amplitude, _MIN_COHERENCE * squared_slope.sum())
        peaks = peaks[(peaks > max(low, 2 * MIN_SYMBOL_COUNT)) & (peaks < high)]
        # The rate of a signal with too few symbols is below the search range. Reject its harmonics.
        subharmonics = amplitude[np.rint(peaks[:, None] / [2, 3, 5]).astype(int)]
        peaks = peaks[subharmonics.max(1) < _FUNDAMENTAL_COHERENCE_RATIO * amplitude[peaks]]
        for peak in peaks[np.argsort(-amplitude[peaks])[:_MAX_LINE_COUNT]]:
            radius = min(peak // 2, FLOOR_WINDOW_BINS)
            if (
                amplitude[peak] ** 2
                < LINE_THRESHOLD
                * estimate_noise_amplitude(amplitude[peak - radius : peak + radius]) ** 2
            ):
                continue
            rate = (peak + interpolate_peak_offset(amplitude, peak)) / fft_size
            if (
                _compute_moving_average_variance(baseband, 0.25 / rate)
                > _MIN_AVERAGED_VARIANCE_FRACTION * variance
            ):
                lines.append((rate / stride, amplitude[peak] / squared_slope.sum()))
        baseband, stride = (smoothed[::2], 2 * stride) if sigma > 1 else (baseband, stride)
        sigma = 1.4
    max_coherence = max((coherence for _, coherence in lines), default=0)
    return min(
        (
            rate
            for rate, coherence in lines
            if coherence > _FUNDAMENTAL_COHERENCE_RATIO * max_coherence
        ),
        default=None,
    )


def estimate_rate_from_spectral_line(features: list[np.ndarray], bandwidth: float) -> float | None:
    """Estimates the symbol rate of a pulse-shaped signal from its cyclostationary spectral line.

    Args:
      features: real `[length]` non-linear functions of the signal, such as its power.
      bandwidth: the occupied bandwidth, as a normalised frequency.

    Returns:
      The rate in symbols per sample, or None unless one line clearly dominates.
    """
    amplitudes, fft_sizes = zip(*map(_compute_amplitude_spectrum, features), strict=True)
    prominences = np.array([compute_line_prominence(amplitude) for amplitude in amplitudes])
    rates = np.arange(prominences.shape[1]) / fft_sizes[0]
    prominences *= (rates > _SHAPED_RATE_RANGE[0] * bandwidth) & (
        rates < _SHAPED_RATE_RANGE[1] * bandwidth
    )
    feature_index, peak = np.unravel_index(prominences.argmax(), prominences.shape)
    if (
        prominences[feature_index, peak] < LINE_THRESHOLD
        or rates[peak] * len(features[0]) < MIN_SYMBOL_COUNT
    ):
        return None
    multiples = rates / rates[peak]
    is_unrelated_line = (abs(multiples - np.rint(multiples).clip(1)) > 0.02) & (
        prominences > LINE_THRESHOLD
    )
    if (
        _MIN_PROMINENCE_RATIO * prominences.max(where=is_unrelated_line, initial=0)
        > prominences[feature_index, peak]
    ):
        return None
    return (peak + interpolate_peak_offset(amplitudes[feature_index], int(peak))) / fft_sizes[0]


def matches_short_runs(baseband: np.ndarray, rate: float) -> bool:
    """Returns True if the short runs of `baseband` (`[length]`, real) last one symbol.

    `rate` is in symbols per sample. The test rejects the other periodicities of pulse-width
    modulation.
    """
    smoothed = ndimage.uniform_filter1d(baseband, max(1, round(0.25 / rate)))
    low, high = np.quantile(smoothed, [0.02, 0.98])
    # Apply hysteresis: between the two thresholds, the signal keeps its previous state.
    decided_indices = np.flatnonzero(abs(smoothed - (low + high) / 2) > (high - low) / 8)
    run_lengths = np.diff(
        decided_indices[1:][np.diff(smoothed[decided_indices] > (low + high) / 2)]
    )
    return (
        len(run_lengths) > 4
        and _SHORT_RUN_RANGE[0] < np.quantile(run_lengths, 0.2) * rate < _SHORT_RUN_RANGE[1]
    )


def _compute_moving_average_variance(baseband: np.ndarray, window_length: float) -> float:
    """Returns the variance of the moving average of `baseband` over `window_length` samples."""
    cumulative, width = np.cumsum(baseband), max(1, round(window_length))
    return float(np.var(cumulative[width:] - cumulative[:-width])) / width**2


def _compute_amplitude_spectrum(feature: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns the zero-padded amplitude spectrum of `feature` minus its mean, and the FFT size."""
    fft_size = scipy.fft.next_fast_len(2 * len(feature), real=True)
    return abs(scipy.fft.rfft(feature - feature.mean(), fft_size)), fft_size
