"""Simulates the radar paper's pulses and their spectra, one at a time, in plain NumPy."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from benchmarks.worker import Conditions, measure_rates

WAVEFORMS = ("SCF", "LFM", "SFM", "EQFM", "BFSK", "QFSK", "BPSK", "FRANK")
CLASSES = [*((name,) for name in WAVEFORMS), *combinations_with_replacement(WAVEFORMS, 2)]
BARKER_CODES = ("11101", "1110010", "11100010010", "1111100110101")


def generate_phase(waveform: str, length: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the phase `[length]` of a random pulse of `waveform`, in cycles."""
    n = np.arange(length)
    if waveform in ("LFM", "SFM", "EQFM"):
        u, bandwidth = n / length, rng.uniform(0.005, 0.25)
        if waveform == "SFM":
            sweep = (1 + np.sin(2 * np.pi * (rng.uniform(1, 3) * u + rng.random()))) / 2
        else:
            sweep = u if waveform == "LFM" else (2 * u - 1) ** 2
            sweep = sweep if rng.random() < 0.5 else 1 - sweep
        return np.cumsum(rng.uniform(0.05, 0.45 - bandwidth) + bandwidth * sweep)

    tones = rng.uniform(0.05, 0.45, 4)
    if waveform == "SCF":
        return tones[0] * n
    if waveform in ("BFSK", "BPSK"):
        order, code = 2, np.array([int(bit) for bit in BARKER_CODES[rng.integers(4)]])
    else:
        order = 4 if waveform == "QFSK" else int(rng.integers(6, 9))
        code = np.outer(range(order), range(order)).ravel() % order
    chip = code[n * len(code) // length]
    return tones[chip] * n if waveform.endswith("FSK") else tones[0] * n + chip / order


def generate_spectrum(waveforms: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    """Returns the normalised amplitude spectrum `[32768]` of a noisy sum of `waveforms`."""
    length = int(rng.integers(5000, 30001))
    powers = rng.permutation([1, rng.uniform(1 / 3, 1)])[: len(waveforms)]
    pulse = rng.normal(0, 10 ** (rng.integers(8) / 10), length)  # The SNR is 0 to -14 dB.
    for waveform, power in zip(waveforms, powers / powers.sum(), strict=True):
        phase = generate_phase(waveform, length, rng) + rng.random()
        pulse += np.sqrt(2 * power) * np.cos(2 * np.pi * phase)
    half_spectrum = np.abs(np.fft.rfft(pulse, 32768))
    return np.hstack([half_spectrum, half_spectrum[-2:0:-1]]) / half_spectrum.max()


def measure_simulation(conditions: Conditions) -> Iterator[float]:
    rng = np.random.default_rng(0)
    return measure_rates(
        lambda: [generate_spectrum(waveforms, rng) for waveforms in CLASSES],
        len(CLASSES),
        conditions.seconds,
    )
