"""Tests of the frame modulations against their constellations, spectra and deviations."""

import jax
import numpy as np
import pytest
from scipy import ndimage, signal

from radjax import registry
from radjax.signals import shaping

SAMPLES_PER_SYMBOL, SYMBOL_COUNT = 8, 256
T = np.arange(SAMPLES_PER_SYMBOL * SYMBOL_COUNT, dtype=np.float32) / SAMPLES_PER_SYMBOL


def render_modulation(name, count=1, **settings):
    modulation = registry.modulations.build(name, **settings)
    keys = jax.random.split(jax.random.key(1), count)
    return np.array(jax.jit(jax.vmap(lambda key: modulation(key, T, SYMBOL_COUNT)))(keys), complex)


def compute_instantaneous_frequency(x):
    """Returns the instantaneous frequency of `x`, in multiples of the symbol rate."""
    return np.angle(x[..., 1:] * x[..., :-1].conj()) * SAMPLES_PER_SYMBOL / (2 * np.pi)


def estimate_power_spectrum(x):
    f, density = signal.welch(
        x, SAMPLES_PER_SYMBOL, nperseg=1024, detrend=False, return_onesided=False
    )
    return f, density.mean(0) / density.mean(0).sum()


def compute_root_raised_cosine_response(f, rolloff):
    return np.cos(np.pi / 2 * np.clip((abs(f) - 0.5) / rolloff + 0.5, 0, 1))


def make_square_constellation(side):
    levels = np.arange(1 - side, side, 2)
    return np.add.outer(levels, 1j * levels).ravel()


@pytest.mark.parametrize("rolloff", [0.25, 0.35, 1.0])
def test_root_raised_cosine_matches_inverse_transform_of_spectrum(rolloff):
    f = np.linspace(-1, 1, 4001)
    t = np.array([0, 1 / (4 * rolloff), -1 / (4 * rolloff), 0.3, 1, 2.7], np.float32)
    expected = np.trapezoid(
        compute_root_raised_cosine_response(f, rolloff) * np.cos(2 * np.pi * np.outer(t, f)), f
    )
    np.testing.assert_allclose(shaping.compute_root_raised_cosine(t, rolloff), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("BPSK", [1, -1]),
        ("QPSK", [1, 1j, -1, -1j]),
        ("8PSK", np.exp(0.25j * np.pi * np.arange(8))),
        ("PAM4", np.array([-3, -1, 1, 3]) / 5**0.5),
        ("QAM16", make_square_constellation(4) / 10**0.5),
        ("QAM64", make_square_constellation(8) / 42**0.5),
    ],
)
def test_linear_modulation_matches_constellation_and_bandwidth(name, points):
    x = render_modulation(name, 8)
    matched = np.fft.ifft(
        np.fft.fft(x)
        * compute_root_raised_cosine_response(np.fft.fftfreq(len(T), 1 / SAMPLES_PER_SYMBOL), 0.35)
    )
    distance = abs(matched[:, ::SAMPLES_PER_SYMBOL][:, 12:-12].reshape(-1, 1) - np.array(points))
    assert distance.min(1).max() < 0.01
    assert len(set(distance.argmin(1))) == len(points)
    assert np.mean(abs(x) ** 2) == pytest.approx(1, abs=0.04)
    f, power_fraction = estimate_power_spectrum(x)
    assert power_fraction[abs(f) > 0.69].sum() < 1e-4
    assert power_fraction[abs(f) > 0.5].sum() == pytest.approx(0.35 * (0.5 - 1 / np.pi), abs=0.01)


def test_rectangular_pulses_are_constant_within_symbol():
    [x] = render_modulation("QPSK", rectangular_share=1.0)
    symbol_samples = x[SAMPLES_PER_SYMBOL // 2 : -SAMPLES_PER_SYMBOL // 2].reshape(
        -1, SAMPLES_PER_SYMBOL
    )
    np.testing.assert_allclose(
        symbol_samples, np.broadcast_to(symbol_samples[:, :1], symbol_samples.shape), atol=1e-6
    )
    np.testing.assert_allclose(symbol_samples**4, 1, atol=1e-5)


def test_fsk_matches_deviation_and_gaussian_filter():
    [unfiltered], [filtered] = render_modulation("CPFSK"), render_modulation("GFSK")
    np.testing.assert_allclose(abs(np.stack([unfiltered, filtered])), 1, atol=1e-5)
    np.testing.assert_allclose(abs(compute_instantaneous_frequency(unfiltered)), 0.25, atol=1e-3)
    # Both signals have the same key, and so the same bits. The phase of RadioML's GFSK changes by
    # up to 0.1 radians per sample.
    sigma = SAMPLES_PER_SYMBOL * np.sqrt(np.log(2)) / (2 * np.pi * 0.35)
    expected = 0.1 * ndimage.gaussian_filter1d(
        np.sign(compute_instantaneous_frequency(unfiltered)), sigma
    )
    actual = compute_instantaneous_frequency(filtered) * 2 * np.pi / SAMPLES_PER_SYMBOL
    np.testing.assert_allclose(actual[32:-32], expected[32:-32], atol=2e-3)


def test_wbfm_deviates_by_up_to_75_khz_and_is_never_silent():
    fm = render_modulation("WBFM", 16)
    np.testing.assert_allclose(abs(fm), 1, atol=1e-5)
    deviation_khz = 25 * compute_instantaneous_frequency(fm)
    assert 65 < abs(deviation_khz).max() <= 75.01
    assert deviation_khz.std(1).min() > 15


def test_am_sidebands_lie_within_audio_bandwidth():
    double_sideband = render_modulation("AM-DSB", 16)
    single_sideband = render_modulation("AM-SSB", 16)
    assert np.mean(abs(np.stack([double_sideband, single_sideband])) ** 2, (1, 2)) == pytest.approx(
        1, abs=0.05
    )
    assert double_sideband.real.min() >= 0 and not double_sideband.imag.any()
    assert double_sideband.real.std(1).min() > 0.1
    f, power_fraction = estimate_power_spectrum(double_sideband)
    assert power_fraction[abs(f) > 0.22].sum() < 1e-4
    f, power_fraction = estimate_power_spectrum(single_sideband)
    assert power_fraction[(f >= 0) & (f < 0.22)].sum() > 0.999
