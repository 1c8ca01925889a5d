"""Channel effects of low-cost transmitters, congested bands and non-ideal receivers.

See `channel.Effect` for the interface.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import effects
from radjax.signals import cycles, draws
from radjax.signals.channel import (
    BoundedEffect,
    apply_frequency_response,
    convert_db_to_amplitude,
    match_power,
)

_SCATTERED_PATH_COUNT = 4
# The minimum fraction of the power that `Mistuning` must retain. Without this limit, FSK that loses
# a tone would become on-off keying.
_MIN_RETAINED_POWER = 0.6


@effects.register("drift")
@dataclass(frozen=True)
class Drift(BoundedEffect):
    """Oscillator errors: an exponentially settling frequency error, linear drift and phase noise.

    Attributes:
      most: the bound, in normalised frequency, of the initial error and of the total drift.
      linewidth: the range of the Lorentzian linewidth, in normalised frequency.
    """

    stage = "transmitter"
    most: float = 0.02
    linewidth: draws.Range = (1e-7, 1e-4)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler, n = draws.Sampler(key), jnp.arange(len(x))
        initial_error, drift = (self.most * sampler.draw_uniform(-1, 1) ** 3 for _ in range(2))
        time_constant = length * sampler.draw_log_uniform(0.01, 0.3)
        phase = (
            initial_error * time_constant * jnp.exp(-n / time_constant)
            + drift * n * (n / length - 1) / 4
        )
        # A Lorentzian line of width w results from a random walk of the phase whose steps have a
        # variance of w / (2 pi) cycles^2.
        step_size = jnp.sqrt(sampler.draw_log_uniform(*self.linewidth) / (2 * jnp.pi))
        phase_noise = (
            jnp.cumsum(jax.random.rademacher(sampler.draw_key(), n.shape, jnp.float32)) * step_size
        )
        return x * cycles.cis(phase + phase_noise)


@effects.register("compression")
@dataclass(frozen=True)
class Compression(BoundedEffect):
    """A Rapp-model amplifier whose saturation level is `headroom_db` above the mean power."""

    stage = "transmitter"
    headroom_db: draws.Range = (3.0, 12.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        relative_power = (x.real**2 + x.imag**2) / convert_db_to_amplitude(
            draws.draw_uniform_array(key, *self.headroom_db)
        ) ** 2
        return match_power(x, x * jax.lax.rsqrt(jnp.sqrt(1 + relative_power**2)))


@effects.register("delay_spread")
@dataclass(frozen=True)
class DelaySpread(BoundedEffect):
    """Adds scattered paths with Rayleigh-distributed amplitudes to the direct path.

    Attributes:
      loss_db: the range of the attenuation of their total mean power, relative to the direct path.
      delay: the range of the maximum delay, in samples.
    """

    stage = "path"
    loss_db: draws.Range = (-12.0, 25.0)
    delay: draws.Range = (1.5, 30.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler = draws.Sampler(key)
        gain = (
            jax.random.normal(sampler.draw_key(), (_SCATTERED_PATH_COUNT, 1), jnp.complex64)
            / _SCATTERED_PATH_COUNT**0.5
        )
        delay = sampler.draw_log_uniform(*self.delay) * jax.random.uniform(
            sampler.draw_key(), gain.shape
        )
        scattered = (gain * cycles.cis(-delay * jnp.fft.fftfreq(len(x)))).sum(0)
        return apply_frequency_response(
            x, length, 1 + convert_db_to_amplitude(-sampler.draw_uniform(*self.loss_db)) * scattered
        )


@effects.register("mistuning")
@dataclass(frozen=True)
class Mistuning(BoundedEffect):
    """Removes the spectrum beyond a cutoff on one side, and shifts the remainder towards 0 Hz.

    `edge` is the range of the normalised cutoff frequency. The signal is unchanged if the filter
    would retain no more than `_MIN_RETAINED_POWER` of its power.
    """

    stage = "path"
    edge: draws.Range = (0.01, 0.16)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler, frequency = draws.Sampler(key), jnp.fft.fftfreq(len(x))
        side, edge = sampler.draw_sign(), sampler.draw_uniform(*self.edge)
        spectrum = jnp.fft.fft(x)
        filtered_spectrum = spectrum * (
            (edge - side * frequency) / sampler.draw_log_uniform(0.003, 0.04)
        ).clip(0, 1)
        shift_phase = cycles.tone(side * (self.edge[1] - edge) / 2, jnp.arange(len(x)))
        retains_enough_power = (
            jnp.vdot(filtered_spectrum, filtered_spectrum).real
            > _MIN_RETAINED_POWER * jnp.vdot(spectrum, spectrum).real
        )
        return jnp.where(
            retains_enough_power,
            match_power(x, jnp.fft.ifft(filtered_spectrum) * cycles.cis(shift_phase)),
            x,
        )


@effects.register("fading")
@dataclass(frozen=True)
class Fading(BoundedEffect):
    """Flat fading from two additional Doppler-shifted paths.

    Attributes:
      loss_db: the range of the attenuation of each path.
      turns: the maximum phase rotation of a path over the signal's length, in cycles.
    """

    stage = "path"
    loss_db: draws.Range = (7.0, 25.0)
    turns: float = 4.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler, relative_time = draws.Sampler(key), jnp.arange(len(x)) / length
        level = convert_db_to_amplitude(-sampler.draw_uniform(*self.loss_db))
        paths = (
            cycles.cis(
                self.turns * sampler.draw_uniform(-1, 1) * relative_time + sampler.draw_uniform()
            )
            for _ in range(2)
        )
        return match_power(x, x * (1 + level * sum(paths)))


@effects.register("neighbour")
@dataclass(frozen=True)
class Neighbour(BoundedEffect):
    """Adds an interferer at a random frequency, `loss_db` below unit power.

    The interferer is a tone or an FM signal, and may be active for only part of the time.
    """

    stage = "receiver"
    loss_db: draws.Range = (7.0, 30.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler, n = draws.Sampler(key), jnp.arange(len(x))
        rate = sampler.draw_log_uniform(1e-3, 0.03)
        deviation = sampler.draw_bernoulli(0.4) * sampler.draw_uniform(0, 0.04)
        phase = cycles.tone(sampler.draw_uniform(-0.5, 0.5) * sampler.draw_uniform(0.2, 1), n)
        phase += deviation / (2 * jnp.pi * rate) * cycles.sin(rate * n)
        is_on = sampler.draw_bernoulli(0.7) | (
            abs(n / length - sampler.draw_uniform()) < sampler.draw_uniform(0, 0.3)
        )
        return x + is_on * convert_db_to_amplitude(
            -sampler.draw_uniform(*self.loss_db)
        ) * cycles.cis(phase)


@effects.register("impulses")
@dataclass(frozen=True)
class Impulses(BoundedEffect):
    """Adds three one-sample impulses, as from lightning, each `gain_db` above unit power."""

    stage = "receiver"
    gain_db: draws.Range = (0.0, 22.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        position, gain, phase = jax.random.uniform(key, (3, 3))
        low, high = self.gain_db
        impulses = convert_db_to_amplitude(low + gain * (high - low)) * cycles.cis(phase)
        return x.at[(position * length).astype(int)].add(impulses)


@effects.register("gain_step")
@dataclass(frozen=True)
class GainStep(BoundedEffect):
    """One step of the automatic gain control at a random time, of up to `most_db` up or down."""

    stage = "receiver"
    most_db: float = 22.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler = draws.Sampler(key)
        is_after = jnp.arange(len(x)) > sampler.draw_uniform() * length
        gain = jnp.where(
            is_after, convert_db_to_amplitude(self.most_db * sampler.draw_uniform(-1, 1)), 1
        )
        return match_power(x, x * gain)


@effects.register("passband")
@dataclass(frozen=True)
class Passband(BoundedEffect):
    """A receiver filter around 0 Hz, with asymmetric edges, ripple and a finite stopband.

    Attributes:
      edges: the range of each passband edge's distance from 0 Hz, in normalised frequency.
      depth_db: the range of the stopband attenuation.
      ripple_db: the maximum amplitude of the ripple.
    """

    stage = "receiver"
    edges: draws.Range = (0.17, 0.55)
    depth_db: draws.Range = (10.0, 70.0)
    ripple_db: float = 5.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        sampler, frequency = draws.Sampler(key), jnp.fft.fftfreq(len(x))
        upper_edge, lower_edge = (
            sampler.draw_uniform(*self.edges),
            -sampler.draw_uniform(*self.edges),
        )
        transition_position = jnp.maximum(
            frequency - upper_edge, lower_edge - frequency
        ) / sampler.draw_log_uniform(0.002, 0.15)
        ripple = cycles.sin(sampler.draw_uniform(0.5, 4) * frequency + sampler.draw_uniform())
        loss_db = sampler.draw_uniform(*self.depth_db) * transition_position.clip(0, 1) ** 2
        return apply_frequency_response(
            x,
            length,
            convert_db_to_amplitude(
                self.ripple_db * sampler.draw_uniform() ** 2 * ripple - loss_db
            ),
        )
