"""Packets of simulated remote controls and sensors, written in NumPy apart from the simulator."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from benchmarks.scenes import cis, draw_log_uniform, generate_complex_noise
from radjax.dsp.box import Box

# The chips of a 0 and of a 1 in each line code.
_LINE_CODES = {
    "pwm": ([1, 0, 0], [1, 1, 0]),
    "ppm": ([1, 0, 0], [1, 0, 0, 0, 0]),
    "manchester": ([0, 1], [1, 0]),
    "fsk": ([0], [1]),
    "gfsk": ([0], [1]),
}
_GAP_LENGTH = 60_000  # samples between packets


class Device(NamedTuple):
    line_code: str
    chip_length: float  # samples
    header: np.ndarray  # the bits that every packet starts with
    payload_length: int  # bits that differ between packets
    modulation_index: float  # of FSK


def draw_device(rng: Generator) -> Device:
    line_code = str(rng.choice(list(_LINE_CODES)))
    header = np.r_[np.tile([1, 0], rng.integers(2, 12)), rng.integers(2, size=16)]
    chip_length = draw_log_uniform(rng, 12, 130)
    return Device(
        line_code, chip_length, header, int(rng.integers(12, 80)), draw_log_uniform(rng, 0.5, 4)
    )


def generate_packet(rng: Generator, device: Device) -> tuple[np.ndarray, float]:
    """Returns a packet at 0 Hz with a clock error of up to 2 %, and its normalised bandwidth."""
    bits = np.r_[device.header, rng.integers(2, size=device.payload_length)]
    chips = np.concatenate([_LINE_CODES[device.line_code][bit] for bit in bits]).astype(float)
    chip_length = device.chip_length * rng.uniform(0.98, 1.02)
    levels = chips[(np.arange(int(len(chips) * chip_length)) / chip_length).astype(int)]
    if not device.line_code.endswith("fsk"):
        return gaussian_filter1d(np.trim_zeros(levels), chip_length / 20) + 0j, 4 / chip_length
    levels = gaussian_filter1d(levels, chip_length * (0.27 if device.line_code == "gfsk" else 0.03))
    frequency = (levels - 0.5) * device.modulation_index / chip_length
    return cis(np.cumsum(frequency)), (device.modulation_index + 2) / chip_length


def generate_recording(rng: Generator, devices: list[Device]) -> tuple[np.ndarray, list[Box]]:
    """Returns a packet of each of `devices` in turn, at 15 to 35 dB in band, and their boxes."""
    parts, boxes = [np.zeros(_GAP_LENGTH)], []
    for device in devices:
        (packet, bandwidth), frequency = generate_packet(rng, device), rng.uniform(-0.2, 0.2)
        gain = (10 ** rng.uniform(1.5, 3.5) * bandwidth) ** 0.5
        boxes.append(Box(sum(map(len, parts)), len(packet), frequency, bandwidth))
        parts += [gain * packet * cis(frequency * np.arange(len(packet))), parts[0]]
    samples = np.concatenate(parts)
    return (samples + generate_complex_noise(rng, len(samples))).astype(np.complex64), boxes
