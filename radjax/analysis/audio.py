"""Demodulating the audio of an AM, SSB or FM signal, block by block."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal

from radjax.analysis.records import Result
from radjax.dsp.spectra import compute_spectrogram

AUDIO_SAMPLE_RATE = 48_000  # Hz
_BLOCK_SECONDS, _MARGIN_SECONDS = 4.0, 0.25
_MAX_BLOCK_LENGTH = 2**22  # baseband samples
_MAX_RATIO_TERM = 4096  # of the resampling ratio
_LOW_CUTOFF_HZ = 30.0  # It removes the carrier of AM, and the tuning error of FM.
_VOICE_CUTOFF_HZ, _BROADCAST_CUTOFF_HZ = 4500.0, 15_000.0
_MIN_BROADCAST_BANDWIDTH_HZ = 40e3  # of FM
_DEEMPHASIS_S = 50e-6  # of broadcast FM
_SSB_GAP_HZ = 300.0  # between a suppressed carrier and the edge of its speech
_SSB_RASTER_HZ, _SSB_TOLERANCE_HZ = 500.0, 150.0  # Operators tune to multiples of the first.


def demodulate_audio(path: Path, sample_rate: float, result: Result) -> Iterator[np.ndarray]:
    """Yields blocks of audio at `AUDIO_SAMPLE_RATE`, at an arbitrary gain and with no delay.

    Args:
      path: a file of complex64 samples at `sample_rate` Hz, with the signal's centre at 0 Hz.
      result: the signal's label and band. Its family must be AM or FM.
    """
    ratio = Fraction(sample_rate / AUDIO_SAMPLE_RATE).limit_denominator(_MAX_RATIO_TERM)
    down, up = max(ratio.numerator, 1), ratio.denominator
    block_length, margin = (
        down * math.ceil(min(seconds * sample_rate, _MAX_BLOCK_LENGTH) / down)
        for seconds in (_BLOCK_SECONDS, _MARGIN_SECONDS)
    )

    def read_samples(start: int, stop: int) -> np.ndarray:
        return np.fromfile(path, "<c8", stop - start, offset=8 * start).astype(complex)

    bandwidth_hz = result.bandwidth_hz or 0.0
    is_broadcast = result.family == "FM" and bandwidth_hz > _MIN_BROADCAST_BANDWIDTH_HZ
    is_wide = is_broadcast or (result.family == "AM" and bandwidth_hz > 2 * _VOICE_CUTOFF_HZ)
    demodulate = _select_demodulator(read_samples(0, block_length), sample_rate, result)
    for start in range(0, path.stat().st_size // 8, block_length):
        first = max(start - margin, 0)
        audio = demodulate(read_samples(first, start + block_length + margin), first)
        size = scipy.fft.next_fast_len(len(audio) + margin, real=True)
        frequency = scipy.fft.rfftfreq(size, 1 / sample_rate)
        high_cutoff = _BROADCAST_CUTOFF_HZ if is_wide else _VOICE_CUTOFF_HZ
        gain = (1 - np.exp(-((frequency / _LOW_CUTOFF_HZ) ** 2))) * np.exp(
            -((frequency / high_cutoff) ** 12)
        )
        gain /= np.hypot(1, is_broadcast * 2 * np.pi * _DEEMPHASIS_S * frequency)
        audio = scipy.fft.irfft(scipy.fft.rfft(audio - audio.mean(), size) * gain, size)[
            : len(audio)
        ]
        offset = (start - first) // down * up
        yield scipy.signal.resample_poly(audio, up, down)[offset:][: block_length // down * up]


def _select_demodulator(
    first_block: np.ndarray, sample_rate: float, result: Result
) -> Callable[[np.ndarray, int], np.ndarray]:
    """Returns a function of a block of samples and the index of its first sample."""
    if result.family == "FM":
        return lambda x, _: np.gradient(np.unwrap(np.angle(x))) if len(x) > 1 else np.zeros(len(x))
    if result.label != "AM-SSB":
        return lambda x, _: abs(x)
    carrier = _estimate_ssb_carrier(first_block, result) / sample_rate
    return lambda x, start: (x * np.exp(-2j * np.pi * carrier * (start + np.arange(len(x))))).real


def _estimate_ssb_carrier(samples: np.ndarray, result: Result) -> float:
    """Returns the suppressed carrier's offset in Hz. Speech has most of its power beside it."""
    power = compute_spectrogram(samples, min(len(samples), 256)).mean(0)
    side = np.sign(power @ scipy.fft.fftfreq(len(power))) or -1
    carrier_hz = (result.frequency_hz or 0) + side * ((result.bandwidth_hz or 0) / 2 + _SSB_GAP_HZ)
    nearest_hz = round(carrier_hz / _SSB_RASTER_HZ) * _SSB_RASTER_HZ
    tuned_hz = nearest_hz if abs(nearest_hz - carrier_hz) <= _SSB_TOLERANCE_HZ else carrier_hz
    return tuned_hz - (result.frequency_hz or 0)
