"""Estimates the carrier, symbol rate and frequency deviation of a radio signal, by family."""

import numpy as np
import scipy.fft
from scipy import ndimage, signal

from radjax.analysis.estimation.fit import Estimates, compute_energy
from radjax.analysis.estimation.symbol_rate import (
    MIN_SYMBOL_COUNT,
    estimate_rate_from_spectral_line,
    estimate_rate_from_transitions,
    matches_short_runs,
)
from radjax.dsp.spectra import interpolate_peak_offset
from radjax.dsp.spectral_lines import LINE_THRESHOLD, compute_line_prominence

# Families for which a symbol rate is estimated.
_DIGITAL_FAMILIES = ("ASK", "FSK", "PSK", "QAM", "unknown")
# Families whose carrier is at the centre of the occupied band.
_SYMMETRIC_FAMILIES = ("FSK", "PSK", "QAM", "OFDM")
# Families whose carrier is the mean instantaneous frequency.
_MEAN_FREQUENCY_FAMILIES = ("ASK", "FM")
# Exponents M to try for each family. A constellation with M-fold rotational symmetry has a non-zero
# mean in its Mth power, which gives a spectral line at M times the carrier.
_CARRIER_RECOVERY_EXPONENTS = {"ASK": (2,), "AM": (2,), "PSK": (2, 4, 8), "QAM": (4,)}
# Minimum time-bandwidth product at which the centre of the band is a stable estimate.
_MIN_TIME_BANDWIDTH = 100
# Radius of the carrier search, in bandwidths. Offset QPSK has spurious lines at an offset of one
# eighth of its symbol rate.
_CARRIER_SEARCH_RADIUS = 0.05
# Minimum fraction of the energy in the carrier, for the families that transmit one.
_MIN_CARRIER_FRACTIONS = {"CW": 0.7, "AM": 0.1, "ASK": 0.1}
# Allowed drift of a spectral line, as a fraction of the search radius.
_DRIFT_FRACTION = 0.01
# Number of sampling phases per symbol at which the frequency is evaluated.
_TIMING_PHASE_COUNT = 8
# Minimum height of a tone's histogram peak, as a fraction of the highest peak.
_MIN_TONE_HEIGHT = 0.15
# Minimum prominence of a tone's histogram peak, as a fraction of the highest peak.
_MIN_TONE_PROMINENCE = 0.1


def measure_radio(samples: np.ndarray, family: str, bandwidth: float) -> Estimates:
    """Estimates the parameters of a radio signal.

    Args:
      samples: `[length]` IQ samples whose band is centred on 0 Hz.
      family: the modulation family, such as "FSK".
      bandwidth: the occupied bandwidth, as a normalised frequency of at most 0.25.

    Returns:
      Those of `carrier`, `symbol_rate` and `deviation` that were found, as normalised frequencies.
    """
    # The filter has a smooth roll-off, since the ringing of a sharp one would add a spurious line.
    gain = np.exp(-((scipy.fft.fftfreq(len(samples)).astype("f") / (0.8 * bandwidth)) ** 4))
    filtered = scipy.fft.ifft(scipy.fft.fft(samples) * gain)
    carrier = _estimate_carrier(samples, filtered, family, bandwidth)
    estimates: Estimates = {} if carrier is None else {"carrier": carrier}
    if family in _DIGITAL_FAMILIES and (rate := _estimate_symbol_rate(filtered, family, bandwidth)):
        estimates["symbol_rate"] = rate
        estimates |= _estimate_fsk_tones(filtered, rate) if family == "FSK" else {}
    return estimates


def compute_instantaneous_frequency(samples: np.ndarray) -> np.ndarray:
    """Returns the `[length]` normalised instantaneous frequency of `[length]` IQ `samples`.

    The result is scaled towards zero where the amplitude is too low for a reliable estimate.
    """
    lag_products = samples * np.roll(samples, 1).conj()
    weights = np.minimum(2 * abs(lag_products) / (abs(lag_products).mean() + 1e-30), 1)
    return np.angle(lag_products) / np.float32(2 * np.pi) * weights


def _estimate_carrier(
    samples: np.ndarray, filtered: np.ndarray, family: str, bandwidth: float
) -> float | None:
    """Returns the normalised carrier frequency, or None if no method applies.

    The methods are, in order: a spectral line in `samples`, a line in a power of `filtered`, and
    the mean frequency or the band centre.
    """
    line = (
        _find_spectral_line(
            samples, bandwidth, _MIN_CARRIER_FRACTIONS[family] * compute_energy(filtered)
        )
        if family in _MIN_CARRIER_FRACTIONS
        else None
    )
    if line is not None:
        return line
    if len(samples) * bandwidth < _MIN_TIME_BANDWIDTH:
        return None
    for exponent in _CARRIER_RECOVERY_EXPONENTS.get(family, ()):
        radius = _CARRIER_SEARCH_RADIUS * bandwidth * exponent
        if (line := _find_spectral_line(filtered**exponent, radius)) is not None:
            return line / exponent
    if family in _MEAN_FREQUENCY_FAMILIES:
        return np.angle(np.vdot(filtered[:-1], filtered[1:])) / (2 * np.pi)
    return 0.0 if family in _SYMMETRIC_FAMILIES else None


