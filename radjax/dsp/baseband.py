"""Shifts a radio burst to 0 Hz and resamples it to a given number of samples per symbol."""

import numpy as np
import scipy.fft

from radjax.dsp.band import BandSpectrum, find_strongest_band
from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.spectra import (
    compute_analytic_spectrum,
    interpolate_peak_offset,
    resample_spectrum,
    wrap_frequency,
)
from radjax.dsp.spectral_lines import LINE_THRESHOLD, compute_line_prominence

# The channel filter's half-width, in symbol rates. It includes the first sidelobes of FSK.
_CHANNEL_HALF_WIDTH = 1.6
# The range of symbol rate / bandwidth that is searched. It covers FSK of index 1.2 down to 0.2.
_RATE_TO_BANDWIDTH_RANGE = (0.4, 4.0)
# The ratio of sample rate to bandwidth during symbol rate estimation.
_OVERSAMPLING = 10
# The maximum distance from the centre of a band to its carrier, in symbol rates.
_MAX_CARRIER_OFFSET = 0.11
# A burst is cropped to about this many symbols, because more do not improve the result.
_MAX_SYMBOL_COUNT = 4096
# The number of symbols from which the symbol rate is detected reliably.
_MIN_SYMBOLS_FOR_RATE = 200
# The maximum number of interfering tones removed. Each costs an FFT, and more are rare.
_MAX_TONE_COUNT = 3
# A tone with a smaller fraction of the burst's power is not removed.
_MIN_TONE_POWER_FRACTION = 0.005
# A band of fewer symbol rates is treated as FSK, because no linear modulation is so narrow.
_MAX_FSK_BANDWIDTH = 0.8
# The half-width, in symbol rates, that contains most of a linear modulation's power.
_MAIN_LOBE_HALF_WIDTH = 0.6
# Whitening does not amplify densities below this fraction of the peak (-25 dB).
_WHITENING_FLOOR = 0.003
# The maximum normalised symbol rate: two samples per symbol, with a margin.
_MAX_SYMBOL_RATE = 0.55


