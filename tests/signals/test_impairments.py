"""Tests of the transmitter, path and receiver impairments, on a carrier or on white noise."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax import registry

N = 2048
CARRIER = np.ones(N, np.complex64)
NOISE = (np.random.default_rng(0).normal(size=2 * N).view(complex) / 2**0.5).astype(np.complex64)


def apply_effect(name, x, count=64, **settings):
    """Returns `[count, N]` outputs of the effect `name` for `x`, each from a different key."""
    effect = registry.effects.build(name, **settings)
    keys = jax.random.split(jax.random.key(0), count)
    return np.array(jax.jit(jax.vmap(lambda key: effect(key, jnp.asarray(x), N)))(keys))


def convert_to_db(amplitude):
    return 20 * np.log10(abs(amplitude))


def test_drift_autocorrelation_matches_lorentzian_linewidth():
    y = apply_effect("drift", CARRIER, most=0, linewidth=(1e-3, 1e-3))
    autocorrelation = np.mean(y[:, 200:] * y[:, :-200].conj()).real
    assert autocorrelation == pytest.approx(np.exp(-np.pi * 1e-3 * 200), abs=0.04)


def test_compression_reduces_peaks_and_preserves_phase():
    [y] = apply_effect("compression", NOISE, 1, headroom_db=(3.0, 3.0))
    np.testing.assert_allclose(np.angle(y / NOISE), 0, atol=1e-5)
    assert convert_to_db(abs(y).max()) < 6 < convert_to_db(abs(NOISE).max()) - 2


def test_delay_spread_matches_configured_delay_and_power():
    impulse = np.eye(1, N, 100, np.complex64)[0]
    power = (
        abs(apply_effect("delay_spread", impulse, loss_db=(10.0, 10.0), delay=(20.0, 20.0))) ** 2
    )
    assert power[:, 101:122].sum(1).mean() == pytest.approx(0.09, abs=0.03)
    assert power[:, :95].sum(1).mean() < 0.002


def test_mistuning_removes_one_side_unless_power_loss_is_excessive():
    power = abs(np.fft.fft(apply_effect("mistuning", NOISE, 8, edge=(0.15, 0.15)))) ** 2
    assert np.mean(power < 1e-3, 1) == pytest.approx([0.35] * 8, abs=0.01)
    tones = np.cos(2 * np.pi * 0.25 * np.arange(N)).astype(np.complex64)
    np.testing.assert_array_equal(apply_effect("mistuning", tones, 8), [tones] * 8)


def test_fading_depth_matches_two_path_amplitudes():
    y = abs(apply_effect("fading", CARRIER, loss_db=(20.0, 20.0)))
    assert (y.max(1) / y.min(1)).max() == pytest.approx(1.2 / 0.8, abs=0.02)


def test_neighbour_and_impulses_match_configured_levels():
    added = apply_effect("neighbour", CARRIER, loss_db=(20.0, 20.0)) - 1
    assert set(np.round(abs(added), 3).ravel().tolist()) == {0, np.float32(0.1).item()}
    added = apply_effect("impulses", CARRIER, 4, gain_db=(20.0, 20.0)) - 1
    np.testing.assert_allclose(abs(added[added != 0]), [10] * 12, rtol=1e-4)


def test_gain_step_changes_gain_once():
    steps = np.diff(convert_to_db(apply_effect("gain_step", CARRIER, most_db=10)))
    assert np.count_nonzero(steps, 1).max() == 1
    assert 9 < abs(steps).max() <= 10


def test_passband_is_flat_between_edges_and_attenuates_stopband():
    y = apply_effect("passband", NOISE, 8, edges=(0.2, 0.2), depth_db=(40.0, 40.0), ripple_db=0)
    gain, frequency = convert_to_db(np.fft.fft(y) / np.fft.fft(NOISE)), abs(np.fft.fftfreq(N))
    gain -= gain[:, :1]
    np.testing.assert_allclose(gain[:, frequency < 0.2], 0, atol=0.01)
    np.testing.assert_allclose(gain[:, frequency > 0.36], -40, atol=0.1)
