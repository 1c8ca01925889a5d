"""Demodulates frequency hops and binary phase codes chip by chip, so any pattern can be fitted."""

from itertools import combinations

import numpy as np
import scipy.fft

from radjax.analysis.estimation.chip_validation import estimate_chip_length
from radjax.analysis.estimation.clock import (
    Clock,
    compute_cumulative_correlations,
    find_active_chips,
    find_clock,
    refine_clock,
)
from radjax.analysis.estimation.fit import (
    Estimates,
    Fit,
    compute_energy,
    compute_phasor,
    extract_strongest_band,
    find_row_peaks,
    refine_carrier,
)
from radjax.dsp.spectra import wrap_frequency

# Maximum chip count of a hop pattern, and the number of grid positions for its chip boundaries.
_MAX_HOP_COUNT, _HOP_STEP_COUNT = 20, 128
# Maximum chip count of a binary code, and the number of grid positions for its chip boundaries.
_MAX_BIT_COUNT, _BIT_STEP_COUNT = 128, 512
# Number of grid positions for chip boundaries when a clock is refined.
_FINE_STEP_COUNT = 1024
# The pulse is split into each of these numbers of segments. The spectral peaks of the segments are
# the candidate tones of the clock search.
_SEGMENT_COUNTS = (5, 12, 18)
# Maximum number of candidate tones from which a known number of tones is selected.
_MAX_CANDIDATE_TONES = 12
# Bandwidth, in cycles per pulse, in which a code's carrier has more energy than its alias.
_ALIAS_TEST_BANDWIDTH = 32
# Minimum hop length in samples. The boundaries of shorter hops are too uncertain to count chips.
_MIN_HOP_LENGTH = 12
# Minimum coherence of the squared chips of a binary code. A third phase state lowers it.
_MIN_BINARY_COHERENCE = 0.7
# Thresholds on the minimum and on the mean of a binary code's chip energy over the noise density.
_BIT_SNR_THRESHOLDS = (1.0, 5.0)
# Threshold on the minimum of a hop pattern's chip energy over the noise density.
_MIN_HOP_SNR = 4.0
# Spacing, in cycles per chip, up to which two peaks are one tone. Orthogonal tones are 1 apart.
_MIN_TONE_SPACING = 0.55


