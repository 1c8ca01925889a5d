"""Busy captures at 2.4 MS/s, generated in NumPy independently of the training simulator."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks import scenes
from benchmarks.scenes import cis, generate_complex_noise

SAMPLE_RATE = 2_400_000


def generate_crowded_scenes(rng: Generator, length: int) -> np.ndarray:
    """Returns IQ samples `[length]` of consecutive crowded scenes: about 60 signals per second."""
    scene_count = -(-length // scenes.SCENE_LENGTH)
    return np.concatenate([scenes.generate_crowded_scene(rng)[0] for _ in range(scene_count)])[
        :length
    ]


def generate_ads_b(rng: Generator, length: int) -> np.ndarray:
    """Returns IQ samples `[length]` with 300 ADS-B squitters per second.

    Each squitter is a preamble and 112 pulse-position modulated bits, with pulses of 0.5 us.
    """

    def generate_squitter() -> np.ndarray:
        bits = rng.integers(2, size=112)
        chips = np.hstack(
            [np.isin(range(16), (0, 2, 7, 9)), np.column_stack([bits, 1 - bits]).flat]
        )
        # The oversampled signal has a rate of 12 MS/s.
        oversampled = np.pad(chips.repeat(6), (delay := rng.integers(5), 5 - delay))
        return oversampled.reshape(-1, 5).mean(1) * cis(rng.uniform(-0.04, 0.04) * np.arange(289))

    return _generate_random_arrivals(rng, length, 300, generate_squitter)


def generate_remote_controls(rng: Generator, length: int) -> np.ndarray:
    """Returns IQ samples `[length]` with 10 packets per second, on random carriers.

    Each packet is 25 pulse-width modulated bits.
    """

    def generate_packet() -> np.ndarray:
        chip_length, bits = int(rng.uniform(100e-6, 300e-6) * SAMPLE_RATE), rng.integers(2, size=25)
        envelope = (np.arange(4) <= 2 * bits[:, None]).ravel().repeat(chip_length)
        return envelope * cis(rng.uniform(-0.4, 0.4) * np.arange(len(envelope)))

    return _generate_random_arrivals(rng, length, 10, generate_packet)


def generate_radar_pulses(rng: Generator, length: int) -> np.ndarray:
    """Returns IQ samples `[length]` with a 500-sample radar pulse at 15 dB every 4,000 samples."""
    samples, n = generate_complex_noise(rng, length), np.arange(500)
    for start in range(1000, length - 1000, 4000):
        x = scenes.generate_radar_pulse(
            rng, str(rng.choice(scenes.RADAR_WAVEFORMS)), 500, rng.uniform(0.15, 0.3)
        )
        samples[start : start + 500] += 5.6 * x * cis(rng.uniform(-0.3, 0.3) * n)
    return samples


def encode_ci16(samples: np.ndarray) -> bytes:
    """Returns `samples` as ci16_le bytes, scaled so that an amplitude of 1 is 100 counts."""
    components = np.rint(100 * samples.astype(complex).view(float))
    return components.clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()


def _generate_random_arrivals(
    rng: Generator, length: int, signals_per_second: int, generate_signal: Callable[[], np.ndarray]
) -> np.ndarray:
    """Returns noise `[length]` plus signals at random times, at full-band SNRs of 12 to 30 dB."""
    samples = generate_complex_noise(rng, length)
    for _ in range(signals_per_second * length // SAMPLE_RATE):
        x = generate_signal() * 10 ** rng.uniform(0.6, 1.5) * cis(rng.random(1))
        start = rng.integers(length - len(x))
        samples[start : start + len(x)] += x
    return samples


STREAMS = {
    "crowded": generate_crowded_scenes,
    "ads_b": generate_ads_b,
    "remote_controls": generate_remote_controls,
}
