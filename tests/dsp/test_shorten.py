import numpy as np
import pytest
import scipy.signal

from radjax.dsp.shorten import shorten_pulse
from radjax.dsp.spectra import resample_spectrum

LENGTH, MAX_LENGTH = 200_000, 8192


def make_sweep(low, high):
    return np.exp(2j * np.pi * np.cumsum(np.linspace(low, high, LENGTH)))


def compute_frequency(pulse):
    return np.angle(pulse[1:] * pulse[:-1].conj()) / (2 * np.pi)


@pytest.mark.parametrize("convert", [np.asarray, np.real])
def test_shorten_pulse_resamples_narrow_sweep_about_centre(convert):
    shortened = shorten_pulse(convert(make_sweep(0.2, 0.22)), MAX_LENGTH)
    expected = np.linspace(-0.01, 0.01, MAX_LENGTH - 1) * LENGTH / MAX_LENGTH
    np.testing.assert_allclose(
        compute_frequency(shortened)[200:-200], expected[200:-200], atol=0.01
    )


def test_shorten_pulse_finds_narrow_band_in_noise():
    noise = np.random.default_rng(0).normal(size=(LENGTH, 2)) @ [1, 1j]
    shortened = shorten_pulse(make_sweep(0.49, 0.51) + noise, MAX_LENGTH)
    assert np.abs(shortened).std() < 0.3 * np.abs(shortened).mean()


@pytest.mark.parametrize("convert", [np.asarray, np.real])
def test_shorten_pulse_keeps_span_and_phase_continuity_of_wide_sweep(convert):
    shortened = shorten_pulse(convert(make_sweep(0.05, 0.45)), MAX_LENGTH)
    assert len(shortened) == MAX_LENGTH
    steps = np.median(compute_frequency(shortened)[:-255].reshape(31, -1), axis=1)
    np.testing.assert_allclose(steps, np.linspace(0.05, 0.45, 32)[:31], atol=0.002)
    errors = abs(compute_frequency(shortened) - np.linspace(0.05, 0.45, MAX_LENGTH - 1))[20:-20]
    assert np.quantile(errors, 0.99) < 0.4 / 31  # The frequency step between segments.
    assert errors.max() < 0.3


def test_shorten_pulse_returns_short_pulse_unchanged():
    pulse = np.arange(100.0)
    assert shorten_pulse(pulse, 100) is pulse


@pytest.mark.parametrize("size", [301, 1000, 2500])
def test_resample_spectrum_matches_scipy_after_frequency_shift(size):
    x = np.random.default_rng(0).normal(size=2002).view(complex)
    spectrum = np.fft.fft(x) * (abs(np.arange(1001) - 500) < 120)
    shifted = np.fft.ifft(np.roll(spectrum, -480))
    expected = scipy.signal.resample(shifted, size)
    np.testing.assert_allclose(resample_spectrum(spectrum, size, 480), expected, atol=1e-12)
