"""Recordings through receivers and among neighbours that mislead a detector.

Unless it says otherwise, each case holds ten LFM pulses, at `snr_db` and of `length` samples.
It gives the samples, and the box and label of each result that is wanted. None is any label.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks.scenes import (
    cis,
    generate_complex_noise,
    generate_radar_pulse,
    generate_radio_burst,
)
from radjax.dsp.box import Box

Expected = list[tuple[Box, str | None]]
Case = tuple[np.ndarray, Expected]
CASES: dict[str, Callable[[Generator, float, int], Case]] = {}
SIZES = ((15, 1500), (9, 600), (25, 4000), (22, 300), (12, 9000))  # dB and samples
_PERIOD = 12  # pulse lengths


def _register_case(
    make: Callable[[Generator, float, int], Case],
) -> Callable[[Generator, float, int], Case]:
    return CASES.setdefault(make.__name__, make)


def generate_pulse_train(
    rng: Generator,
    snr_db: float,
    length: int,
    kind: str = "LFM",
    *,
    centre: float = 0.15,
    span: float = 0.1,
    period: int = 0,
    delay: int = 0,
) -> Case:
    """Ten pulses without noise, the first of them half a period in."""
    period = period or _PERIOD * length
    pulse = generate_radar_pulse(rng, kind, length, span) * cis(centre * np.arange(length))
    samples, expected = np.zeros(10 * period + period // 2, complex), Expected()
    for start in range(period // 2 + delay, 10 * period + delay, period):
        samples[start : start + length] = 10 ** (snr_db / 20) * pulse * cis(rng.random(1))
        expected.append((Box(start, length, centre, span if kind == "LFM" else 0.01), kind))
    return samples, expected


def _add_noise(rng: Generator, case: Case) -> Case:
    return case[0] + generate_complex_noise(rng, len(case[0])), case[1]


@_register_case
def gain_steps(rng: Generator, snr_db: float, length: int) -> Case:
    """Up and down by 11 dB, between the pulses."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    steps = (np.arange(len(samples)) / (_PERIOD * length) + 0.1).astype(int) // 2 % 2
    return samples * 10 ** (11 * steps / 20), expected


@_register_case
def gain_dip(rng: Generator, snr_db: float, length: int) -> Case:
    """By 26 dB, for a tenth of the time."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    samples[int(0.4 * len(samples)) : int(0.5 * len(samples))] /= 20
    return samples, expected


@_register_case
def clipping(rng: Generator, snr_db: float, length: int) -> Case:
    """By an 8-bit converter, whose full scale is half the pulses' amplitude."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db + 10, length))
    rails = samples.view(float) * 256 / 10 ** ((snr_db + 10) / 20)
    return rails.round().clip(-128, 127).view(complex), expected


@_register_case
def steady_neighbour(rng: Generator, snr_db: float, length: int) -> Case:
    """QPSK in another band, 20 dB above pulses that are 9 dB weaker than usual."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db - 9, length))
    qpsk = generate_radio_burst(rng, "QPSK", len(samples), 0.1) * cis(
        -0.2 * np.arange(len(samples))
    )
    samples += qpsk / qpsk.std() * 10 ** ((snr_db + 11) / 20)
    return samples, [*expected, (Box(0, len(samples), -0.2, 0.1), None)]


@_register_case
def late_neighbour(rng: Generator, snr_db: float, length: int) -> Case:
    """A BPSK pulse in another band starts halfway through each."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    others, more = generate_pulse_train(rng, snr_db, length, "BPSK", centre=-0.2, delay=length // 2)
    return samples + others, expected + more


@_register_case
def high_duty(rng: Generator, snr_db: float, length: int) -> Case:
    """The pulses fill 96 % of the time. One result for them all, as FMCW, is right too."""
    samples, expected = _add_noise(
        rng, generate_pulse_train(rng, snr_db, length, period=round(length / 0.96))
    )
    start = expected[0][0].start - length // 50
    return samples[start:], [
        (box._replace(start=box.start - start), name) for box, name in expected
    ]