def _find_spectral_line(
    samples: np.ndarray, radius: float, min_energy: float = 0.0
) -> float | None:
    """Returns the frequency of the strongest line within `radius` of 0 Hz, or None if too weak."""
    fft_size = scipy.fft.next_fast_len(2 * len(samples))
    amplitude = abs(scipy.fft.fftshift(scipy.fft.fft(samples, fft_size)))
    frequencies = (np.arange(fft_size) - fft_size // 2) / fft_size
    peak = int(np.argmax(amplitude * (abs(frequencies) < radius)))
    line_bins = amplitude[
        abs(frequencies - frequencies[peak]) <= max(_DRIFT_FRACTION * radius, 2.5 / fft_size)
    ]
    if (
        compute_energy(line_bins) / fft_size < min_energy
        or compute_line_prominence(amplitude)[peak] < LINE_THRESHOLD
    ):
        return None
    return frequencies[peak] + interpolate_peak_offset(amplitude, peak) / fft_size


def _estimate_symbol_rate(samples: np.ndarray, family: str, bandwidth: float) -> float | None:
    frequency = compute_instantaneous_frequency(samples).clip(-bandwidth, bandwidth)
    baseband = {"ASK": abs(samples), "FSK": frequency}.get(family, samples)
    if family != "unknown" and (rate := estimate_rate_from_transitions(baseband)):
        return rate if family != "ASK" or matches_short_runs(baseband, rate) else None
    features = samples, np.gradient(samples), frequency - frequency.mean(), np.gradient(frequency)
    return estimate_rate_from_spectral_line([abs(feature) ** 2 for feature in features], bandwidth)


def _estimate_fsk_tones(samples: np.ndarray, rate: float) -> Estimates:
    """Returns the FSK `carrier` and `deviation`, or {} if fewer than two tones are found.

    The tones are the peaks in a histogram of the frequency at the centre of each symbol.
    """
    phase = np.cumsum(np.angle(samples[1:] * samples[:-1].conj()), dtype=float) / (2 * np.pi)
    times = np.arange(0, len(phase), 1 / rate / _TIMING_PHASE_COUNT)
    phase, amplitude = (np.interp(times, np.arange(len(x)), x) for x in (phase, abs(samples)))
    half_symbol = _TIMING_PHASE_COUNT // 2
    frequency, amplitude = (
        (phase[half_symbol:] - phase[:-half_symbol]) * 2 * rate,
        amplitude[half_symbol // 2 :][: -half_symbol // 2],
    )
    is_on = amplitude > np.quantile(amplitude, 0.8) / 2
    frequencies_by_phase = [
        frequency[i::_TIMING_PHASE_COUNT][is_on[i::_TIMING_PHASE_COUNT]]
        for i in range(_TIMING_PHASE_COUNT)
    ]
    tones = max(
        frequencies_by_phase,
        key=lambda values: abs(values - np.median(values)).mean() if len(values) else 0,
    )
    if len(tones) < MIN_SYMBOL_COUNT:
        return {}
    low, high = np.quantile(tones, [0.01, 0.99])
    margin = (high - low) / 4
    counts, bins = np.histogram(tones, 192, (low - margin, high + margin))
    density = ndimage.gaussian_filter1d(counts.astype(float), 3 + 40 / len(tones) ** 0.5)
    peaks, _ = signal.find_peaks(
        density, _MIN_TONE_HEIGHT * density.max(), prominence=_MIN_TONE_PROMINENCE * density.max()
    )
    if len(peaks) < 2:
        return {}
    levels = (bins[peaks] + bins[peaks + 1]) / 2
    centre = (levels[0] + levels[-1]) / 2
    decisions = levels[abs(tones[:, None] - levels).argmin(1)] - centre
    # Filtering causes intersymbol interference, so only a run of equal symbols reaches the full
    # deviation. Fit a symmetric three-tap filter, and use the sum of its taps.
    regressors = np.column_stack(
        [np.ones(len(decisions) - 2), decisions[1:-1], decisions[:-2] + decisions[2:]]
    )
    # An alternating preamble cannot separate the two taps, so regularise the adjacent tap.
    prior = [0, 0, np.ptp(levels)]
    carrier, main_tap, adjacent_tap = np.linalg.lstsq(
        np.vstack([regressors, prior]), np.append(tones[1:-1], 0)
    )[0]
    return {"carrier": carrier, "deviation": (main_tap + 2 * adjacent_tap) * np.ptp(levels) / 2}
