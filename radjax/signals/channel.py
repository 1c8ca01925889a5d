"""Channel effects of the transmitter, the propagation path and the receiver."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from radjax import registry
from radjax.errors import require
from radjax.signals import cycles, draws

STAGES = ("transmitter", "path", "receiver")
# The bounds of every range setting of an effect. As decibels, they do not overflow float32.
_RANGE_BOUNDS = (-100, 200)


@dataclass(frozen=True)
class Effect(ABC):
    """The base class of channel effects: a frozen dataclass whose fields are its settings.

    Within a stage, effects are applied in the order of their registration. Noise is added between
    the path and the receiver. Transmitter effects are skipped for radar pulses that have more than
    one component.

    Attributes:
      stage: "transmitter", "path" or "receiver".
      share: the probability that the effect is applied to an example.
    """

    stage: ClassVar[str] = "path"
    share: float = 1.0

    def __post_init__(self) -> None:
        require(
            self.stage in STAGES,
            f"a channel effect's stage must be {' or '.join(STAGES)}, got {self.stage!r}",
        )
        require(
            0 <= self.share <= 1, f"a channel effect's share must lie in 0..1, got {self.share}"
        )

    @abstractmethod
    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        """Returns the complex `[samples]` of one example after the effect.

        Args:
          key: a JAX random key.
          x: complex `[samples]`, with about unit power up to `length` and zeros after it.
          length: the number of valid samples in `x`.
        """


class BoundedEffect(Effect):
    """An effect that validates each setting as a `(low, high)` range or a non-negative number."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in asdict(self).items():
            if isinstance(value, tuple):
                draws.require_range(f"a channel effect's {name}", value, *_RANGE_BOUNDS)
            else:
                require(value >= 0, f"a channel effect's {name} cannot be negative, got {value}")