def _convert_to_iq(samples: np.ndarray) -> np.ndarray:
    """Returns 1-D IQ samples. Real samples become their analytic signal at half the sample rate."""
    if np.iscomplexobj(samples):
        return samples
    return scipy.fft.ifft(compute_analytic_spectrum(samples)[: len(samples) // 2])


def convert_to_baseband(
    burst: np.ndarray, samples_per_symbol: float, min_length: int
) -> np.ndarray:
    """Returns a burst as 1-D complex samples, shifted to 0 Hz and resampled by its symbol rate.

    Args:
      burst: `[samples]`, real or IQ.
      samples_per_symbol: the number of samples per symbol in the result.
      min_length: a result with fewer samples is upsampled to this length.
    """
    burst = _convert_to_iq(scale_to_unit_peak(burst))
    if (band := find_strongest_band(burst - burst.mean())) is None:
        return (
            burst
            if len(burst) >= min_length
            else resample_spectrum(scipy.fft.fft(burst), min_length)
        )
    excess_length = max(0, len(burst) - int(_MAX_SYMBOL_COUNT / band.width))
    burst = burst[excess_length // 2 :][: scipy.fft.prev_fast_len(len(burst) - excess_length)]
    offsets, shift_bins = scipy.fft.fftfreq(len(burst)), round(band.centre * len(burst))
    spectrum = np.roll(scipy.fft.fft(_remove_tones(burst - burst.mean(), band)), -shift_bins)
    symbol_rate = _estimate_symbol_rate(spectrum, band)
    if symbol_rate is None and abs(band.centre) < band.width / 4:
        # The mean was the carrier of AM rather than a DC offset, so restore it.
        spectrum[-shift_bins % len(burst)] = burst.sum()
    # A long burst without a symbol rate is analogue. Resample it to a narrower band than any
    # digital signal.
    is_long = len(burst) * band.width > _MIN_SYMBOLS_FOR_RATE
    symbol_rate = symbol_rate or band.width * (2 if is_long else 1)
    output_length = max(min_length, round(len(burst) * symbol_rate * samples_per_symbol))
    baseband = resample_spectrum(
        spectrum * (abs(offsets) < _CHANNEL_HALF_WIDTH * symbol_rate), output_length
    )
    # The centre of an FSK band needs no carrier correction.
    if band.width < _MAX_FSK_BANDWIDTH * symbol_rate:
        return baseband
    carrier = _estimate_carrier(
        resample_spectrum(
            spectrum * (abs(offsets) < _MAIN_LOBE_HALF_WIDTH * symbol_rate), output_length
        ),
        samples_per_symbol,
    )
    return baseband * np.exp(-2j * np.pi * carrier * np.arange(output_length))


def _estimate_symbol_rate(spectrum: np.ndarray, band: BandSpectrum) -> float | None:
    """Returns the normalised symbol rate, or None if no significant spectral line indicates one.

    Frequencies one symbol rate apart are correlated, so a quadratic function of the signal has a
    line at the symbol rate. Two functions are tested. The first is the instantaneous power, after
    whitening emphasises the band edges, where the correlation lies. The second is the delay product
    at a lag of half a symbol, which has a line for FSK of any modulation index.

    Args:
      spectrum: `[samples]` DFT of the burst, with the centre of `band` at bin 0.
    """
    offsets = scipy.fft.fftfreq(len(spectrum))
    density = np.interp(offsets, band.offsets, band.density, 0, 0)
    whitened = spectrum * density**0.5 / (density + 1 + _WHITENING_FLOOR * density.max())
    size = scipy.fft.next_fast_len(round(len(spectrum) * band.width * _OVERSAMPLING) + 64)
    # The filter rolls off gradually: narrow FSK shows its symbol rate in spectral skirts below the
    # noise, and a sharp cut-off would cause a false detection.
    filtered = resample_spectrum(spectrum * np.exp(-((offsets / (2 * band.width)) ** 4)), size)
    delay_product = filtered * np.roll(filtered, _OVERSAMPLING // 2).conj()
    power_spectrum, delay_product_spectrum = (
        abs(scipy.fft.fft(feature - feature.mean(), 2 * size)[:size])
        for feature in (abs(resample_spectrum(whitened, size)) ** 2, delay_product)
    )
    rates = np.arange(size) / (2 * len(spectrum))
    line_prominence = np.maximum(
        compute_line_prominence(power_spectrum), compute_line_prominence(delay_product_spectrum)
    )
    line_prominence *= (rates > _RATE_TO_BANDWIDTH_RANGE[0] * band.width) & (
        rates < min(_RATE_TO_BANDWIDTH_RANGE[1] * band.width, _MAX_SYMBOL_RATE)
    )
    # Rectangular pulses also have lines at harmonics of the symbol rate and at their aliases, but
    # the delay product is weaker there.
    best_bin = np.argmax(delay_product_spectrum * (line_prominence > LINE_THRESHOLD))
    return float(rates[best_bin]) if line_prominence.max() > LINE_THRESHOLD else None


def _remove_tones(burst: np.ndarray, band: BandSpectrum) -> np.ndarray:
    """Returns `burst` without the strongest tones outside `band`, which the channel may pass."""
    n, size = np.arange(len(burst)), scipy.fft.next_fast_len(2 * len(burst))
    is_outside = abs(wrap_frequency(scipy.fft.fftfreq(size) - band.centre)) > band.width
    for _ in range(_MAX_TONE_COUNT):
        amplitude = abs(scipy.fft.fft(burst, size))
        peak = int(np.argmax(amplitude * is_outside))
        if (
            amplitude[peak] ** 2
            < _MIN_TONE_POWER_FRACTION * len(burst) * np.vdot(burst, burst).real
        ):
            break
        frequency = (peak + interpolate_peak_offset(amplitude, peak)) / size
        tone = np.exp(2j * np.pi * frequency * n).astype(burst.dtype)
        burst = burst - tone * np.vdot(tone, burst) / len(burst)
    return burst


def _estimate_carrier(burst: np.ndarray, samples_per_symbol: float) -> float:
    """Returns the normalised carrier frequency of a baseband `burst`, or 0 if none is detected.

    The fourth power of BPSK, QPSK, PAM and QAM has a spectral line at four times the carrier.
    """
    size = scipy.fft.next_fast_len(4 * len(burst))
    line_prominence = compute_line_prominence(
        abs(scipy.fft.fft(scale_to_unit_peak(burst) ** 4, size))
    )
    carriers = scipy.fft.fftfreq(size) / 4
    line_prominence *= abs(carriers) * samples_per_symbol < _MAX_CARRIER_OFFSET
    return (
        float(carriers[line_prominence.argmax()]) if line_prominence.max() > LINE_THRESHOLD else 0.0
    )
