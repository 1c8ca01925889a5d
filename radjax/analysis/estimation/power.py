"""The extent, centre frequency, bandwidth, power and SNR of one signal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from radjax.detection.channel import ChannelSamples
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.dsp.band import OCCUPIED_POWER_FRACTION, find_occupied_band
from radjax.dsp.noise import estimate_noise_from_spectrogram
from radjax.dsp.padding import strip_padding
from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.spectra import wrap_frequency

ANALOGUE_FAMILIES = ("AM", "FM")  # Their carrier may hold nearly all of their power.
_SNR_LIMITS = (1e-3, 1e8)  # -30 dB cannot be told from noise, nor 80 dB from rounding.
# Excess bandwidth of a box from which a long signal has drifted out of its first part.
_MIN_DRIFT = 0.03
# The SNR from which a signal's power is known, if the noise is estimated from the same samples.
_MIN_BLIND_SNR = 0.25
_MIN_CARRIER_FRACTION = 0.3  # of the power, from which a spectral line is a signal's carrier
_CARRIER_BINS = 6  # DFT bins on each side of a carrier that its main lobes and drift occupy
_CARRIER_WIDTH = 0.02  # the least such width, as a fraction of the detected bandwidth


class Measures(NamedTuple):
    frequency: float  # Normalised by the sample rate, as is the bandwidth.
    bandwidth: float
    snr_db: float


class MeasuredSignal(NamedTuple):
    """A signal as it has been measured. `start` and `length` are in its recording's samples."""

    start: int
    length: int
    measures: Measures
    channel: ChannelSamples  # without its padding
    is_whole: bool  # True if `channel` holds all of the signal, and not only its first part.
    band_snr_db: float  # over the noise within `measures.bandwidth`
    # The peak amplitude of a tone of the signal's power, as recorded. It is None if the signal
    # cannot be separated from the noise.
    amplitude: float | None


def measure_signal(signal: ExtractedSignal, *, is_analogue: bool = False) -> MeasuredSignal:
    """Returns the extent, the band, the power and the SNR of an extracted signal.

    If `is_analogue` is True, the band is that of the sidebands, however strong the carrier is.
    """
    (start, length, *band), channel = signal.box, signal.channel
    if signal.power is None and not channel.is_filtered:  # It may be a padded row.
        padding, live = strip_padding(channel.samples)
        start, length, channel = start + padding, len(live), replace(channel, samples=live)
    normalised, power, noise = _measure_powers(channel)
    snr = max(power / noise - 1, 0.0)
    frequency, bandwidth = _measure_band(normalised, noise, is_analogue)
    is_whole = length <= (len(channel.samples) + 2) * channel.decimation
    if not is_whole and signal.box.bandwidth > _MIN_DRIFT + 2 * bandwidth:
        frequency, bandwidth = band

    is_real = channel.is_from_real or not np.iscomplexobj(channel.samples)
    band_snr = snr * channel.band_fraction / (1 + is_real) / bandwidth
    amplitude = None
    if snr > (_MIN_BLIND_SNR if channel.noise is None else 0):
        peak = signal.scale * float(abs(channel.samples).max())
        amplitude = peak * ((1 + is_real) * (power - noise)) ** 0.5
    measures = Measures(frequency, bandwidth, _convert_to_db(snr * channel.band_fraction))
    return MeasuredSignal(
        start, length, measures, channel, is_whole, _convert_to_db(band_snr), amplitude
    )


def normalise_peak(channel: ChannelSamples) -> ChannelSamples:
    """Returns the channel in single precision, scaled to a peak of 1."""
    dtype = np.complex64 if np.iscomplexobj(channel.samples) else np.float32
    if channel.noise is None:
        return replace(
            channel, samples=scale_to_unit_peak(channel.samples).astype(dtype, copy=False)
        )
    gain = 1 / (float(abs(channel.samples).max()) or 1)
    samples = (channel.samples * gain).astype(dtype, copy=False)
    return replace(channel, samples=samples, noise=channel.noise * gain**2)


def measure_channel(channel: ChannelSamples) -> Measures:
    """Returns the SNR, and the band that holds `OCCUPIED_POWER_FRACTION` of the signal's power.

    All are as in the recording: the SNR is over the noise in the whole of its band. If
    `channel.noise` is None, the noise is estimated from the empty cells of a spectrogram.
    """
    normalised, power, noise = _measure_powers(channel)
    snr_db = _convert_to_db((power / noise - 1) * channel.band_fraction)
    return Measures(*_measure_band(normalised, noise, False), snr_db)


def _convert_to_db(snr: float) -> float:
    return float(10 * np.log10(np.clip(snr, *_SNR_LIMITS)))


def _measure_powers(channel: ChannelSamples) -> tuple[ChannelSamples, float, float]:
    """Returns the channel at a peak of 1, and then its total power and its noise power."""
    channel = normalise_peak(channel)
    noise = channel.noise
    noise = estimate_noise_from_spectrogram(channel.samples) if noise is None else noise
    return channel, float(np.mean(np.abs(channel.samples) ** 2)), max(noise, 1e-30)


def _measure_band(channel: ChannelSamples, noise: float, is_analogue: bool) -> tuple[float, float]:
    """Returns the centre and the width of the occupied band, normalised as in the recording."""
    samples, is_iq = channel.samples, np.iscomplexobj(channel.samples)
    size = scipy.fft.next_fast_len(max(len(samples), 1024), real=True)
    if is_iq:
        spectrum, lowest = scipy.fft.fftshift(scipy.fft.fft(samples, size)), -(size // 2)
    else:
        spectrum, lowest = scipy.fft.rfft(samples, size), 0
    density = np.abs(spectrum) ** 2 / len(samples)
    averaged = max(4, len(samples) // 512)
    smooth = uniform_filter1d(density, averaged * size // len(samples))
    # A mean of so many exponential bins stays under this if they hold noise alone.
    threshold = noise * (1 + 4 / averaged**0.5 + 6 / averaged)
    frequencies = (np.arange(len(density)) + lowest) / size
    # Further from the detected band lie splatter, harmonics and neighbours too weak to filter.
    near = abs(wrap_frequency(frequencies - channel.centre)) <= channel.bandwidth
    clear = smooth * near >= min(threshold, (smooth * near).max())
    signal = np.where(clear, np.maximum(density - noise, 1e-30), 0)

    def find_band(power: np.ndarray) -> tuple[float, float]:
        low, high = find_occupied_band(power, OCCUPIED_POWER_FRACTION, wraps=is_iq)
        return (((low + high) / 2 - 0.5) % size + lowest) / size, (high - low) / size

    centre, width = find_band(signal)
    if is_analogue:
        carrier = frequencies[signal.argmax()]
        radius = max(_CARRIER_BINS / len(samples), _CARRIER_WIDTH * channel.bandwidth)
        is_carrier = abs(wrap_frequency(frequencies - carrier)) <= radius
        sidebands = np.where(is_carrier, 0, signal)
        if sidebands.any() and signal[is_carrier].sum() > _MIN_CARRIER_FRACTION * signal.sum():
            centre, width = find_band(sidebands)
            centre = carrier if abs(wrap_frequency(centre - carrier)) < width / 4 else centre
    frequency = centre / channel.decimation
    frequency = wrap_frequency(channel.shift + frequency) if channel.shift else frequency
    return float(frequency), float(width / channel.decimation)