@_register_case
def brief_pulses(rng: Generator, snr_db: float, length: int) -> Case:
    """Carriers of 16 samples, 8 dB stronger than usual."""
    samples, expected = _add_noise(
        rng, generate_pulse_train(rng, snr_db + 8, 16, "SCF", period=_PERIOD * length)
    )
    return samples, [(box._replace(bandwidth=1 / 16), None) for box, _ in expected]


@_register_case
def sawtooth(rng: Generator, snr_db: float, length: int) -> Case:
    """Forty sweeps without a gap."""
    frequency = 0.1 + 0.1 * (np.arange(40 * length) / length % 1)
    expected: Expected = [(Box(0, 40 * length, 0.15, 0.1), "FMCW")]
    return _add_noise(rng, (10 ** (snr_db / 20) * cis(np.cumsum(frequency)), expected))


@_register_case
def inverted_frank(rng: Generator, snr_db: float, length: int) -> Case:
    """FRANK pulses in an inverted spectrum."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length, "FRANK"))
    band = {"centre": -0.15, "bandwidth": 100 / length}
    return samples.conj(), [(box._replace(**band), name) for box, name in expected]  # type: ignore[arg-type]


@_register_case
def cut_on_offset(rng: Generator, snr_db: float, length: int) -> Case:
    """One cut pulse, on a DC offset that is 1 dB weaker."""
    samples, [(box, name), *_] = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    return samples[box.start : box.stop] + 10 ** ((snr_db - 1) / 20), [
        (box._replace(start=0), name)
    ]


@_register_case
def narrow_burst(rng: Generator, snr_db: float, length: int) -> Case:
    """QPSK that is 0.003 wide, 29 dB weaker than usual over the whole band."""
    burst = generate_radio_burst(rng, "QPSK", 30 * length, 0.003) * cis(
        0.21 * np.arange(30 * length)
    )
    samples = np.pad(burst / burst.std() * 10 ** ((snr_db - 29) / 20), 30 * length)
    return _add_noise(rng, (samples, [(Box(30 * length, 30 * length, 0.21, 0.003), None)]))


@_register_case
def iq_image(rng: Generator, snr_db: float, length: int) -> Case:
    """Pulses that are 31 dB stronger than usual, with their image 34 dB down."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db + 31, length))
    return samples + samples.conj() / 50, expected


@_register_case
def narrow_floor(rng: Generator, snr_db: float, length: int) -> Case:
    """The noise fills 14 % of the band."""
    samples, expected = generate_pulse_train(rng, snr_db, length, centre=0.01, span=0.08)
    passband = abs(np.fft.fftfreq(len(samples))) < 0.07
    return samples + np.fft.ifft(
        np.fft.fft(generate_complex_noise(rng, len(samples))) * passband
    ) / 0.14**0.5, expected


@_register_case
def dual_component(rng: Generator, snr_db: float, length: int) -> Case:
    """A BPSK component starts and stops with each pulse."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    both: Expected = [(box._replace(centre=0.0, bandwidth=0.4), "LFM+BPSK") for box, _ in expected]
    return samples + generate_pulse_train(rng, snr_db - 2, length, "BPSK", centre=-0.2)[0], both


@_register_case
def offset_jumps(rng: Generator, snr_db: float, length: int) -> Case:
    """The DC offset jumps five times, by about as much as the pulses' amplitude."""
    samples, expected = _add_noise(rng, generate_pulse_train(rng, snr_db, length))
    levels = 10 ** (snr_db / 20) * generate_complex_noise(rng, 6)
    return samples + levels[np.arange(len(samples)) * 6 // len(samples)], expected


@_register_case
def remote_control(rng: Generator, snr_db: float, length: int) -> Case:
    """One packet of 96 plain pulses, keyed by width."""
    bits = np.array([[1, 0, 0, 0], [1, 1, 1, 0]])[rng.integers(2, size=96)]
    keyed = bits.ravel().repeat(length // 10)
    samples = np.pad(10 ** (snr_db / 20) * keyed * cis(0.1 * np.arange(len(keyed))), 20 * length)
    return _add_noise(rng, (samples, [(Box(20 * length, len(keyed), 0.1, 0.02), None)]))