def fit_binary_code(pulse: np.ndarray) -> Fit:
    """Returns the fit of a binary phase-coded carrier to `pulse` (`[length]` IQ samples).

    The absolute phase is unknown, so the code is normalised to begin with 1.
    """
    narrowband, shift = extract_strongest_band(pulse, _BIT_STEP_COUNT)
    # Squaring removes the code and leaves a spectral line at twice the carrier frequency.
    squared_spectrum = abs(scipy.fft.fft(narrowband**2, 4 * len(narrowband)))
    offsets = find_row_peaks(squared_spectrum[None])[0] / len(squared_spectrum) / 2 + np.array(
        [0, -0.5]
    )
    aliases = shift + offsets * len(narrowband) / len(pulse)
    carrier = aliases[
        abs(np.diff(compute_cumulative_correlations(pulse, aliases, _ALIAS_TEST_BANDWIDTH)))
        .sum(1)
        .argmax()
    ]
    correlations = compute_cumulative_correlations(pulse, np.array([carrier]), _FINE_STEP_COUNT)
    clock = find_clock(
        correlations[:, :: _FINE_STEP_COUNT // _BIT_STEP_COUNT],
        len(pulse),
        _MAX_BIT_COUNT,
        _estimate_noise_power(pulse),
    )
    clock = refine_clock(clock, correlations)

    bounds = clock.compute_bounds(len(pulse))
    chips = np.add.reduceat(pulse * compute_phasor(-carrier * np.arange(len(pulse))), bounds[:-1])
    sum_of_squares = np.sum(chips**2)
    is_binary = abs(sum_of_squares) > _MIN_BINARY_COHERENCE * compute_energy(chips)
    chips = (chips * np.exp(-0.5j * np.angle(sum_of_squares))).real
    is_active = find_active_chips(chips, bounds, clock)
    signs = np.sign(chips) * is_active
    samples, carrier = refine_carrier(pulse, np.repeat(signs, np.diff(bounds)), carrier)
    bits = signs[is_active] == signs[is_active][0]
    snr = (
        chips[is_active] ** 2 / np.diff(bounds)[is_active] / _estimate_noise_power(pulse - samples)
    )
    if (
        bits.all()
        or not is_binary
        or snr.min() < _BIT_SNR_THRESHOLDS[0]
        or snr.mean() < _BIT_SNR_THRESHOLDS[1]
    ):
        return Fit(samples, {})
    code_estimates = _estimate_code(
        pulse, samples, bits, np.full(2, carrier), _align_to_first_chip(clock, bounds, is_active)
    )
    return Fit(samples, code_estimates and {"carrier": carrier} | code_estimates)


def fit_hops(pulse: np.ndarray, tone_count: int | None) -> Fit:
    """Returns the fit of a frequency-hopping waveform, with any tone order and any chip phases.

    Args:
      pulse: `[length]` IQ samples.
      tone_count: the number of distinct tones, or None if it is unknown.
    """
    length = len(pulse)
    tones = np.hstack(
        [
            _compute_chip_spectra(pulse, np.arange(segment_count + 1) * length // segment_count, 2)[
                1
            ]
            for segment_count in _SEGMENT_COUNTS
        ]
    )
    noise_power = _estimate_noise_power(pulse)
    clock = find_clock(
        compute_cumulative_correlations(pulse, tones, _HOP_STEP_COUNT),
        length,
        _MAX_HOP_COUNT,
        noise_power,
    )
    tones, _ = _estimate_tones(pulse, clock.compute_bounds(length), clock, tone_count)
    clock = refine_clock(clock, compute_cumulative_correlations(pulse, tones, _FINE_STEP_COUNT))
    bounds = clock.compute_bounds(length)
    tones, symbols = _estimate_tones(pulse, bounds, clock, tone_count)

    widths = np.diff(bounds)
    model = compute_phasor(np.repeat(tones[symbols], widths) * np.arange(length))
    chips = np.add.reduceat(pulse * model.conj(), bounds[:-1])
    # The best of many tones explains some energy even in pure noise, so subtract that bias.
    is_active = find_active_chips(
        np.sqrt((abs(chips) ** 2 - 3 * noise_power * widths).clip(0)), bounds, clock
    )
    gain = abs(chips[is_active]).sum() / widths[is_active].sum()
    samples = model * np.repeat(gain * is_active * np.exp(1j * np.angle(chips)), widths)
    used_tones, symbols = np.unique(symbols[is_active], return_inverse=True)
    snr = abs(chips[is_active]) ** 2 / widths[is_active] / _estimate_noise_power(pulse - samples)
    # The maximum of n bins of pure noise is about ln(n) times their mean.
    is_reliable = snr.min() > _MIN_HOP_SNR and snr.mean() > _MIN_HOP_SNR + np.log(widths.max())
    if not is_reliable or len(used_tones) < (tone_count or 2):
        return Fit(samples, {})
    tones = tones[used_tones]
    estimates = {"carrier": (tones[0] + tones[-1]) / 2, "tones": tones}
    if clock.period * length >= _MIN_HOP_LENGTH:
        estimates |= _estimate_code(
            pulse, samples, symbols, tones, _align_to_first_chip(clock, bounds, is_active)
        )
    return Fit(samples, estimates)


def _estimate_tones(
    pulse: np.ndarray, bounds: np.ndarray, clock: Clock, tone_count: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ascending normalised tone frequencies, and the tone index of each chip."""
    power, peaks = _compute_chip_spectra(pulse, bounds, 4)
    fft_size = power.shape[1]
    radius = max(1, round(_MIN_TONE_SPACING * fft_size / (clock.period * len(pulse))))
    # The bins of the distinct peaks, in descending order of power.
    bins: list[int] = []
    for chip in np.argsort(-power.max(1)):
        if all(
            abs(wrap_frequency(peaks[chip] - peak_bin / fft_size)) * fft_size > radius
            for peak_bin in bins
        ):
            bins.append(round(peaks[chip] * fft_size))
    # Surplus peaks are noise, or belong to another component.
    if tone_count and len(bins) > tone_count:
        subsets = np.array(list(combinations(bins[:_MAX_CANDIDATE_TONES], tone_count)))
        bins = list(subsets[power[:, subsets].max(2).sum(0).argmax()])
    symbols = power[:, bins].argmax(1)
    neighbour_bins = np.array(bins)[:, None] + np.arange(-radius, radius + 1)
    pooled_power = np.einsum(
        "ck,ckb->kb", np.eye(len(bins))[symbols], power.take(neighbour_bins, 1, mode="wrap")
    )
    tones = wrap_frequency(
        (neighbour_bins[:, 0] + find_row_peaks(np.sqrt(pooled_power))[0]) / fft_size
    )
    order = np.argsort(tones)
    return tones[order], np.argsort(order)[symbols]


def _compute_chip_spectra(
    pulse: np.ndarray, bounds: np.ndarray, padding_factor: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `[chips, bins]` power spectra and the normalised frequency of each one's peak."""
    widths = np.diff(bounds)
    chips = np.zeros((len(widths), scipy.fft.next_fast_len(padding_factor * widths.max())), "F")
    chips[np.arange(chips.shape[1]) < widths[:, None]] = pulse
    amplitude = abs(scipy.fft.fft(chips))
    return amplitude**2, find_row_peaks(amplitude)[0] / chips.shape[1]


def _estimate_noise_power(samples: np.ndarray) -> float:
    """Returns the noise power from the median of the spectrum, assuming narrowband signals."""
    return float(np.median(abs(scipy.fft.fft(samples)) ** 2)) / len(samples) / np.log(2) + 1e-20


def _align_to_first_chip(clock: Clock, bounds: np.ndarray, is_active: np.ndarray) -> Clock:
    """Returns `clock` with its offset, which may be negative, at the first active chip's start."""
    return Clock(bounds[is_active.argmax() + 1] / bounds[-1] - clock.period, clock.period)


def _estimate_code(
    pulse: np.ndarray, model: np.ndarray, symbols: np.ndarray, tones: np.ndarray, clock: Clock
) -> Estimates:
    """Returns the code at the slowest clock that yields `symbols`, or {} if validation fails."""
    transitions = 1 + np.flatnonzero(np.diff(symbols))
    stride = int(np.gcd.reduce([len(symbols), *transitions]))
    chip_length = estimate_chip_length(
        pulse, model, tones[symbols.astype(int)], len(transitions), clock
    )
    if not chip_length:
        return {}
    digits = "".join(np.base_repr(int(symbol), 36) for symbol in symbols[::stride])
    return {"chips": len(digits), "chip_length": stride * chip_length, "code": digits}