@registry.effects.register("second_sideband")
@dataclass(frozen=True)
class SecondSideband(BoundedEffect):
    """Adds a spectral image, mirrored about the initial frequency and attenuated by `loss_db`.

    A transmitter that mixes a real baseband waveform with its carrier produces such an image.
    """

    stage = "transmitter"
    loss_db: draws.Range = (0.0, 6.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        level_key, phase_key = jax.random.split(key)
        n = jnp.arange(len(x))
        weights = jnp.exp(-n[1:] / (2 + length / 100))
        initial_frequency = jnp.angle(jnp.sum(weights * x[1:] * x[:-1].conj())) / (2 * jnp.pi)
        mixer = cycles.cis(2 * cycles.tone(initial_frequency, n) + jax.random.uniform(phase_key))
        image = (
            convert_db_to_amplitude(-draws.draw_uniform_array(level_key, *self.loss_db))
            * mixer
            * x.conj()
        )
        return match_power(x, x + image)


@registry.effects.register("bandpass")
@dataclass(frozen=True)
class Bandpass(BoundedEffect):
    """A Butterworth magnitude response, centred at random near the signal's spectral peak.

    Attributes:
      cutoff: the range of the normalised frequency from the passband's centre to its 3 dB point.
      order: the range of the filter order.
    """

    stage = "transmitter"
    cutoff: draws.Range = (0.05, 0.45)
    order: draws.Range = (1.0, 8.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        cutoff_key, order_key, tuning_key = jax.random.split(key, 3)
        frequency = jnp.fft.fftfreq(len(x))
        cutoff = draws.draw_uniform_array(cutoff_key, *self.cutoff)
        peak_frequency = frequency[jnp.argmax(abs(jnp.fft.fft(x)))]
        offset = (
            frequency - peak_frequency - draws.draw_uniform_array(tuning_key, -0.9, 0.9) * cutoff
        )
        relative_frequency = abs(offset - jnp.round(offset)) / cutoff
        return apply_frequency_response(
            x,
            length,
            compute_butterworth_gain(
                relative_frequency, draws.draw_uniform_array(order_key, *self.order)
            ),
        )


@registry.effects.register("droop")
@dataclass(frozen=True)
class Droop(BoundedEffect):
    """A gain that varies slowly along the pulse.

    Its linear term spans up to `most_db`, and its quadratic term up to half of that.
    """

    most_db: float = 6.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        slope, curvature = draws.draw_uniform_array(key, -self.most_db, self.most_db, (2,))
        relative_time = (jnp.arange(len(x)) / length).clip(max=1) - 0.5
        return match_power(
            x,
            x
            * convert_db_to_amplitude(
                slope * relative_time + 2 * curvature * relative_time * relative_time
            ),
        )


@registry.effects.register("multipath")
@dataclass(frozen=True)
class Multipath(BoundedEffect):
    """Adds delayed and attenuated copies of the signal, each with an independent random phase.

    Attributes:
      echoes: the maximum number of copies.
      loss_db: the range of each copy's attenuation.
      delay: the maximum delay, as a fraction of the signal length.
    """

    echoes: int = 2
    loss_db: draws.Range = (10.0, 20.0)
    delay: float = 0.01

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        keys, shape = jax.random.split(key, 4), (self.echoes, 1)
        is_present = jnp.arange(self.echoes)[:, None] < jax.random.randint(
            keys[0], (), 0, shape[0] + 1
        )
        gain = is_present * convert_db_to_amplitude(
            -draws.draw_uniform_array(keys[1], *self.loss_db, shape)
        )
        delay = draws.draw_uniform_array(keys[2], 0, self.delay * length, shape)
        phase = draws.draw_uniform_array(keys[3], 0, 1, shape) - delay * jnp.fft.fftfreq(len(x))
        return apply_frequency_response(x, length, 1 + (gain * cycles.cis(phase)).sum(0))


@registry.effects.register("tilt")
@dataclass(frozen=True)
class Tilt(BoundedEffect):
    """A gain that is linear in decibels over frequency, and changes by up to `most_db` in all."""

    most_db: float = 3.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        slope = draws.draw_uniform_array(key, -self.most_db, self.most_db)
        return apply_frequency_response(
            x, length, convert_db_to_amplitude(slope * jnp.fft.fftfreq(len(x)))
        )


@registry.effects.register("frequency_offset")
@dataclass(frozen=True)
class FrequencyOffset(BoundedEffect):
    """Applies a random phase and a shift of up to `most` in normalised frequency."""

    most: float = 0.01

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        shift, phase = draws.draw_uniform_array(key, -1, 1, (2,))
        return x * cycles.cis(cycles.tone(self.most * shift, jnp.arange(len(x))) + phase)


@registry.effects.register("extra_noise")
@dataclass(frozen=True)
class ExtraNoise(BoundedEffect):
    """Adds white noise at `snr_db`, relative to the input including the noise that it has."""

    stage = "receiver"
    snr_db: draws.Range = (5.0, 30.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        level_key, noise_key = jax.random.split(key)
        return add_noise(noise_key, x, draws.draw_uniform_array(level_key, *self.snr_db))


@registry.effects.register("receiver_filter")
class ReceiverFilter(Bandpass):
    """The `Bandpass` filter at the receiver stage, where it also filters the noise."""

    stage = "receiver"


@registry.effects.register("channel_filter")
@dataclass(frozen=True)
class Lowpass(BoundedEffect):
    """A channel-selection filter: a Butterworth magnitude response centred on 0 Hz.

    Attributes:
      cutoff: the range of the normalised 3 dB frequency.
      order: the range of the filter order.
    """

    stage = "receiver"
    cutoff: draws.Range = (0.15, 0.45)
    order: draws.Range = (4.0, 24.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        cutoff_key, order_key = jax.random.split(key)
        relative_frequency = abs(jnp.fft.fftfreq(len(x))) / draws.draw_uniform_array(
            cutoff_key, *self.cutoff
        )
        return apply_frequency_response(
            x,
            length,
            compute_butterworth_gain(
                relative_frequency, draws.draw_uniform_array(order_key, *self.order)
            ),
        )


@registry.effects.register("dc_offset")
@dataclass(frozen=True)
class DcOffset(BoundedEffect):
    """Adds local-oscillator leakage: a constant of random phase, `loss_db` below unit power."""

    stage = "receiver"
    loss_db: draws.Range = (18.0, 40.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        level_key, phase_key = jax.random.split(key)
        level = convert_db_to_amplitude(-draws.draw_uniform_array(level_key, *self.loss_db))
        return x + level * cycles.cis(jax.random.uniform(phase_key))


@registry.effects.register("iq_imbalance")
@dataclass(frozen=True)
class IqImbalance(BoundedEffect):
    """Gain and phase errors of Q relative to I, of up to `most_db` and `most_degrees`."""

    stage = "receiver"
    most_db: float = 0.5
    most_degrees: float = 3.0

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        gain, angle = draws.draw_uniform_array(key, -1, 1, (2,))
        skewed = (x * cycles.cis(angle * self.most_degrees / 360)).imag
        return jax.lax.complex(x.real, convert_db_to_amplitude(gain * self.most_db) * skewed)


@registry.effects.register("quantisation")
@dataclass(frozen=True)
class Quantisation(BoundedEffect):
    """An analogue-to-digital converter, which rounds I and Q and clips them at its full scale.

    Attributes:
      bits: the inclusive range of the resolution.
      full_scale: the range of the ratio of the full scale to the signal's peak. Below 1 it clips.
    """

    stage = "receiver"
    bits: tuple[int, int] = (8, 16)
    full_scale: draws.Range = (1.0, 1.0)

    def __call__(self, key: jax.Array, x: jax.Array, length: jax.Array) -> jax.Array:
        bits_key, scale_key = jax.random.split(key)
        iq_components = jnp.stack([x.real, x.imag])
        levels_per_sign = 2.0 ** (
            jax.random.randint(bits_key, (), self.bits[0], self.bits[1] + 1) - 1
        )
        step = (
            draws.draw_log_uniform(scale_key, *self.full_scale)
            * abs(iq_components).max()
            / levels_per_sign
        )
        return jax.lax.complex(
            *(step * jnp.round(iq_components / step).clip(-levels_per_sign, levels_per_sign - 1))
        )


# A read-only mapping of this module's effects, which the shipped configs list. Add a custom effect
# with `registry.effects.register`.
EFFECTS = MappingProxyType({name: registry.effects[name] for name in registry.effects.names()})


@dataclass(frozen=True)
class Channel:
    """The effects of each stage. Noise is added between the path and the receiver."""

    transmitter: tuple[Effect, ...] = ()
    path: tuple[Effect, ...] = ()
    receiver: tuple[Effect, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Mapping[str, Any]]) -> "Channel":
        """Returns a channel with the named effects, omitting those whose `share` is 0.

        Args:
          settings: each effect's keyword arguments by name, such as `{"multipath": {"share":
            0.5}}`.
        """
        effects_by_name = {
            name: registry.effects.build(name, **kwargs) for name, kwargs in settings.items()
        }
        enabled_effects = [
            effects_by_name[name]
            for name in registry.effects.names()
            if name in effects_by_name and effects_by_name[name].share
        ]
        return cls(
            *(
                tuple(effect for effect in enabled_effects if effect.stage == stage)
                for stage in STAGES
            )
        )

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The effects of all stages, in the order in which they are applied."""
        return self.transmitter + self.path + self.receiver


def through(
    effects: tuple[Effect, ...], key: jax.Array, x: jax.Array, length: jax.Array
) -> jax.Array:
    """Returns one example after the `effects`, each applied with the probability in its `share`.

    Args:
      effects: the effects, in the order of application.
      key: a JAX random key.
      x: complex `[samples]`, with about unit power up to `length`.
      length: the number of valid samples. Later samples are returned unchanged.
    """
    is_valid = jnp.arange(len(x)) < length
    for i, effect in enumerate(effects):
        bernoulli_key, effect_key = jax.random.split(jax.random.fold_in(key, i))
        is_applied = jax.random.bernoulli(bernoulli_key, effect.share)
        output = jax.lax.cond(is_applied, effect, lambda _, x, __: x, effect_key, x, length)
        x = jnp.where(is_valid, output, x)
    return x


def add_noise(key: jax.Array, x: jax.Array, snr_db: jax.Array) -> jax.Array:
    """Returns `x` plus white Gaussian noise, scaled to unit total power (the paper's equation 19).

    Args:
      key: a JAX random key.
      x: real or complex samples of unit power, of any shape.
      snr_db: the SNR over the whole sampled band. At -inf the result is noise alone.
    """
    noise_power = 10 ** (-snr_db / 10)
    noise = jax.random.normal(key, x.shape, x.dtype)
    return x * jax.lax.rsqrt(1 + noise_power) + noise * jax.lax.rsqrt(1 + 1 / noise_power)


def convert_db_to_amplitude(db: jax.Array) -> jax.Array:
    """Returns the amplitude ratio `10 ** (db / 20)`, elementwise."""
    return jnp.exp(db * (jnp.log(10) / 20))


def compute_butterworth_gain(relative_frequency: jax.Array, order: jax.Array) -> jax.Array:
    """Returns the magnitude response of a Butterworth filter, elementwise.

    Args:
      relative_frequency: the absolute offset from the passband's centre, divided by the cutoff.
      order: the filter order, which need not be an integer.
    """
    return jax.lax.rsqrt(1 + relative_frequency ** (2 * order))


def apply_frequency_response(x: jax.Array, length: jax.Array, response: jax.Array) -> jax.Array:
    """Returns `x` after circular filtering, zeroed from `length` on and with its original energy.

    Args:
      x: complex `[samples]`.
      length: the number of valid samples.
      response: the `[samples]` frequency response, in FFT order.
    """
    y = jnp.fft.ifft(jnp.fft.fft(x) * response)
    return match_power(x, jnp.where(jnp.arange(len(x)) < length, y, 0))


def match_power(reference: jax.Array, y: jax.Array) -> jax.Array:
    """Returns `y` scaled to the power of `reference`. Both have the shape `[samples]`."""
    return y * (jnp.linalg.norm(reference) / jnp.maximum(jnp.linalg.norm(y), 1e-20))
