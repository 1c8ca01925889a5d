"""The time scales of a burst, which tell two senders of one modulation apart."""

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from radjax.dsp.excerpt import SignalBand, estimate_signal_band
from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.spectra import compute_analytic_spectrum, pad_to_fast_length, resample_spectrum

_QUANTILES = np.array([0.3, 0.45, 0.6, 0.75])  # of the modulation spectrum
TIME_SCALE_COUNT = 2 + len(_QUANTILES)
_OVERSAMPLING = 2.0  # of the band, at which the envelope and the frequency are measured
_MIN_LENGTH = 64  # samples at that rate
_EDGE_LEVEL = 0.25  # of the peak of the smoothed power, from which a burst has begun
_SMOOTHING_LENGTH = 8  # samples at that rate


def measure_time_scales(samples: np.ndarray, hint: SignalBand | None) -> np.ndarray:
    """Returns `[TIME_SCALE_COUNT]` base-2 logarithms of times, in samples.

    They are the burst's duration, the reciprocal of its bandwidth, and the periods at quantiles of
    its modulation spectrum, which is that of its power plus that of its instantaneous frequency.
    None depends on the gain, the carrier frequency or the sideband.
    """
    samples = scale_to_unit_peak(samples)
    band = estimate_signal_band(samples, hint) or hint or SignalBand(0.0, 1.0)
    spectrum = compute_analytic_spectrum(pad_to_fast_length(samples))
    count = max(round(min(_OVERSAMPLING * band.width, 1) * len(spectrum)), _MIN_LENGTH)
    baseband = resample_spectrum(spectrum, count, round(band.centre * len(spectrum)))
    smoothed = uniform_filter1d(abs(baseband) ** 2, _SMOOTHING_LENGTH)
    is_on = smoothed >= _EDGE_LEVEL * np.quantile(smoothed, 0.98)
    burst = baseband[max(is_on.argmax() - 1, 0) : count - is_on[::-1].argmax() + 1]

    power = abs(burst) ** 2
    rotation = np.imag(burst * np.roll(burst, 1).conj())
    rotation -= power * rotation.sum() / (power.sum() + 1e-30)
    size = scipy.fft.next_fast_len(max(len(burst), _MIN_LENGTH), real=True)
    spectra = scipy.fft.rfft([power - power.mean(), rotation - rotation.mean()], size)
    density = (abs(spectra[:, 1:]) ** 2).sum(0)
    cumulative = np.cumsum(density)
    # Noise is nearly all that the upper half of the frequencies holds.
    cumulative -= np.median(density[len(density) // 2 :]) * np.arange(1, len(density) + 1)
    cumulative = np.maximum.accumulate(cumulative.clip(0))
    bins = 1 + np.interp(_QUANTILES * cumulative[-1], cumulative, np.arange(len(cumulative)))
    step = len(spectrum) / count
    return np.log2([len(burst) * step, 1 / max(band.width, 1 / len(spectrum)), *size * step / bins])
