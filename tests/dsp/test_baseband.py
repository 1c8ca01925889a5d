"""Tests baseband conversion on bursts from a generator that is independent of the simulator."""

import numpy as np
import pytest

from benchmarks.bursts import DIGITAL_MODULATIONS, generate_baseband_signal, generate_burst_capture
from radjax.detection.segments import select_segmenter
from radjax.dsp.band import find_strongest_band
from radjax.dsp.baseband import convert_to_baseband


def detect_bursts(samples):
    return list(select_segmenter("auto")([samples]))


def make_noise(count):
    return np.random.default_rng(count).standard_normal(2 * count).view(complex) / 2**0.5


@pytest.mark.parametrize("label", DIGITAL_MODULATIONS)
def test_convert_to_baseband_estimates_symbol_rate(label):
    rng = np.random.default_rng(list(label.encode()))
    for _ in range(4):
        samples, samples_per_symbol, _ = generate_burst_capture(rng, label, 15)
        [burst] = detect_bursts(samples)
        symbol_count = len(convert_to_baseband(burst.channel.samples, 8, min_length=128)) / 8
        assert symbol_count == pytest.approx(
            len(burst.channel.samples) / samples_per_symbol, rel=0.03
        )


@pytest.mark.parametrize(
    "scenario", ["across Nyquist", "real", "beside a tone and a neighbour", "on a DC offset"]
)
def test_convert_to_baseband_removes_carrier(scenario):
    rng, n = np.random.default_rng(0), np.arange(16 * 600)
    carrier = {"across Nyquist": 0.49, "on a DC offset": 0.01}.get(scenario, 0.2)
    x = 60 * generate_baseband_signal(rng, "BPSK", 600)[::4] * np.exp(2j * np.pi * carrier * n)
    x = 10 * x / x.std() + make_noise(len(n))
    if scenario == "beside a tone and a neighbour":
        neighbour = generate_baseband_signal(rng, "QPSK", 600)[::4]
        x += 20 * np.exp(1.8j * n) + 3 * neighbour / neighbour.std() * np.exp(2.5j * n)
    x += 30j * (scenario == "on a DC offset")
    y = convert_to_baseband(x.real if scenario == "real" else x, 8, min_length=128)
    assert len(y) == pytest.approx(8 * 600, rel=0.01)
    assert abs(np.mean(y**2)) > 0.9 * np.mean(abs(y) ** 2)  # The constellation is collinear.


@pytest.mark.parametrize("samples_per_symbol", [4.25, 4.5, 5.5, 16])
def test_convert_to_baseband_ignores_aliases_of_symbol_rate(samples_per_symbol):
    symbols = np.random.default_rng(0).choice([1, 1j, -1, -1j], 800)
    x = symbols[(np.arange(int(800 * samples_per_symbol)) / samples_per_symbol).astype(int)]
    assert len(
        convert_to_baseband(20 * x + make_noise(len(x)), 8, min_length=128)
    ) == pytest.approx(6400, rel=0.02)


def test_convert_to_baseband_keeps_am_carrier_at_0_hz():
    x = generate_baseband_signal(np.random.default_rng(0), "AM-DSB", 1000)[::4]
    y = convert_to_baseband(30 * x + make_noise(len(x)), 8, min_length=128)
    assert abs(y).mean() > 3 * abs(y).std()


def make_continuous_signal(count, snr_db=20):
    x = np.resize(generate_baseband_signal(np.random.default_rng(0), "QAM16", 1000)[::4], count)
    return 10 ** (snr_db / 20) * x / x.std() + make_noise(count)


@pytest.mark.parametrize("count", [40_000, 200_000])
def test_detector_finds_no_burst_in_idle_capture(count):
    x, frequency = make_noise(count), np.fft.fftfreq(count)
    assert find_strongest_band(x) is None
    sloped = np.fft.ifft(np.fft.fft(x) * 10 ** (frequency / 2))
    passband = np.fft.ifft(np.fft.fft(x) * np.where(abs(frequency) < 0.38, 1, 0.05))
    for idle in (x, x + 0.03, x + 30, sloped, passband):
        assert detect_bursts(idle) == []


def test_detector_reports_continuous_signal_around_burst():
    x = make_continuous_signal(60_000)
    assert [(burst.box.start, burst.box.stop) for burst in detect_bursts(x)] == [(0, len(x))]
    x[30_000:33_000] += 100 * np.exp(2j * np.arange(3000))
    detections = detect_bursts(x)
    assert sum(burst.box.length for burst in detections) > 0.95 * len(x)


def test_detector_merges_fades_and_splits_at_pauses():
    x = make_noise(60_000)
    spans = [(1000, 21_000), (21_100, 30_000), (30_400, 31_000), (31_400, 32_000)]
    for start, stop in spans:
        x[start:stop] += 10 * np.exp(1j * np.arange(stop - start))
    detected_spans = [(burst.box.start, burst.box.stop) for burst in detect_bursts(x)]
    np.testing.assert_allclose(detected_spans, [(1000, 30_000), *spans[2:]], atol=8)
