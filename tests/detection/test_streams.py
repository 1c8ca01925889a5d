"""Recordings that are longer than the detector's window, or never end."""

import tracemalloc
from itertools import count, islice

import numpy as np
import pytest

from benchmarks.scenes import (
    cis,
    generate_complex_noise,
    generate_radar_pulse,
    generate_radio_burst,
)
from radjax.detection.detect import WINDOW_LENGTH, detect
from radjax.detection.rules import detect as windows

BLOCK = 2**16


def test_a_steady_signal_and_a_carrier_are_one_result_each():
    rng, length = np.random.default_rng(0), 2_500_000
    qpsk, n = generate_radio_burst(rng, "QPSK", length, 0.05), np.arange(length)
    samples = (
        generate_complex_noise(rng, length) + 3 * qpsk / qpsk.std() * cis(0.2 * n) + cis(-0.3 * n)
    )
    samples[1_500_000:1_502_000] += 3 * generate_radar_pulse(rng, "LFM", 2000, 0.1)
    pulse, *steady = (each.box for each in detect(np.array_split(samples, 7)))
    assert pulse[:2] == pytest.approx((1_500_000, 2000), abs=8)
    assert [box[:2] for box in steady] == [pytest.approx((0, length), abs=100)] * 2
    assert sorted(box.centre for box in steady) == pytest.approx([-0.3, 0.2], abs=0.005)


def generate_endless_blocks(read):
    """A carrier, and a pulse in each block."""
    rng = np.random.default_rng(0)
    quiet, pulse = (
        generate_complex_noise(rng, 2 * BLOCK),
        4 * generate_radar_pulse(rng, "LFM", 1000, 0.1),
    )
    for number in count():
        block = quiet[rng.integers(BLOCK) :][:BLOCK] + cis(0.25 * np.arange(BLOCK))
        block[5000:6000] += pulse
        read.append(number)
        yield block.astype(np.complex64)


def test_a_stream_gives_results_as_it_goes_in_constant_memory(monkeypatch):
    monkeypatch.setattr(windows, "STREAM_INTERVAL", 2**19)
    read, pulses, carriers, held = [], [], [], []
    tracemalloc.start()
    for found in islice(detect(generate_endless_blocks(read), is_stream=True), 50):
        assert len(read) * BLOCK - found.box.stop <= 2 * WINDOW_LENGTH
        (pulses if found.box.length < BLOCK else carriers).append(found.box)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert [box.start for box in pulses] == pytest.approx(
        5000 + BLOCK * np.arange(len(pulses)), abs=4
    )
    assert len(carriers) >= 3
    assert [box.start for box in carriers] == [0, *(box.stop for box in carriers[:-1])]
    assert max(held[25:]) < 1.3 * max(held[:25])
