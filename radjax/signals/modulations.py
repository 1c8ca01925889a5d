"""The modulations of radio frames: the eight digital and three analogue ones of RadioML.

A modulation maps a key and ascending times to complex baseband samples with a mean power of 1. Time
is in symbols and frequency in multiples of the symbol rate, so RadioML's sample rate of 200 kHz is
8, and its audio bandwidth of 5 kHz is 0.2.
"""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from radjax.errors import require
from radjax.registry import modulations
from radjax.signals import cycles, draws, shaping
from radjax.signals.constellations import make_psk_points, make_rectangular_points

# The number of tones in the audio, which is enough that it does not repeat within a frame.
_AUDIO_TONE_COUNT = 8


class Modulation(Protocol):
    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        """Returns `[samples]` complex baseband values with a mean power of 1.

        Args:
          key: a JAX random key.
          t: `[samples]` ascending times in symbols, within 0..`symbols`.
          symbols: the number of symbols, a compile-time constant.
        """


@dataclass(frozen=True)
class LinearModulation:
    """A linear modulation with equiprobable symbols and root-raised-cosine or rectangular pulses.

    Attributes:
      points: the constellation, at any scale.
      rolloff: the range of the root-raised-cosine roll-off factor.
      rectangular_share: the probability that a frame has rectangular pulses.
    """

    points: tuple[complex, ...]
    rolloff: draws.Range = (0.35, 0.35)
    rectangular_share: float = 0.0

    def __post_init__(self) -> None:
        draws.require_range("a modulation's rolloff", self.rolloff, 0.05, 1)
        require(
            0 <= self.rectangular_share <= 1,
            f"a modulation's rectangular_share must lie in 0..1, got {self.rectangular_share}",
        )

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        data_key, rolloff_key, shape_key = jax.random.split(key, 3)
        lag = shaping.compute_symbol_lags(t, symbols)
        pulses = shaping.compute_root_raised_cosine(
            lag, draws.draw_uniform_array(rolloff_key, *self.rolloff)
        )
        is_rectangular = jax.random.bernoulli(shape_key, self.rectangular_share)
        pulses = jnp.where(is_rectangular, shaping.compute_rectangular_pulse(lag), pulses)
        points = np.array(self.points) / np.sqrt(np.mean(np.abs(self.points) ** 2))
        point_indices = (jax.random.uniform(data_key, lag.shape[:1]) * len(points)).astype(int)
        return jax.lax.complex(
            *(jnp.asarray([points.real, points.imag])[:, point_indices] @ pulses)
        )


@dataclass(frozen=True)
class FskModulation:
    """Binary continuous-phase FSK.

    Attributes:
      index: the range of the modulation index: each symbol changes the phase by `index / 2` cycles.
      bt: the range of the Gaussian filter's bandwidth-time product, or None for no filter.
    """

    index: draws.Range
    bt: draws.Range | None = None

    def __post_init__(self) -> None:
        draws.require_range("an FSK index", self.index, 0.01, 4)
        draws.require_range("GFSK's bt", self.bt or (1, 1), 0.1, 10)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        data_key, index_key, bt_key = jax.random.split(key, 3)
        lag = shaping.compute_symbol_lags(t, symbols)
        if self.bt is None:
            phase_pulses = shaping.compute_phase_ramp(lag)
        else:
            phase_pulses = shaping.compute_gaussian_phase_ramp(
                lag, draws.draw_log_uniform(bt_key, *self.bt)
            )
        bits = jax.random.rademacher(data_key, lag.shape[:1], jnp.float32)
        return cycles.cis(
            draws.draw_log_uniform(index_key, *self.index) / 2 * (bits @ phase_pulses)
        )


