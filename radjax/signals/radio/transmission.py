"""The interface of radio transmissions, and the functions that their generators have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.errors import require
from radjax.signals.draws import Range, Sampler, require_range

# The number of table entries per symbol, at which the linear interpolation error is below -45 dB.
OVERSAMPLING = 16
# The half-length of a shaping pulse, which preserves the steep band edges of a small roll-off.
_PULSE_RADIUS_SYMBOLS = 10
# The bounds of every range setting. They are positive because most draws are log-uniform.
_RANGE_BOUNDS = (1e-3, 1e5)
# The minimum number of symbols in a signal. Fewer do not distinguish the modulations.
MIN_SYMBOLS = 16


@dataclass(frozen=True)
class Transmission(ABC):
    """A pure function that draws a baseband signal and returns its samples at arbitrary times.

    Its fields are its settings: ranges to draw from, and probabilities, whose names end in
    `_share` or `_probability`.
    """

    # Whether the message is audio. A short segment of audio may be silent, and would then be
    # indistinguishable from an unmodulated carrier.
    carries_audio: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = f"a transmission's {field.name}", getattr(self, field.name)
            if field.type == Range:
                require_range(name, value, *_RANGE_BOUNDS)
            elif field.name.endswith(("_share", "_probability")):
                require(0 <= value <= 1, f"{name} must lie in 0..1, got {value}")

    @abstractmethod
    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        """Returns `[samples]` complex values of arbitrary power.

        Args:
          key: a JAX random key.
          t: `[samples]` times from the start of the transmission, in reciprocals of its bandwidth.
            The bandwidth is therefore about 1, and `t = bandwidth * n` samples the signal.
          symbols: the period of the data in symbols, a power of two and a compile-time constant.
            The cost is proportional to `symbols + len(t)`.
        """


def convert_to_symbol_time(t: jax.Array, symbol_rate: ArrayLike) -> jax.Array:
    """Returns the times `t`, which are in reciprocal bandwidths, converted to symbols.

    `symbol_rate` is relative to the bandwidth. It is raised if `t` would otherwise span fewer than
    `MIN_SYMBOLS` symbols.
    """
    return t * jnp.maximum(symbol_rate, MIN_SYMBOLS / jnp.ptp(t))


def draw_payload(key: jax.Array, count: int, low_entropy_probability: ArrayLike) -> jax.Array:
    """Returns `[count]` random values in 0..1, which select symbols from the lowest to the highest.

    With `low_entropy_probability`, the payload resembles a simple packet. It may then have a
    preamble that alternates between the lowest and the highest symbol, data that are mostly zeros,
    and a short period.
    """
    sampler, k = Sampler(key), jnp.arange(count)
    is_low_entropy = sampler.draw_bernoulli(low_entropy_probability)
    period = jnp.where(
        is_low_entropy & sampler.draw_bernoulli(0.4),
        sampler.draw_log_uniform(32, 400).astype(int),
        count,
    )
    k %= period
    data = jax.random.uniform(sampler.draw_key(), (count,))[k]
    zero_fraction = (is_low_entropy & sampler.draw_bernoulli(0.5)) * sampler.draw_uniform(0, 0.7)
    data = ((data - zero_fraction) / (1 - zero_fraction)).clip(0)
    preamble_length = (is_low_entropy & sampler.draw_bernoulli(0.8)) * jnp.minimum(
        sampler.draw_log_uniform(6, 80), period / 3
    )
    return jnp.where(k < preamble_length, k % 2, data).clip(max=1 - 1e-6)


def build_pulse_train(
    values: jax.Array, pulse_shape: Callable[[jax.Array], jax.Array]
) -> jax.Array:
    """Returns the sum over k of `values[k] * pulse_shape(t - k - 1/2)`, for t in symbols.

    `values` has the shape `[symbols]`. The result is a cyclic `[symbols * OVERSAMPLING]` table for
    `interpolate_cyclic_table`.
    """
    offsets = jnp.arange(-_PULSE_RADIUS_SYMBOLS, _PULSE_RADIUS_SYMBOLS + 1)
    neighbours = values[(jnp.arange(len(values))[:, None] - offsets) % len(values)]
    lag = offsets[:, None] + jnp.arange(OVERSAMPLING) / OVERSAMPLING - 0.5
    return (neighbours @ pulse_shape(lag)).ravel()


def interpolate_cyclic_table(table: jax.Array, position: jax.Array) -> jax.Array:
    """Returns the values of a cyclic one-dimensional `table`, by linear interpolation.

    `position` holds fractional indices, and the result has its shape.
    """
    lower_index = jnp.floor(position)
    lower_value, upper_value = (
        table[(lower_index.astype(int) + step) % len(table)] for step in (0, 1)
    )
    return lower_value + (upper_value - lower_value) * (position - lower_index)
