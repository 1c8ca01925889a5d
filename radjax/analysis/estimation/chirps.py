"""Estimates the sweep width, slope and period of a sequence of contiguous chirps."""

import numpy as np
import scipy.fft
from scipy import ndimage, signal

from radjax.analysis.estimation.fit import Estimates, compute_phasor
from radjax.analysis.estimation.pulse import Fitter
from radjax.analysis.estimation.radio import compute_instantaneous_frequency
from radjax.dsp.band import OCCUPIED_POWER_FRACTION
from radjax.dsp.spectra import interpolate_peak_offset

# Minimum normalised autocorrelation of the instantaneous frequency at a lag of one period.
_MIN_PERIOD_CORRELATION = 0.6
# Minimum length of a frequency ramp, in samples.
_MIN_RAMP_LENGTH = 32
# Octaves by which a chirp's measured time-bandwidth product may differ from a power of two.
_TIME_BANDWIDTH_TOLERANCE = 0.25
# Minimum coherence of the tone in the lag product of a chirp spread spectrum signal.
_MIN_COHERENCE = 0.3


def measure_sweeps(samples: np.ndarray, bandwidth: float, fit_ramp: Fitter) -> Estimates:
    """Estimates the period of a sawtooth or triangular sweep, and fits one of its ramps.

    Args:
      samples: `[length]` IQ samples whose band is centred on 0 Hz.
      bandwidth: the occupied bandwidth, as a normalised frequency.
      fit_ramp: the function that fits a linear chirp.

    Returns:
      The `period` in samples and the estimates of the ramp, or {} if no periodic sweep is found.
    """
    frequency = ndimage.uniform_filter1d(
        compute_instantaneous_frequency(samples), max(1, round(1 / bandwidth))
    )
    frequency -= frequency.mean()
    overlaps = np.arange(len(samples), len(samples) // 4, -1)
    autocorrelation = signal.correlate(frequency, frequency, method="fft")[len(samples) - 1 :]
    autocorrelation = autocorrelation[: len(overlaps)] / overlaps
    # The autocorrelation becomes negative within one period, and then peaks at the period.
    past_main_lobe = autocorrelation * np.logical_or.accumulate(autocorrelation < 0)
    if past_main_lobe.max() <= _MIN_PERIOD_CORRELATION * abs(
        autocorrelation[min(round(1 / bandwidth), len(autocorrelation) - 1)]
    ):
        return {}
    peak_start = int(np.argmax(past_main_lobe > 0.8 * past_main_lobe.max()))
    peak = peak_start + int(past_main_lobe[peak_start : peak_start * 3 // 2 + 1].argmax())
    period = peak + interpolate_peak_offset(autocorrelation, peak)

    fold_indices = (np.arange(len(samples)) % period).astype(int)
    folded = np.bincount(fold_indices, frequency) / np.bincount(fold_indices)
    folded = ndimage.uniform_filter1d(folded, 1 + peak // 64, mode="wrap")
    min_index, max_index = int(folded.argmin()), int(folded.argmax())
    rise_length = (max_index - min_index) % peak
    start, length = (
        (min_index, rise_length) if rise_length > 0.4 * peak else (max_index, peak - rise_length)
    )
    # Only a sawtooth gets a margin: a ramp still correlates past the corner of a triangle.
    margin = peak // 32 * (length > 0.6 * peak)
    ramp = samples[(start - margin) % peak :][: length + 2 * margin]
    if len(ramp) < max(length, _MIN_RAMP_LENGTH):
        return {}
    fit = fit_ramp(ramp)
    # A noisy carrier also has autocorrelation peaks, so accept the period only if a ramp fits.
    return {"period": period} | fit.values if fit.is_consistent_with(ramp) else {}


def measure_chirp_spread(samples: np.ndarray, bandwidth: float) -> Estimates:
    """Estimates the parameters of a chirp spread spectrum signal with 2^k chips per symbol.

    The data shift each chirp cyclically. The product of such a signal and its conjugate delayed by
    `lag` samples is a tone at the frequency `slope * lag`.

    Args:
      samples: `[length]` IQ samples whose band is centred on 0 Hz.
      bandwidth: the occupied bandwidth, as a normalised frequency.

    Returns:
      `carrier` and `sweep` as normalised frequencies, `slope` in normalised frequency per sample
      and `period` in samples, or {} if the lag product has no coherent tone.
    """
    sweep, lag, slope = bandwidth / OCCUPIED_POWER_FRACTION, 8 / bandwidth, 0.0
    for _ in range(3):
        lag = int(np.clip(lag, 1, len(samples) // 2))
        product = samples[lag:] * samples[:-lag].conj()
        fft_size = scipy.fft.next_fast_len(4 * len(product))
        # Each chirp has a different phase, which widens the line to the symbol rate.
        line_width = 1 + 2 * int(abs(slope) / sweep * fft_size / 2)
        power = abs(scipy.fft.fft(product, fft_size)) ** 2
        power = ndimage.uniform_filter1d(power, line_width, mode="wrap")
        slope = scipy.fft.fftfreq(fft_size)[power.argmax()] / lag
        if not slope:
            return {}
        tone = product * compute_phasor(-slope * lag * np.arange(len(product)))
        lag = sweep / abs(slope) / 4
    segment_sums = np.add.reduceat(tone, np.arange(0, len(tone), max(1, int(2 * lag))))
    if abs(segment_sums).sum() < _MIN_COHERENCE * abs(tone).sum():
        return {}
    octaves = np.log2(sweep**2 / abs(slope))
    if abs(octaves - round(octaves)) < _TIME_BANDWIDTH_TOLERANCE:
        sweep = (2.0 ** round(octaves) * abs(slope)) ** 0.5
    return {"carrier": 0.0, "sweep": sweep, "slope": slope, "period": sweep / abs(slope)}
