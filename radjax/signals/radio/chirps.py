"""Repeated chirps: chirp spread spectrum (CSS) and frequency-modulated continuous-wave radar."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import cycles, draws
from radjax.signals.radio.transmission import Transmission, draw_payload

# The number of chirps in each part of a LoRa packet's header.
_PREAMBLE_CHIRPS, _SYNC_CHIRPS, _REVERSED_CHIRPS = 8, 2, 2
_MIN_CHIRPS = 1.5  # The minimum number of chirps in a signal. A single chirp would be an LFM pulse.


def _draw_sweep_ratio(sampler: draws.Sampler, probability: float) -> jax.Array:
    """Returns the ratio of the sweep's bandwidth to the receiver's.

    It is from 1 to 2.2 with the given `probability`, and otherwise 1.
    """
    return jnp.where(sampler.draw_bernoulli(probability), sampler.draw_uniform(1, 2.2), 1)


def _compute_passband_gain(position: jax.Array, sweep_ratio: jax.Array) -> jax.Array:
    """Returns the receiver's gain at `position`, which is the time in sweep periods."""
    return ((0.55 - sweep_ratio * abs(position % 1 - 0.5)) / 0.05).clip(0, 1)


def _compute_sawtooth_phase(position: jax.Array) -> jax.Array:
    """Returns the integral of a frequency that rises from -1/2 to 1/2 per unit of `position`."""
    u = position % 1
    return u * (u - 1) / 2


@transmissions.register("CSS", family="CSS")
@dataclass(frozen=True)
class ChirpSpread(Transmission):
    """Chirp spread spectrum as in LoRa: each symbol is a cyclic shift of a chirp.

    Attributes:
      spreading: the range of the spreading factor. A chirp has 2**spreading chips.
      preamble_share: the probability that a long enough signal starts with a LoRa header.
      keyed_share: the probability that the data select each chirp's direction instead of its shift.
      overrun_share: the probability that the sweep is wider than the receiver's passband.
    """

    spreading: tuple[int, int] = (5, 12)
    preamble_share: float = 0.6
    keyed_share: float = 0.1
    overrun_share: float = 0.2

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler, k = draws.Sampler(key), jnp.arange(symbols)
        sweep_ratio = _draw_sweep_ratio(sampler, self.overrun_share)
        t = sweep_ratio * t
        max_spreading = jnp.log2(jnp.ptp(t) / _MIN_CHIRPS).clip(3, self.spreading[1] + 1)
        chip_count = 2 ** jnp.floor(
            sampler.draw_uniform(jnp.minimum(self.spreading[0], max_spreading), max_spreading)
        )
        header_chirps = _PREAMBLE_CHIRPS + _SYNC_CHIRPS + _REVERSED_CHIRPS
        # At least three data symbols must follow a header, or the signal would be a sawtooth sweep.
        has_header = sampler.draw_bernoulli(self.preamble_share) & (
            t.max() > (header_chirps + 3) * chip_count
        )
        data = draw_payload(sampler.draw_key(), symbols, 0.0)
        is_keyed = sampler.draw_bernoulli(self.keyed_share) & (
            jnp.ptp(t) > header_chirps * chip_count
        )
        shift = jnp.where(
            is_keyed | has_header & (k < header_chirps),
            0,
            jnp.floor(data * chip_count) / chip_count,
        )
        is_reversed = has_header & (k >= header_chirps - _REVERSED_CHIRPS) & (k < header_chirps)
        direction = sampler.draw_sign() * jnp.where(
            jnp.where(is_keyed, data < 0.5, is_reversed), -1, 1
        )
        symbol_index = (t // chip_count).astype(int) % symbols
        position = t / chip_count + shift[symbol_index]
        phase = _compute_sawtooth_phase(position) - _compute_sawtooth_phase(shift[symbol_index])
        return _compute_passband_gain(position, sweep_ratio) * cycles.cis(
            direction[symbol_index] * chip_count * phase
        )


@transmissions.register("FMCW", family="CHIRP")
@dataclass(frozen=True)
class ContinuousSweep(Transmission):
    """FMCW radar with sawtooth or triangular sweeps.

    Attributes:
      product: the range of the time-bandwidth product of one sweep.
      triangular_share: the probability that the sweep direction alternates.
      idle_share: the probability of an idle time between sweeps.
      overrun_share: the probability that the sweep is wider than the receiver's passband.
    """

    product: draws.Range = (8.0, 6000.0)
    triangular_share: float = 0.35
    idle_share: float = 0.2
    overrun_share: float = 0.1

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        sweep_ratio = _draw_sweep_ratio(sampler, self.overrun_share)
        t = sweep_ratio * t
        idle_ratio = sampler.draw_bernoulli(self.idle_share) * sampler.draw_uniform(0, 0.5)
        max_product = jnp.minimum(self.product[1], jnp.ptp(t) / (_MIN_CHIRPS * (1 + idle_ratio)))
        product = sampler.draw_log_uniform(jnp.minimum(self.product[0], max_product), max_product)
        sweep_index, sweep_position = jnp.divmod(t / product, 1 + idle_ratio)
        is_reversed = sampler.draw_bernoulli(self.triangular_share) & (sweep_index % 2 == 1)
        direction = sampler.draw_sign() * jnp.where(is_reversed, -1, 1)
        gain = (sweep_position < 1) * _compute_passband_gain(sweep_position, sweep_ratio)
        return gain * cycles.cis(direction * product * _compute_sawtooth_phase(sweep_position))
