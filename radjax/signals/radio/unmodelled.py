"""Out-of-set transmissions, which train a model to predict `unknown`, and receiver noise."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import cycles, draws
from radjax.signals.channel import compute_butterworth_gain
from radjax.signals.radio.transmission import (
    Transmission,
    convert_to_symbol_time,
    interpolate_cyclic_table,
)

# The oversampling factor of a noise table. It is low because interpolation errors do not matter.
_OVERSAMPLING = 4


@transmissions.register("RANDOM_KEYING", family="unknown")
@dataclass(frozen=True)
class RandomKeying(Transmission):
    """Independent random modulation of amplitude, frequency and phase, at random rates."""

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        amplitude, frequency, phase = jax.random.uniform(sampler.draw_key(), (3, symbols))
        hop_time = convert_to_symbol_time(t, sampler.draw_log_uniform(0.01, 0.2))
        phase_symbol_time = sampler.draw_log_uniform(0.03, 0.4) * t
        envelope = 1 - sampler.draw_uniform(0.5, 1) * interpolate_cyclic_table(
            amplitude, sampler.draw_log_uniform(0.02, 0.5) * t
        )
        hop_phase = (
            (frequency - 0.5)[hop_time.astype(int) % symbols]
            * (hop_time % 1)
            * jnp.ptp(t)
            / jnp.ptp(hop_time)
        )
        phase_jumps = phase[phase_symbol_time.astype(int) % symbols]
        return envelope * cycles.cis(
            sampler.draw_uniform(0.2, 1) * hop_phase + sampler.draw_uniform(0, 1) * phase_jumps
        )


def _draw_shaped_noise(
    key: jax.Array, compute_gain: Callable, t: jax.Array, symbols: int
) -> jax.Array:
    """Returns Gaussian noise at the times `t`, with the amplitude spectrum `compute_gain(abs(f))`.

    The frequency f is in multiples of the bandwidth.
    """
    frequency = jnp.fft.fftfreq(2 * _OVERSAMPLING * symbols, 1 / _OVERSAMPLING)
    # The bins have fixed magnitudes, but each sample sums enough of them to be Gaussian.
    phasors = cycles.cis(jax.random.uniform(key, frequency.shape))
    return interpolate_cyclic_table(
        jnp.fft.ifft(phasors * compute_gain(abs(frequency))), _OVERSAMPLING * t
    )


@transmissions.register("NOISE_BURST", family="unknown")
@dataclass(frozen=True)
class NoiseBurstTransmission(Transmission):
    """Noise with a Gaussian-shaped spectrum, and a constant or log-normal envelope."""

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        log_envelope = interpolate_cyclic_table(
            jax.random.normal(sampler.draw_key(), (symbols,)), sampler.draw_log_uniform(0.02, 1) * t
        )
        noise = _draw_shaped_noise(sampler.draw_key(), lambda f: jnp.exp(-4 * f**2), t, symbols)
        return noise * jnp.exp(
            sampler.draw_bernoulli(0.5) * sampler.draw_uniform(0.5, 2) * log_envelope
        )


@transmissions.register("TONE_COMB", family="unknown")
@dataclass(frozen=True)
class ToneComb(Transmission):
    """Evenly spaced tones of random phase, as from a signal generator or a switching power supply.

    `tones` is the range of the number of tones.
    """

    tones: draws.Range = (5.0, 80.0)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler, bin_count = draws.Sampler(key), 2 * symbols
        spacing = jnp.ceil(bin_count / sampler.draw_log_uniform(*self.tones))

        def compute_gain(f: jax.Array) -> jax.Array:
            return (f < 0.5) * (jnp.round(f * bin_count) % spacing == 0)

        return _draw_shaped_noise(sampler.draw_key(), compute_gain, t, symbols)


@transmissions.register("RECEIVER_NOISE", family="noise")
@dataclass(frozen=True)
class ReceiverNoise(Transmission):
    """Gaussian noise after a receiver's Butterworth filter, whose order is in the range `order`."""

    order: draws.Range = (3.0, 20.0)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        order = sampler.draw_log_uniform(*self.order)
        return _draw_shaped_noise(
            sampler.draw_key(), lambda f: compute_butterworth_gain(2 * f, order), t, symbols
        )
