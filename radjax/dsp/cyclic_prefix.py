"""Detects a cyclic prefix, the only feature that distinguishes OFDM from Gaussian noise."""

import numpy as np
import scipy.fft

from radjax.dsp.noise import compute_kurtosis

# The maximum number of samples that are analysed.
_MAX_SAMPLE_COUNT = 2**18
# The minimum length of an OFDM symbol without its prefix, in samples.
_MIN_SYMBOL_LENGTH = 24
# The minimum number of OFDM symbols in the samples.
_MIN_SYMBOL_COUNT = 5
# The maximum length of the prefix, as a fraction of the symbol without it.
_MAX_PREFIX_FRACTION = 0.3
# The threshold of an autocorrelation peak, relative to the RMS. Noise exceeds it at one lag in
# 7e10.
_PEAK_THRESHOLD = 5.0
# The range of kurtosis in which IQ samples are treated as Gaussian.
_GAUSSIAN_KURTOSIS_RANGE = (1.7, 3.0)


def is_gaussian_with_cyclic_prefix(samples: np.ndarray) -> bool:
    """Returns True if 1-D IQ `samples` have a Gaussian kurtosis and a cyclic prefix."""
    low, high = _GAUSSIAN_KURTOSIS_RANGE
    return low < compute_kurtosis(samples[:_MAX_SAMPLE_COUNT]) < high and has_cyclic_prefix(samples)


def has_cyclic_prefix(samples: np.ndarray) -> bool:
    """Returns True if 1-D IQ `samples` repeat at a fixed lag during only a part of each symbol.

    An echo or a looped recording repeats continuously, so its delay product has no spectral line at
    a symbol rate.
    """
    if len(samples) < 2 * _MIN_SYMBOL_COUNT * _MIN_SYMBOL_LENGTH:
        return False
    samples = samples[:_MAX_SAMPLE_COUNT] - samples[:_MAX_SAMPLE_COUNT].mean()
    size = scipy.fft.next_fast_len(len(samples) + len(samples) // _MIN_SYMBOL_COUNT)
    autocorrelation = abs(scipy.fft.ifft(abs(scipy.fft.fft(samples, size)) ** 2))[
        _MIN_SYMBOL_LENGTH : len(samples) // _MIN_SYMBOL_COUNT
    ]
    rms = np.sqrt(np.mean(autocorrelation**2))
    if autocorrelation.max() < _PEAK_THRESHOLD * rms:
        return False
    symbol_length = _MIN_SYMBOL_LENGTH + int(autocorrelation.argmax())
    cyclic_spectrum = abs(
        scipy.fft.fft(samples[symbol_length:] * samples[:-symbol_length].conj(), size)
    )
    rate_bins = slice(
        int(size / ((1 + _MAX_PREFIX_FRACTION) * symbol_length)), int(size / symbol_length) + 1
    )
    return bool(
        cyclic_spectrum[rate_bins].max() > max(cyclic_spectrum[0] / 2, (_PEAK_THRESHOLD - 1) * rms)
    )
