"""Polytime codes: a stepped or swept frequency whose phase is quantised to a few states."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.registry import waveforms
from radjax.signals import cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform, compute_chip_index

# Offsets that are added to a phase, in states, so that the floor rounds up or to the nearest state.
_CEILING_OFFSET, _NEAREST_OFFSET = 0.999, 0.5


@dataclass(frozen=True)
class SteppedPolytimeCode(Waveform):
    """The T1 and T2 codes, which quantise the phase of a stepped frequency.

    Segment j of k advances by j cycles in T1, and by j - (k - 1) / 2 cycles in T2. Existing
    generators interpret the definition differently, so each `_share` field is the probability of
    one interpretation.

    Attributes:
      centred: False for T1 and True for T2.
      segments: the segment counts to choose from.
      states: the number of phase states.
      truncated_share: the probability that the definition's INT rounds towards zero, not down.
      raised_share: the probability that it rounds up or, in a third of these cases, to the nearest
        state.
      continuous_share: the probability that the phase is continuous between segments.
    """

    centred: bool
    segments: tuple[int, ...] = (4, 5, 6)
    states: int = 2
    truncated_share: float = 0.0
    raised_share: float = 0.0
    continuous_share: float = 0.0

    def __post_init__(self) -> None:
        require(
            min(self.states, *self.segments) >= 2,
            "T codes need 2 or more states and segments, "
            f"got states={self.states} and segments={self.segments}",
        )

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        segments_key, carrier_key, rounding_key = jax.random.split(key, 3)
        segment_counts = jnp.array(self.segments)
        chip_counts = (
            self.states * segment_counts * (segment_counts - 1) / (2 if self.centred else 1)
        )
        option_index = draws.draw_allowed_index(segments_key, 2 * chip_counts <= length)
        sampler = draws.Sampler(rounding_key)
        return {
            "centre": band.draw_carrier(carrier_key, chip_counts[option_index] / length),
            "bandwidth": chip_counts[option_index] / length,
            "segments": segment_counts[option_index],
            "truncated": jax.random.bernoulli(rounding_key, self.truncated_share),
            "lift": sampler.draw_bernoulli(self.raised_share)
            * sampler.draw_choice((_CEILING_OFFSET, _CEILING_OFFSET, _NEAREST_OFFSET)),
            "continuous": sampler.draw_bernoulli(self.continuous_share),
        }

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        k = params["segments"]
        j = compute_chip_index(n, length, k)
        segment_cycles = j - (k - 1) / 2 if self.centred else j
        state = self.states * segment_cycles * (k * n - j * length) / length
        # Each T1 segment has an integer number of cycles, so its phase is always continuous.
        if self.centred:
            state += params["continuous"] * self.states * j * (j - k) / 2
        state = jnp.where(params["truncated"], jnp.trunc(state), jnp.floor(state + params["lift"]))
        return cycles.tone(params["centre"], n) + state / self.states


@dataclass(frozen=True)
class SweptPolytimeCode(Waveform):
    """The T3 and T4 codes, which quantise the phase of a linear sweep.

    Attributes:
      centred: False for T3, whose sweep starts at the carrier, and True for T4, whose sweep is
        centred on it.
      states: the number of phase states.
    """

    centred: bool
    states: int = 2

    def __post_init__(self) -> None:
        require(self.states >= 2, f"T codes need 2 or more states, got {self.states}")

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        centre, bandwidth = band.draw_sweep_band(key)
        return {"centre": centre, "bandwidth": bandwidth}

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        relative_time = n / length
        # Two-state quantisation mirrors the sweep about the carrier, so T3 occupies its band with a
        # sweep of half the bandwidth.
        shape = (
            relative_time * (relative_time - 1) / 2
            if self.centred
            else relative_time * relative_time / 4
        )
        state = jnp.floor(self.states * params["bandwidth"] * length * shape)
        return cycles.tone(params["centre"], n) + state % self.states / self.states


waveforms.register("T1", family="PSK")(partial(SteppedPolytimeCode, False))
waveforms.register("T2", family="PSK")(partial(SteppedPolytimeCode, True))
waveforms.register("T3", family="PSK")(partial(SweptPolytimeCode, False))
waveforms.register("T4", family="PSK")(partial(SweptPolytimeCode, True))
