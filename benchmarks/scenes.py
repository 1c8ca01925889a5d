"""Test signals with known boxes, generated in NumPy independently of the training simulator."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from radjax.dsp.box import Box

SCENE_LENGTH = 262_144
RADAR_WAVEFORMS = ("SCF", "LFM", "SFM", "EQFM", "BFSK", "QFSK", "BPSK", "FRANK")
RADIO_MODULATIONS = (
    "OOK",
    "2FSK",
    "4FSK",
    "2PSK",
    "QPSK",
    "8PSK",
    "QAM16",
    "OFDM",
    "CSS",
    "FMCW",
    "FM",
    "AM",
)
_BARKER_CODES = ("11101", "1110010", "11100010010", "1111100110101")


def generate_complex_noise(rng: Generator, length: int) -> np.ndarray:
    """Returns complex white Gaussian noise `[length]` with unit power."""
    return rng.normal(size=2 * length).view(complex) / 2**0.5


def cis(cycles: np.ndarray) -> np.ndarray:
    """Returns exp(2 pi i `cycles`), the unit phasor of a phase in cycles."""
    return np.exp(2j * np.pi * cycles)


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Returns a random number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def generate_radar_pulse(rng: Generator, kind: str, length: int, span: float) -> np.ndarray:
    """Returns a complex baseband pulse `[length]` of the radar waveform `kind`.

    `span` is the range of its sweep or hops, in normalised frequency. Phase codes and frequency
    hops are not filtered.
    """
    n = np.arange(length)
    u, barker = n / length, np.array([*rng.choice(_BARKER_CODES)], int)

    def hold_chips(chips: np.ndarray) -> np.ndarray:
        return chips[n * len(chips) // length]

    def generate_frank_code(order: int) -> np.ndarray:
        return np.outer(range(order), range(order)).ravel() % order

    order = int(rng.integers(6, 9))
    tones = rng.permutation([-0.5, *rng.uniform(-0.5, 0.5, 2), 0.5]) * span
    sweeps = {
        "SCF": 0 * u,
        "LFM": u - 0.5,
        "SFM": np.sin(2 * np.pi * (rng.uniform(1, 3) * u + rng.random())) / 2,
        "EQFM": (2 * u - 1) ** 2 - 0.5,
    }
    if kind in sweeps:
        return cis(np.cumsum(sweeps[kind]) * span * rng.choice([-1, 1]))
    phases = {
        "BFSK": (hold_chips(barker) - 0.5) * span * n,
        "QFSK": tones[hold_chips(generate_frank_code(4))] * n,
        "BPSK": hold_chips(barker) / 2,
        "FRANK": hold_chips(generate_frank_code(order)) / order,
    }
    return cis(phases[kind])


def generate_radio_burst(rng: Generator, kind: str, length: int, span: float) -> np.ndarray:
    """Returns a complex baseband burst `[length]` of the modulation `kind`.

    `span` is its approximate bandwidth, in normalised frequency.
    """
    n = np.arange(length)

    def draw_symbols(values: np.ndarray, rate: float) -> np.ndarray:
        return rng.choice(values, int(length * rate) + 1)[(n * rate).astype(int)]

    def generate_audio(cutoff: float) -> np.ndarray:
        x = signal.sosfilt(signal.butter(4, cutoff, fs=1, output="sos"), rng.normal(size=length))
        return x / x.std()

    if kind == "OOK":
        return draw_symbols(np.arange(2.0), span / 1.2) + 0j
    if kind in ("2FSK", "4FSK"):
        tone_count = int(kind[0])
        modulation_index = draw_log_uniform(rng, 0.5, 4 if kind == "2FSK" else 1.5)
        rate = span / ((tone_count - 1) * modulation_index + 0.5)
        return cis(
            np.cumsum(draw_symbols(np.arange(tone_count) - (tone_count - 1) / 2, rate))
            * modulation_index
            * rate
        )
    if kind == "OFDM":
        subcarrier_count = int(rng.choice([16, 64, 256]))
        fft_size = round(subcarrier_count / span)
        symbols = np.fft.ifft(
            1j ** rng.integers(4, size=(length // fft_size + 1, subcarrier_count)), fft_size
        )
        return np.hstack([symbols[:, -fft_size // 8 :], symbols]).ravel()[:length] * cis(
            -span / 2 * n
        )
    if kind in ("CSS", "FMCW"):
        rate = span / 2 ** rng.integers(6, 9) if kind == "CSS" else rng.uniform(4, 30) / length
        shift = draw_symbols(rng.random(64), rate) * (kind == "CSS")
        return cis(np.cumsum((n * rate + shift) % 1 - 0.5) * span)
    if kind == "FM":
        return cis(np.cumsum(generate_audio(span / rng.uniform(3, 12))) * span / 3.5)
    if kind == "AM":
        return 1 + rng.uniform(0.2, 0.5) * generate_audio(span / 2) + 0j
    grid = np.add.outer(np.arange(4) - 1.5, 1j * (np.arange(4) - 1.5)).ravel()
    orders = {"2PSK": 2, "QPSK": 4, "8PSK": 8}
    points = cis(np.arange(orders[kind]) / orders[kind]) if kind in orders else grid
    spectrum = np.fft.fft(rng.choice(points, int(length * span)))
    bins = np.fft.fftfreq(length, 1 / length).round().astype(int)
    slope = (abs(bins) / len(spectrum) - 0.5) / rng.uniform(0.2, 0.5) + 0.5
    return np.fft.ifft(spectrum[bins % len(spectrum)] * np.cos(np.pi / 2 * slope.clip(0, 1)))


def measure_occupied_band(x: np.ndarray) -> tuple[float, float]:
    """Returns the normalised centre frequency and width of the band with 90 % of the power."""
    cumulative_power = np.cumsum(np.fft.fftshift(abs(np.fft.fft(x)) ** 2))
    low, high = (
        np.searchsorted(cumulative_power, np.array([0.05, 0.95]) * cumulative_power[-1])
        - len(x) // 2
    ) / len(x)
    return (low + high) / 2, max(high - low, 1 / len(x))


def generate_crowded_scene(rng: Generator) -> tuple[np.ndarray, list[Box], list[str]]:
    """Returns the complex64 samples `[SCENE]` of a scene, and the box and kind of each signal.

    The scene has 3 to 10 radar pulses and radio bursts at in-band SNRs of 10 to 30 dB, a tilted
    noise floor and a DC offset.
    """
    tilt = 10 ** (rng.uniform(-3, 3) * np.fft.fftfreq(SCENE_LENGTH) / 20)
    samples = np.fft.ifft(
        np.fft.fft(generate_complex_noise(rng, SCENE_LENGTH)) * tilt
    ) + rng.random() * cis(rng.random(1))
    boxes: list[Box] = []
    kinds = []
    for _ in range(rng.integers(3, 11)):
        is_radar = rng.random() < 0.5
        kind = str(rng.choice(RADAR_WAVEFORMS if is_radar else RADIO_MODULATIONS))
        length = int(
            draw_log_uniform(rng, *((1000, 30_000) if is_radar else (16_000, SCENE_LENGTH)))
        )
        min_time_bandwidth, max_span = (60, 0.25) if is_radar else (800, 0.12)
        span = draw_log_uniform(rng, max(0.005, min_time_bandwidth / length), max_span)
        x = (generate_radar_pulse if is_radar else generate_radio_burst)(rng, kind, length, span)
        offset, width = measure_occupied_band(x)
        power = max(10 ** rng.uniform(1, 3) * width, 1000 / length)
        for _ in range(50):
            centre = rng.uniform(-1, 1) * (0.48 - span / 2)
            box = Box(int(rng.integers(SCENE_LENGTH - length + 1)), length, centre, width)
            if all(_are_separated(box, other) for other in boxes):
                x *= cis((centre - offset) * np.arange(length) + rng.random())
                samples[box.start : box.stop] += x * (power / np.mean(abs(x) ** 2)) ** 0.5
                boxes.append(box)
                kinds.append(kind)
                break
    return samples.astype(np.complex64), boxes, kinds


def _are_separated(first: Box, second: Box) -> bool:
    is_separated_in_time = max(first.start - second.stop, second.start - first.stop) >= 2000
    return (
        is_separated_in_time
        or abs(first.centre - second.centre) >= first.bandwidth + second.bandwidth + 0.01
    )


def generate_weak_pulse(rng: Generator, snr_db: float = -10) -> tuple[np.ndarray, Box, list[str]]:
    """Returns the real samples, box and waveforms of a pulse of one of the paper's 44 classes.

    The pulse has 30,000 to 60,000 samples of noise on each side. `snr_db` is measured over the
    whole sampled band.
    """
    classes = [[a] for a in RADAR_WAVEFORMS] + [
        [a, b] for i, a in enumerate(RADAR_WAVEFORMS) for b in RADAR_WAVEFORMS[i:]
    ]
    kinds, length = classes[rng.integers(len(classes))], int(rng.integers(5000, 30_001))
    powers = np.array([1, rng.uniform(1 / 3, 1)][: len(kinds)])
    pulse = np.zeros(length)
    for kind, power in zip(kinds, powers / powers.sum(), strict=True):
        span = rng.uniform(0.005, 0.39 if "FSK" in kind else 0.25)
        centre = rng.uniform(0.05 + span / 2, 0.45 - span / 2)
        carrier = cis(centre * np.arange(length) + rng.random())
        pulse += (2 * power) ** 0.5 * (generate_radar_pulse(rng, kind, length, span) * carrier).real
    before, after = rng.integers(30_000, 60_001, 2)
    samples = np.pad(pulse * 10 ** (snr_db / 20), (before, after))
    return samples + rng.normal(size=len(samples)), Box(int(before), length, 0.25, 0.5), kinds
