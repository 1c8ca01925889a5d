"""Busy bands of channels on a raster, written in NumPy apart from the training simulator."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from benchmarks.scenes import SCENE_LENGTH, cis, generate_complex_noise, generate_radio_burst
from radjax.dsp.box import Box

type Modulator = Callable[[Generator, int, float], np.ndarray]


def _generate_audio(rng: Generator, length: int, low: float, high: float) -> np.ndarray:
    """Returns unit-variance audio between two normalised frequencies, with a falling spectrum."""
    frequency = np.fft.rfftfreq(length)
    gain = ((frequency > low) & (frequency < high)) / np.hypot(1, frequency / (0.3 * high))
    audio = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * gain, length)
    return audio / audio.std()


def _generate_speech(rng: Generator, length: int, high: float) -> np.ndarray:
    """Returns audio up to `high`, under an envelope of syllables of 600 cycles of `high`."""
    syllables = np.sin(2 * np.pi * (np.arange(length) * high / 600 + rng.random()))
    return _generate_audio(rng, length, high / 10, high) * (1 + 0.7 * syllables)


def _modulate_am(rng: Generator, length: int, width: float) -> np.ndarray:
    return 1 + rng.uniform(0.5, 0.9) * np.tanh(_generate_speech(rng, length, width / 2) / 2) + 0j


def _modulate_narrow_fm(rng: Generator, length: int, width: float) -> np.ndarray:
    return cis(np.cumsum(np.tanh(_generate_speech(rng, length, 0.375 * width))) * 0.31 * width)


def _modulate_wide_fm(rng: Generator, length: int, width: float) -> np.ndarray:
    """Returns broadcast FM. `width` stands for 200 kHz: 75 kHz deviation and a 19 kHz pilot."""
    audio = 0.9 * np.tanh(_generate_audio(rng, length, width / 2000, 0.075 * width) / 1.5)
    pilot = 0.1 * np.cos(2 * np.pi * 0.095 * width * np.arange(length))
    return cis(np.cumsum(audio + pilot) * 0.375 * width)


def _modulate_4fsk(rng: Generator, length: int, width: float) -> np.ndarray:
    """Returns C4FM. `width` stands for 8 kHz: 4,800 baud and tones at 600 and 1,800 Hz."""
    rate = 0.6 * width
    levels = rng.choice([-3.0, -1, 1, 3], int(length * rate) + 1)
    frequency = levels[(np.arange(length) * rate).astype(int)] * 0.075 * width
    return cis(np.cumsum(ndimage.uniform_filter1d(frequency, round(0.7 / rate))))


def _select_burst(kind: str, width_ratio: float = 1.0) -> Modulator:
    return lambda rng, length, width: generate_radio_burst(rng, kind, length, width_ratio * width)


class Channel(NamedTuple):
    box: Box
    family: str
    power: float


class BandPlan(NamedTuple):
    """`raster` and `width` are normalised frequencies."""

    raster: float
    width: float
    modulators: Mapping[str, Modulator]  # by family
    channel_count: int
    steady_fraction: float
    sample_rate: float  # in Hz


BAND_PLANS = {
    "airband": BandPlan(25 / 2400, 6 / 2400, {"AM": _modulate_am}, 10, 0.3, 2.4e6),
    "land_mobile": BandPlan(
        12.5 / 2400,
        8 / 2400,
        {"FM": _modulate_narrow_fm, "FSK": _modulate_4fsk, "PSK": _select_burst("QPSK", 0.8)},
        16,
        0.5,
        2.4e6,
    ),
    "broadcast": BandPlan(400 / 8000, 200 / 8000, {"FM": _modulate_wide_fm}, 12, 1.0, 8e6),
    "short_wave": BandPlan(
        300 / 96_000,
        200 / 96_000,
        {
            "ASK": _select_burst("OOK", 0.6),
            "FSK": _select_burst("2FSK"),
            "PSK": _select_burst("2PSK", 0.8),
        },
        24,
        0.5,
        96e3,
    ),
}


def _draw_channel_indices(rng: Generator, plan: BandPlan) -> list[int]:
    """Returns raster positions in runs of one to three neighbours, none at 0 Hz."""
    limit, indices = int(0.48 / plan.raster), set[int]()
    while len(indices) < plan.channel_count:
        first = int(rng.integers(-limit, limit + 1))
        run = range(first, min(first + int(rng.integers(1, 4)), limit + 1))
        indices.update([index for index in run if index][: plan.channel_count - len(indices)])
    return sorted(indices)


def generate_channels(
    rng: Generator, plan: BandPlan, length: int = SCENE_LENGTH
) -> tuple[np.ndarray, list[Channel]]:
    """Returns IQ samples with a DC offset and noise of unit power, and the channels in them."""
    samples, channels = generate_complex_noise(rng, length) + rng.random() * cis(rng.random(1)), []
    for index in _draw_channel_indices(rng, plan):
        is_steady = rng.random() < plan.steady_fraction
        duration = length if is_steady else int(rng.uniform(0.35, 0.9) * length)
        box = Box(
            int(rng.integers(length - duration + 1)), duration, index * plan.raster, plan.width
        )
        family, modulate = list(plan.modulators.items())[int(rng.integers(len(plan.modulators)))]
        x = modulate(rng, duration, plan.width)
        power = 10 ** rng.uniform(1.2, 3.5) * plan.width  # 12 to 35 dB in band
        gain = (power / np.mean(abs(x) ** 2)) ** 0.5
        samples[box.start : box.stop] += gain * x * cis(box.centre * np.arange(duration))
        channels.append(Channel(box, family, power))
    return samples.astype(np.complex64), channels


def generate_band(
    rng: Generator, plan: BandPlan, length: int = SCENE_LENGTH
) -> tuple[np.ndarray, list[Box]]:
    """Returns the samples of `generate_channels`, and the box of each channel."""
    samples, channels = generate_channels(rng, plan, length)
    return samples, [channel.box for channel in channels]
