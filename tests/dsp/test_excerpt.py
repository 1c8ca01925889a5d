"""Tests band estimation, resampling by bandwidth and the extraction of excerpts."""

import numpy as np
import pytest

from radjax.dsp.excerpt import (
    DETAIL_LENGTH,
    EXCERPT_LENGTH,
    OVERVIEW_SEGMENT_COUNT,
    OVERVIEW_SEGMENT_LENGTH,
    TARGET_BANDWIDTH,
    SignalBand,
    estimate_signal_band,
    extract_excerpts,
    resample_by_bandwidth,
)
from radjax.dsp.spectra import wrap_frequency


def make_noise(length, seed=0, centre=0.0, width=1.0):
    """Returns complex noise of unit density within the band."""
    white = np.random.default_rng(seed).normal(size=2 * length).view(complex) / 2**0.5
    is_in_band = abs(wrap_frequency(np.fft.fftfreq(length) - centre)) <= width / 2
    return np.fft.ifft(np.fft.fft(white) * is_in_band)


def make_tone(frequency, length):
    return np.exp(2j * np.pi * frequency * np.arange(length))


@pytest.mark.parametrize(("centre", "width"), [(0.1, 0.02), (-0.2, 0.5), (0.49, 0.1)])
@pytest.mark.parametrize("passband", [1.0, 0.92])
def test_estimate_signal_band_finds_band_despite_receiver_roll_off(centre, width, passband):
    x = 4 * make_noise(20_000, 1, centre, width) + make_noise(20_000, 2, centre, passband)
    band = estimate_signal_band(1e-20 * x)
    assert wrap_frequency(band.centre - centre) == pytest.approx(0, abs=0.05 * width)
    assert band.width == pytest.approx(width, rel=0.15)
    assert band.snr_db == pytest.approx(12, abs=1.5)


def test_estimate_signal_band_returns_none_for_noise_and_rate_is_kept():
    assert [estimate_signal_band(make_noise(n, n)) for n in (300, 3000, 50_000)] == [None] * 3
    [excerpt] = extract_excerpts(resample_by_bandwidth(x := make_noise(300), None))
    np.testing.assert_allclose(excerpt, x / abs(x).max(), atol=1e-5)


def test_estimate_signal_band_defers_to_hint_for_strong_full_band_signal():
    x = (
        30 * make_noise(20_000, 1, 0, 0.9)
        + 40 * make_noise(20_000, 2, 0.3, 0.05)
        + make_noise(20_000)
    )
    # With None, the caller uses the hint.
    assert estimate_signal_band(x, SignalBand(0.0, 0.9, 30.0)) is None


def test_estimate_signal_band_is_narrow_for_tone_in_coloured_noise():
    gain = 10 ** (-4 * np.cos(4 * np.pi * np.fft.fftfreq(4096)) / 20)
    band = estimate_signal_band(
        np.fft.ifft(np.fft.fft(make_noise(4096)) * gain) + 0.7 * make_tone(0.05, 4096)
    )
    assert band[:2] == pytest.approx((0.05, 0.01), abs=0.01)


def test_estimate_signal_band_selects_hinted_signal_with_sidebands():
    sidebands = 4 * make_noise(50_000, 1, 0.1, 0.01)  # 14 % of the power
    x = make_tone(0.1, 50_000) + sidebands + 3 * make_tone(-0.3, 50_000) + make_noise(50_000)
    assert estimate_signal_band(x, SignalBand(0.1, 1e-4))[:2] == pytest.approx(
        (0.1, 0.01), abs=0.002
    )
    assert estimate_signal_band(x).width > 0.35


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("length", [100_000, 500_000])
def test_extract_excerpts_covers_whole_centred_sweep(is_real, length):
    n = np.arange(length)
    sweep = np.exp(2j * np.pi * (0.15 * n + 0.05 / length * n**2))  # from 0.15 to 0.25
    excerpts = extract_excerpts(
        resample_by_bandwidth(sweep.real if is_real else sweep, SignalBand(0.2, 0.1))
    )
    assert [len(excerpt) for excerpt in excerpts] == [EXCERPT_LENGTH] * 8
    segments = excerpts[3][DETAIL_LENGTH:].reshape(OVERVIEW_SEGMENT_COUNT, OVERVIEW_SEGMENT_LENGTH)
    frequencies = np.angle((segments[:, 1:] * segments[:, :-1].conj()).sum(1)) / (2 * np.pi)
    np.testing.assert_allclose(
        frequencies,
        np.linspace(-TARGET_BANDWIDTH / 2, TARGET_BANDWIDTH / 2, OVERVIEW_SEGMENT_COUNT),
        atol=0.01,
    )


def test_extract_excerpts_skips_pauses():
    x = 0.01 * make_noise(60_000)
    x[40_000:46_000] += make_tone(0.05, 6000)
    assert all(abs(excerpt[:DETAIL_LENGTH]).max() > 0.5 for excerpt in extract_excerpts(x))
