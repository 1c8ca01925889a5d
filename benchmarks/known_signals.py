"""Test signals with known parameters, implemented in NumPy independently of the simulator."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from benchmarks.bursts import CONSTELLATION_POINTS
from benchmarks.scenes import cis, draw_log_uniform, generate_complex_noise

# The true parameters of a signal by result key, in samples and normalised frequency.
TrueParameters = dict[str, Any]

BARKER_CODES = ("11101", "1110010", "11100010010", "1111100110101")
POLYPHASE_LABELS = ("FRANK", "P1", "P2", "P3", "P4")
HOP_LABELS = ("BFSK", "QFSK", "COSTAS")
DIGITAL_LABELS = ("OOK", "2FSK", "GFSK", "4FSK", "BPSK", "QPSK", "8PSK", "QAM16")
_COSTAS_CODES = ("13425", "326451", "4716523", "26387514", "259367184", "1379084625")
# Samples per symbol at which a burst is generated before it is resampled.
_SAMPLES_PER_SYMBOL = 32


def generate_component(
    rng: Generator, label: str, length: int, is_iq: bool
) -> tuple[np.ndarray, TrueParameters]:
    """Returns `[length]` IQ samples of a unit-power radar waveform, and its parameters.

    The carrier is random. If `is_iq` is False, the waveform has only positive frequencies.
    """
    min_frequency = -0.5 if is_iq else 0.0
    max_span = 0.6 * (0.5 - min_frequency)
    u = (np.arange(length) + 0.5) / length
    truth: TrueParameters = {}
    if label == "SCF":
        span, phase = 0.0, 0 * u
    elif label in HOP_LABELS:
        phase, truth = _generate_hops(rng, label, length, max_span)
        span = float(np.ptp(truth["tones"]))
    elif label in ("BPSK", *POLYPHASE_LABELS):
        code = str(rng.choice(BARKER_CODES))
        chips = np.array([*code], int) / 2 if label == "BPSK" else _draw_polyphase_code(rng, label)
        span, phase = len(chips) / length, chips[(u * len(chips)).astype(int)]
        truth = {"chips": len(chips)} | ({"code": code} if label == "BPSK" else {})
    else:
        span, sign = draw_log_uniform(rng, 20 / length, max_span), rng.choice([-1, 1])
        periods, steepness = rng.uniform(1, 3), rng.uniform(1.1, 1.4)
        frequency_curve, truth = {
            "LFM": (u - 0.5, {"slope": sign * span / length}),
            "SFM": (cis(periods * u + rng.random()).real / 2, {"period": length / periods}),
            "EQFM": ((2 * u - 1) ** 2 - 0.5, {}),
            "NLFM": (np.tan(steepness * (2 * u - 1)) / np.tan(steepness) / 2, {}),
        }[label]
        phase, truth = (
            sign * span * (np.cumsum(frequency_curve) - frequency_curve / 2),
            truth | {"sweep": span},
        )
    carrier = rng.uniform(min_frequency + 0.03 + span / 2, 0.47 - span / 2)
    if "tones" in truth:
        truth["tones"] += carrier
    samples = cis(phase + carrier * np.arange(length) + rng.random())
    return samples, truth | {"label": label, "carrier": carrier}


def _draw_polyphase_code(rng: Generator, label: str) -> np.ndarray:
    """Returns the chip phases in cycles, as Pace defines them, with i and j counted from 1."""
    m = int(rng.choice([4, 6, 8] if label == "P2" else [4, 5, 6, 7, 8]))
    j, i = 1 + np.indices((m, m)).reshape(2, -1)
    k = np.arange(m * m)
    return {
        "FRANK": (i - 1) * (j - 1) / m,
        "P1": -(m - (2 * j - 1)) * ((j - 1) * m + i - 1) / (2 * m),
        "P2": -(2 * i - 1 - m) * (2 * j - 1 - m) / (4 * m),
        "P3": k**2 / (2 * m * m),
        "P4": k**2 / (2 * m * m) - k / 2,
    }[label]


def _generate_hops(
    rng: Generator, label: str, length: int, max_span: float
) -> tuple[np.ndarray, TrueParameters]:
    """Returns the `[length]` phase, in cycles, of a hop pattern, and its parameters.

    The phase is continuous, reset at each hop, or coherent per tone, chosen at random.
    """
    frank = np.outer(range(4), range(4)).ravel() % 4
    patterns = {
        "BFSK": rng.choice(BARKER_CODES),
        "QFSK": frank,
        "COSTAS": rng.choice(_COSTAS_CODES),
    }
    _, symbols = np.unique(np.array([*patterns[label]], int), return_inverse=True)
    spacings = rng.uniform(1, 3 if label == "QFSK" else 1, symbols.max())
    min_span = min(2 * len(symbols) / length * spacings.sum(), max_span)
    tones = (np.hstack([0, spacings.cumsum()]) / spacings.sum() - 0.5) * draw_log_uniform(
        rng, min_span, max_span
    )
    symbols = rng.permutation(len(tones))[symbols] if label == "QFSK" else symbols
    n = np.arange(length)
    chip_indices = n * len(symbols) // length
    frequency = tones[symbols[chip_indices]]
    phases = (
        np.cumsum(frequency),
        frequency * (n - np.searchsorted(chip_indices, chip_indices)),
        frequency * n,
    )
    return phases[rng.integers(3)], {"tones": tones, "chips": len(symbols)}


def generate_pulse(
    rng: Generator, label: str, length: int, snr_db: float, is_iq: bool
) -> tuple[np.ndarray, list[TrueParameters]]:
    """Returns a recording of one pulse, and the parameters of each component of `label`.

    The pulse has `length` samples, with 1,000 to 3,000 samples of noise on each side. `snr_db` is
    over the full band. The recording is complex if `is_iq` is True, and otherwise real.
    """
    components, truths = zip(
        *(
            generate_component(rng, component_label, length, is_iq)
            for component_label in label.split("+")
        ),
        strict=True,
    )
    powers = rng.permutation([1, rng.uniform(1 / 3, 1)][: len(components)])
    samples = np.sqrt(10 ** (snr_db / 10) * powers / powers.sum()) @ np.array(components)
    samples = np.pad(samples, rng.integers(1000, 3000, 2))
    samples += generate_complex_noise(rng, len(samples))
    return samples.astype("F") if is_iq else 2**0.5 * samples.real.astype("f"), list(truths)


def generate_burst(rng: Generator, label: str, snr_db: float) -> tuple[np.ndarray, TrueParameters]:
    """Returns an IQ recording of one digitally modulated burst, and its parameters.

    The burst has 200 to 2,000 symbols of 4 to 40 samples each. `snr_db` is the in-band SNR.
    """
    symbol_count, modulation_index = int(draw_log_uniform(rng, 200, 2000)), 0.0
    if label == "OOK":
        oversampled = (
            np.repeat(
                np.hstack([1, rng.integers(2, size=symbol_count - 2), 1]), _SAMPLES_PER_SYMBOL
            )
            + 0j
        )
        oversampled = ndimage.gaussian_filter1d(
            oversampled, rng.uniform(0.05, 0.2) * _SAMPLES_PER_SYMBOL
        )
    elif "FSK" in label:
        tone_count = 4 if label == "4FSK" else 2
        modulation_index = (tone_count - 1) * draw_log_uniform(
            rng, 0.4, 6 if label == "2FSK" else 1.2
        )
        frequency_curve = np.repeat(
            rng.choice(np.linspace(-0.5, 0.5, tone_count), symbol_count), _SAMPLES_PER_SYMBOL
        )
        if label == "GFSK":
            frequency_curve = ndimage.gaussian_filter1d(
                frequency_curve, 0.1325 / rng.uniform(0.3, 1) * _SAMPLES_PER_SYMBOL
            )
        oversampled = cis(modulation_index * np.cumsum(frequency_curve) / _SAMPLES_PER_SYMBOL)
    else:
        impulses = np.kron(
            rng.choice(CONSTELLATION_POINTS[label], symbol_count), np.eye(_SAMPLES_PER_SYMBOL)[0]
        )
        rolloff_position = (
            abs(np.fft.fftfreq(len(impulses), 1 / _SAMPLES_PER_SYMBOL)) - 0.5
        ) / rng.uniform(0.2, 0.5)
        oversampled = np.fft.ifft(
            np.fft.fft(impulses) * np.cos(np.pi / 2 * (rolloff_position + 0.5).clip(0, 1))
        )
    samples = signal.resample(
        oversampled, int(symbol_count * draw_log_uniform(rng, 4 + 2 * modulation_index, 40))
    )
    rate = symbol_count / len(samples)
    bandwidth = (1 + modulation_index) * rate
    carrier = rng.uniform(-1, 1) * (0.48 - bandwidth)
    samples *= cis(carrier * np.arange(len(samples))) / np.sqrt(np.mean(abs(samples) ** 2))
    samples = np.pad(
        samples * np.sqrt(10 ** (snr_db / 10) * bandwidth), rng.integers(8000, 16_000, 2)
    )
    truth = {"label": label, "carrier": carrier, "symbol_rate": rate}
    truth |= {"deviation": modulation_index * rate / 2} if modulation_index else {}
    return (samples + generate_complex_noise(rng, len(samples))).astype("F"), truth
