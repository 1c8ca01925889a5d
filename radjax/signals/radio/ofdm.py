"""Orthogonal frequency-division multiplexing (OFDM) transmissions."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.registry import transmissions
from radjax.signals import cycles, draws
from radjax.signals.radio.transmission import Transmission, interpolate_cyclic_table

# The oversampling factor of the symbol table, at which the linear interpolation error is below -30
# dB.
_OVERSAMPLING = 4
_RESOURCE_BLOCK_SIZE = 12  # The number of subcarriers that a cellular network allocates together.
_PILOT_SPACING = 6  # The distance between pilots, in subcarriers.


@transmissions.register("OFDM", family="OFDM")
@dataclass(frozen=True)
class Ofdm(Transmission):
    """OFDM with QPSK or QAM subcarriers and a cyclic prefix.

    Attributes:
      subcarriers: the FFT sizes to choose from. At least 60 % of the subcarriers are used.
      prefix: the range of the cyclic prefix's length, as a fraction of the useful symbol.
      idle_share: the probability of a partly loaded cell, in which some resource blocks are empty
        except for their pilots.
      spread_share: the probability that a fully loaded signal is DFT-spread (SC-FDMA), with
        Zadoff-Chu reference symbols, as in a handset's uplink.
    """

    subcarriers: tuple[int, ...] = (16, 32, 64, 128, 256, 512, 1024)
    prefix: draws.Range = (1 / 20, 1 / 4)
    idle_share: float = 0.4
    spread_share: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        are_powers_of_two = self.subcarriers and set(self.subcarriers) <= {
            2**k for k in range(4, 16)
        }
        require(
            are_powers_of_two,
            f"OFDM's subcarriers must be powers of two from 16 to 32768, got {self.subcarriers}",
        )

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        size_index, used_fraction = (
            sampler.draw_index(len(self.subcarriers)),
            sampler.draw_uniform(0.6, 1),
        )
        levels_per_axis = sampler.draw_choice((2, 2, 4, 8))
        i, q, allocation = jax.random.uniform(
            sampler.draw_key(), (3, 4 * max(symbols, *self.subcarriers))
        )
        data = jax.lax.complex(
            *((2 * jnp.floor(u * levels_per_axis) + 1) / levels_per_axis - 1 for u in (i, q))
        )
        load = jnp.where(
            sampler.draw_bernoulli(self.idle_share), sampler.draw_uniform(0.05, 0.9), 1
        )
        is_spread = sampler.draw_bernoulli(self.spread_share) & (load == 1)
        used_fraction = jnp.where(is_spread, 1, used_fraction)
        root = sampler.draw_uniform()
        branches = [
            partial(_synthesise_symbols, subcarrier_count) for subcarrier_count in self.subcarriers
        ]
        table = jax.lax.switch(
            size_index, branches, data, allocation < load, used_fraction, is_spread, root
        )
        subcarrier_count = jnp.array(self.subcarriers)[size_index]
        prefix = sampler.draw_log_uniform(*self.prefix)
        symbol_index, symbol_position = jnp.divmod(
            t / (used_fraction * subcarrier_count), 1 + prefix
        )
        table_symbol_length = _OVERSAMPLING * subcarrier_count
        return interpolate_cyclic_table(
            table,
            symbol_index * table_symbol_length % len(table)
            + (symbol_position - prefix) % 1 * (table_symbol_length - 1e-3),
        )


def _synthesise_symbols(
    subcarrier_count: int,
    data: jax.Array,
    is_allocated: jax.Array,
    used_fraction: jax.Array,
    is_spread: jax.Array,
    root: jax.Array,
) -> jax.Array:
    """Returns the concatenated, oversampled time-domain symbols, without cyclic prefixes.

    Args:
      subcarrier_count: the FFT size before oversampling.
      data: `[symbols * subcarrier_count]` constellation points.
      is_allocated: flags of the same shape. The first ones of each symbol enable its resource
        blocks.
      used_fraction: the fraction of the subcarriers, around the centre, that may be non-zero.
      is_spread: whether the symbols are SC-FDMA.
      root: a number in 0..1 that selects the root of the Zadoff-Chu sequence.
    """
    data = data.reshape(-1, subcarrier_count)
    symbol_index, k = jnp.arange(len(data))[:, None], jnp.arange(subcarrier_count)
    is_pilot = (symbol_index % 4 == 0) & (k % _PILOT_SPACING == 0)
    is_on = is_pilot | is_allocated.reshape(data.shape)[:, k // _RESOURCE_BLOCK_SIZE]
    reference = cycles.cis(
        jnp.floor(1 + root * subcarrier_count)
        * (k * k % (2 * subcarrier_count))
        / (2 * subcarrier_count)
    )
    spread = jnp.where(symbol_index % 4 == 2, reference, 1.3 * jnp.fft.fft(data, norm="ortho"))
    data = jnp.where(is_spread, spread, data * is_on * (k != subcarrier_count // 2))
    data *= abs(k - subcarrier_count // 2) <= used_fraction * subcarrier_count / 2
    margin = (_OVERSAMPLING - 1) * subcarrier_count // 2
    return jnp.fft.ifft(jnp.fft.ifftshift(jnp.pad(data, ((0, 0), (margin, margin))), -1)).ravel()
