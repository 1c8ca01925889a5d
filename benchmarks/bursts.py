"""Measures the accuracy of `classify --model=comms` on single bursts in noise.

    python benchmarks/bursts.py

The signals are generated in NumPy and SciPy, independently of the model's training simulator.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from absl import app, flags
from scipy import ndimage, signal

import radjax

_MODEL = flags.DEFINE_string("model", "comms", "A shipped model, or a model or run directory.")
_COUNT = flags.DEFINE_integer("count", 100, "The number of captures per class.")
_SEED = flags.DEFINE_integer("seed", 0, "The random seed of the captures.")
_SNR_RANGE_DB = flags.DEFINE_list("snr_db", "15,30", "The SNR range, over the whole sampled band.")
_SAMPLES_PER_SYMBOL = 64  # The oversampling factor of the baseband signal, before it is resampled.

_LEVELS = {n: np.arange(1 - n, n, 2) for n in (4, 8)}
CONSTELLATION_POINTS = {
    "BPSK": np.array([1, -1]),
    "QPSK": 1j ** np.arange(4),
    "8PSK": 1j ** (np.arange(8) / 2),
    "PAM4": _LEVELS[4],
    "QAM16": np.add.outer(_LEVELS[4], 1j * _LEVELS[4]).ravel(),
    "QAM64": np.add.outer(_LEVELS[8], 1j * _LEVELS[8]).ravel(),
}
DIGITAL_MODULATIONS = (*CONSTELLATION_POINTS, "CPFSK", "GFSK")
ANALOGUE_MODULATIONS = ("AM-DSB", "AM-SSB", "WBFM")


def generate_baseband_signal(rng: np.random.Generator, label: str, symbol_count: int) -> np.ndarray:
    """Returns the complex baseband signal `[symbol_count * 64]` of the modulation `label`."""
    if label in CONSTELLATION_POINTS:
        impulses = np.kron(
            rng.choice(CONSTELLATION_POINTS[label], symbol_count), np.eye(_SAMPLES_PER_SYMBOL)[0]
        )
        frequency = abs(np.fft.fftfreq(len(impulses), 1 / _SAMPLES_PER_SYMBOL))
        rolloff = rng.uniform(0.2, 0.5)
        gain = np.cos(np.pi / 2 * np.clip((frequency - 0.5) / rolloff + 0.5, 0, 1))
        return np.fft.ifft(np.fft.fft(impulses) * gain)
    if label in DIGITAL_MODULATIONS:
        frequency_pulses = np.repeat(rng.choice([-1.0, 1.0], symbol_count), _SAMPLES_PER_SYMBOL)
        modulation_index = 0.5
        if label == "GFSK":
            sigma = np.sqrt(np.log(2)) / (2 * np.pi * rng.uniform(0.3, 0.5))
            frequency_pulses = ndimage.gaussian_filter1d(
                frequency_pulses, sigma * _SAMPLES_PER_SYMBOL
            )
            # These are the modulation indices of RadioML, Bluetooth and GSM.
            modulation_index = rng.choice([0.8 / np.pi, 0.32, 0.5])
        return np.exp(
            1j * np.pi * modulation_index * np.cumsum(frequency_pulses) / _SAMPLES_PER_SYMBOL
        )
    voice_filter = signal.butter(6, (0.03, 0.4), "bandpass", fs=_SAMPLES_PER_SYMBOL, output="sos")
    audio = signal.sosfilt(voice_filter, rng.standard_normal(symbol_count * _SAMPLES_PER_SYMBOL))
    audio /= abs(audio).max()
    if label == "WBFM":
        return np.exp(2j * np.pi * 1.5 * np.cumsum(audio) / _SAMPLES_PER_SYMBOL)
    return signal.hilbert(audio) if label == "AM-SSB" else 1 + 0.8 * audio + 0j


def generate_burst_capture(
    rng: np.random.Generator, label: str, snr_db: float
) -> tuple[np.ndarray, float, float]:
    """Returns one burst of 500 to 2,000 symbols in noise, with its ground truth.

    The result is (complex64 samples, samples per symbol, normalised carrier frequency). `snr_db` is
    measured over the whole sampled band.
    """
    symbol_count = int(500 * 4 ** rng.random())
    burst = signal.resample(
        generate_baseband_signal(rng, label, symbol_count),
        int(symbol_count * 4 * 8 ** rng.random()),
    )
    samples_per_symbol = len(burst) / symbol_count
    carrier = rng.uniform(-1, 1) * (0.5 - 0.75 / samples_per_symbol)
    burst *= np.exp(2j * np.pi * (carrier * np.arange(len(burst)) + rng.random()))
    burst *= 10 ** (snr_db / 20) / np.sqrt(np.mean(abs(burst) ** 2))
    samples = np.pad(burst, (len(burst) * 0.05 * 40 ** rng.random(2)).astype(int))
    noise = rng.standard_normal(2 * len(samples)).view(complex) / np.sqrt(2)
    return (samples + noise).astype(np.complex64), samples_per_symbol, carrier


def main(_: list[str]) -> None:
    model, rng = radjax.load(_MODEL.value), np.random.default_rng(_SEED.value)
    (low, high), accuracies, confidences = map(float, _SNR_RANGE_DB.value), {}, []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "capture.cf32"
        for label in (*DIGITAL_MODULATIONS, *ANALOGUE_MODULATIONS):
            label_counts: Counter[str] = Counter()
            for _capture in range(_COUNT.value):
                generate_burst_capture(rng, label, rng.uniform(low, high))[0].tofile(path)
                results = radjax.classify(path, model=model)
                label_counts[
                    results[0].label if len(results) == 1 else f"{len(results)} bursts"
                ] += 1
                confidences += [
                    result.confidence for result in results if label in DIGITAL_MODULATIONS
                ]
            accuracies[label] = label_counts.pop(label, 0) / _COUNT.value
            print(f"{label:7} {accuracies[label]:.3f}  {dict(label_counts.most_common()) or ''}")
    accuracy = np.mean([accuracies[label] for label in DIGITAL_MODULATIONS])
    print(f"digital {accuracy:.3f}, at a mean confidence of {np.mean(confidences):.3f}")


if __name__ == "__main__":
    app.run(main)
