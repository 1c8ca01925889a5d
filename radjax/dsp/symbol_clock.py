"""Detects a symbol clock, which distinguishes digital from analogue modulations."""

import numpy as np
import scipy.fft

from radjax.dsp.spectral_lines import LINE_THRESHOLD, compute_line_prominence

# The number of samples over which the clock of a low-cost transmitter stays coherent.
_MAX_SAMPLE_COUNT = 2**14
# Symbol rates that give fewer symbols in the analysed samples are not searched.
_MIN_SYMBOL_COUNT = 16
# The lags, in samples, of the frequency estimates. They suit 3 to 100 samples per symbol.
_LAGS = (1, 3, 9, 27)


def has_symbol_clock(samples: np.ndarray) -> bool:
    """Returns True if the power or the frequency of a signal changes at a regular symbol rate.

    Args:
      samples: `[samples]` IQ, centred on 0 Hz.
    """
    samples = samples[max(0, len(samples) - _MAX_SAMPLE_COUNT) // 2 :][:_MAX_SAMPLE_COUNT]
    delay_products = samples[1:] * samples[:-1].conj()
    phase = np.cumsum(
        np.angle(delay_products)
        * np.minimum(2 * abs(delay_products) / (abs(delay_products).mean() + 1e-30), 1)
    )
    features = [abs(samples), abs(np.diff(samples))]
    for lag in _LAGS:
        frequency = phase[lag:] - phase[:-lag]
        features += [frequency - frequency.mean(), frequency[lag:] - frequency[:-lag]]
    size = scipy.fft.next_fast_len(2 * len(samples), real=True)
    spectra = (abs(scipy.fft.rfft(x**2 - np.mean(x**2), size)) for x in features)
    return any(
        compute_line_prominence(spectrum[2 * _MIN_SYMBOL_COUNT :]).max() > LINE_THRESHOLD
        for spectrum in spectra
    )