@dataclass(frozen=True)
class AnalogueModulation:
    """The base class of analogue modulations, whose audio is a sum of random tones.

    Attributes:
      top: the range of the upper audio frequency, in multiples of the symbol rate. The lower audio
        frequency is 6 % of it, as 300 Hz is of 5 kHz.
    """

    top: draws.Range = (0.2, 0.2)

    def __post_init__(self) -> None:
        draws.require_range("an analogue modulation's top", self.top, 1e-3, 4)

    def draw_audio(self, key: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Returns the frequencies, the amplitudes and the phasors of random audio tones.

        The frequencies and the amplitudes have the shape `[tones]`, and the amplitudes sum to 1.
        The unit phasors at the times `t` have the shape `[tones, len(t)]`.
        """
        top_key, tones_key = jax.random.split(key)
        position, weight, phase = jax.random.uniform(tones_key, (3, _AUDIO_TONE_COUNT))
        frequency = draws.draw_log_uniform(top_key, *self.top) * (0.06 + 0.94 * position)
        amplitude = weight**2 / jnp.sum(weight**2)
        return frequency, amplitude, cycles.cis(frequency[:, None] * t + phase[:, None])


@modulations.register("AM-DSB", family="AM")
@dataclass(frozen=True)
class DoubleSidebandModulation(AnalogueModulation):
    """Double-sideband AM with a carrier. `depth` is the range of the peak modulation depth."""

    depth: draws.Range = (0.5, 1.0)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        audio_key, depth_key = jax.random.split(key)
        _, amplitude, phasors = self.draw_audio(audio_key, t)
        amplitude *= draws.draw_uniform_array(depth_key, *self.depth)
        return (1 + amplitude @ phasors.real + 0j) * jax.lax.rsqrt(1 + amplitude @ amplitude / 2)


@modulations.register("AM-SSB", family="AM")
@dataclass(frozen=True)
class SingleSidebandModulation(AnalogueModulation):
    """Upper-sideband AM with a suppressed carrier.

    0 Hz is the spectral centroid with the probability `centred_share`, and otherwise the carrier.
    """

    centred_share: float = 0.0

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        audio_key, tuning_key = jax.random.split(key)
        frequency, amplitude, phasors = self.draw_audio(audio_key, t)
        amplitude /= jnp.linalg.norm(amplitude)
        tuning = jax.random.bernoulli(tuning_key, self.centred_share) * (amplitude**2 @ frequency)
        return (amplitude[:, None] * phasors).sum(0) * cycles.cis(-tuning * t)


@modulations.register("WBFM", family="FM")
@dataclass(frozen=True)
class WidebandFmModulation(AnalogueModulation):
    """Wideband FM. `deviation` is the range of the peak deviation in symbol rates: 3 is 75 kHz."""

    deviation: draws.Range = (3.0, 3.0)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        audio_key, deviation_key = jax.random.split(key)
        frequency, amplitude, phasors = self.draw_audio(audio_key, t)
        integral = amplitude / (2 * jnp.pi * frequency) @ phasors.imag
        return cycles.cis(draws.draw_log_uniform(deviation_key, *self.deviation) * integral)


modulations.register("BPSK", family="PSK")(partial(LinearModulation, make_psk_points(2)))
modulations.register("QPSK", family="PSK")(partial(LinearModulation, make_psk_points(4)))
modulations.register("8PSK", family="PSK")(partial(LinearModulation, make_psk_points(8)))
modulations.register("PAM4", family="ASK")(partial(LinearModulation, make_rectangular_points(4, 1)))
modulations.register("QAM16", family="QAM")(
    partial(LinearModulation, make_rectangular_points(4, 4))
)
modulations.register("QAM64", family="QAM")(
    partial(LinearModulation, make_rectangular_points(8, 8))
)
modulations.register("CPFSK", family="FSK")(partial(FskModulation, index=(0.5, 0.5)))
# The index corresponds to RadioML's 0.1 radians per sample at 8 samples per symbol.
modulations.register("GFSK", family="FSK")(
    partial(FskModulation, index=(0.8 / np.pi,) * 2, bt=(0.35, 0.35))
)
