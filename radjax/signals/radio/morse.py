"""Morse code transmissions."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import draws
from radjax.signals.radio.transmission import Transmission, convert_to_symbol_time

# The keying rate, in dots per reciprocal bandwidth, at which the occupied bandwidth is about 1.
_DOT_RATE = 0.4
_MAX_ELEMENTS = 4096  # The number of dots and dashes after which the message repeats.


@transmissions.register("MORSE", family="ASK")
@dataclass(frozen=True)
class Morse(Transmission):
    """A carrier keyed in dots and dashes, with gaps of 1, 3 and 7 dots and occasional pauses.

    Attributes:
      pause_dots: the range of a pause's length, in dots.
      pause_probability: the probability that a gap is extended by a pause.
    """

    pause_dots: draws.Range = (10.0, 50.0)
    pause_probability: float = 0.04

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        element, gap, pause, jitter = jax.random.uniform(sampler.draw_key(), (4, _MAX_ELEMENTS))
        marks = jnp.where(element < 0.55, 1, 3) + sampler.draw_uniform(0, 0.5) * (jitter - 0.5)
        spaces = jnp.select([gap < 0.65, gap < 0.92], [1.0, 3.0], 7.0)
        pause_length = jnp.minimum(sampler.draw_log_uniform(*self.pause_dots), jnp.ptp(t) / 8)
        spaces += (pause < self.pause_probability) * pause_length
        starts = jnp.cumulative_sum(marks + spaces, include_initial=True)
        time = convert_to_symbol_time(t, _DOT_RATE) % starts[-1]
        index = jnp.searchsorted(starts, time, side="right", method="scan_unrolled") - 1
        elapsed, rise = time - starts[index], sampler.draw_log_uniform(0.03, 0.4)
        return (jnp.minimum(elapsed, marks[index] - elapsed) / rise).clip(0, 1) + 0j
