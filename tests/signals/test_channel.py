from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax import InputError, config, registry
from radjax.signals import channel

N = 4096
n = np.arange(N)
IMPULSE = np.complex64(n == 0)
TONE = np.complex64(np.exp(2j * np.pi * n / 8))


def apply_effect(effect, x, length=N):
    """Returns `[64, N]` outputs of `effect` for the input `x`, each from a different key."""
    keys = jax.random.split(jax.random.key(0), 64)
    apply_batch = jax.vmap(lambda key: channel.through((effect,), key, jnp.asarray(x), length))
    return np.complex128(jax.jit(apply_batch)(keys))


def convert_to_db(amplitude):
    return 20 * np.log10(abs(amplitude))


def test_multipath_bounds_echo_gain_and_delay():
    y = apply_effect(channel.Multipath(echoes=1), IMPULSE)
    ripple = np.ptp(convert_to_db(np.fft.fft(y)), axis=1)
    assert ripple.min() < 0.01  # Some examples have no echo.
    assert 3 < ripple.max() < convert_to_db((1 + 0.1**0.5) / (1 - 0.1**0.5)) + 0.05
    assert np.sum(abs(y[:, 60:-20]) ** 2, axis=1).max() < 1e-3


def test_tilt_gain_range_reaches_configured_maximum():
    slopes = np.ptp(
        convert_to_db(np.fft.fft(apply_effect(channel.Tilt(most_db=3), IMPULSE))), axis=1
    )
    assert 2.7 < slopes.max() <= 3.01


def test_bandpass_bandwidth_is_twice_cutoff():
    gain = abs(np.fft.fft(apply_effect(channel.Bandpass(cutoff=(0.1, 0.1), order=(4, 4)), IMPULSE)))
    assert np.mean(gain > gain.max(1, keepdims=True) / 2**0.5, 1) == pytest.approx(0.2, abs=0.002)


def test_frequency_offset_shifts_tone_by_bounded_constant():
    y = apply_effect(channel.FrequencyOffset(most=0.02), TONE)
    shifts = np.angle(y[:, 1:] / y[:, :-1]) / (2 * np.pi) - 1 / 8
    assert np.ptp(shifts, axis=1).max() < 1e-5
    assert 0.018 < abs(shifts).max() <= 0.02


def test_second_sideband_mirrors_about_initial_frequency():
    hop = np.complex64(np.exp(2j * np.pi * n * np.where(n < N // 2, 4, 5) / 16))
    bins = np.fft.fft(apply_effect(channel.SecondSideband(loss_db=(6, 6)), hop))
    assert convert_to_db(bins[:, 3 * N // 16] / bins[:, 5 * N // 16]) == pytest.approx(-6, abs=0.05)


def test_iq_imbalance_produces_expected_image_level():
    bins = np.fft.fft(apply_effect(channel.IqImbalance(most_db=0.5, most_degrees=3), TONE))
    gain = 10 ** (0.5 / 20) * np.exp(1j * np.radians(3))
    max_image_db = convert_to_db((1 - gain) / (1 + gain))
    assert (
        max_image_db - 2 < convert_to_db(bins[:, -N // 8] / bins[:, N // 8]).max() <= max_image_db
    )


def test_quantisation_snr_is_six_db_per_bit():
    x = np.complex64(np.exp(2j * np.pi * n * 0.123457))
    error = apply_effect(channel.Quantisation(bits=(8, 8), full_scale=(1.02, 1.02)), x) - x
    assert -convert_to_db(error.std()) == pytest.approx(
        6.02 * 8 + 1.76 - convert_to_db(1.02), abs=0.3
    )


def test_dc_offset_and_droop_match_configured_levels():
    assert convert_to_db(
        apply_effect(channel.DcOffset(loss_db=(20, 20)), TONE).mean(1)
    ) == pytest.approx(-20, 1e-3)
    envelope = convert_to_db(apply_effect(channel.Droop(most_db=6), TONE))
    assert 5.5 < abs(envelope[:, -1] - envelope[:, 0]).max() <= 6


@pytest.mark.parametrize("effect", [e for e in channel.EFFECTS.values() if e.stage != "receiver"])
def test_transmitter_and_path_effects_preserve_power_and_padding(effect):
    y = apply_effect(effect(), TONE * (n < 3000), 3000)
    assert np.mean(abs(y[:, :3000]) ** 2, axis=1) == pytest.approx(1, abs=1e-4)
    assert not y[:, 3000:].any()


def test_through_applies_effect_with_configured_probability():
    is_applied = (apply_effect(channel.DcOffset(share=0.25), TONE) != TONE).any(1)
    assert 0.1 < is_applied.mean() < 0.4


def test_channel_of_rejects_unknown_effect_by_name():
    with pytest.raises(InputError, match="unknown channel effect 'rain'"):
        channel.Channel.of({"rain": {}})


def test_registered_effect_applies_at_its_stage_and_accepts_overrides(isolated_registries):
    @registry.effects.register("gain")
    @dataclass(frozen=True)
    class Gain(channel.Effect):
        stage = "receiver"
        db: float = 0.0

        def __call__(self, key, x, length):
            return x * 10 ** (self.db / 20)

    # Registering an effect must not change the configs of existing runs.
    assert "gain" not in config.load("cnn_transformer").data.channel
    overrides = {"data.channel.gain.db": "-6", "data.channel.quantisation.share": 1}
    configured_channel = channel.Channel.of(
        config.load("cnn_transformer", overrides).data.channel.to_dict()
    )
    assert configured_channel == channel.Channel(receiver=(channel.Quantisation(), Gain(db=-6)))
    assert convert_to_db(apply_effect(configured_channel.receiver[1], TONE)) == pytest.approx(
        -6, abs=1e-4
    )
    with pytest.raises(TypeError):
        channel.EFFECTS["gain"] = Gain
