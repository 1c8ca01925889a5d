"""Frequency-shift keying (FSK) transmissions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import cycles, draws, shaping
from radjax.signals.radio.transmission import (
    MIN_SYMBOLS,
    OVERSAMPLING,
    Transmission,
    build_pulse_train,
    convert_to_symbol_time,
    draw_payload,
    interpolate_cyclic_table,
)


@dataclass(frozen=True)
class FskTransmission(Transmission):
    """Continuous-phase FSK.

    The frequency pulse is rectangular, Gaussian-filtered, or a raised cosine or root-raised cosine,
    as in four-level land mobile radio.

    Attributes:
      tones: the tone counts to choose from.
      index: the range of the modulation index, which is the tone spacing divided by the symbol
        rate.
      bt: the range of the Gaussian filter's bandwidth-time product.
      unfiltered_share: the probability of a rectangular frequency pulse.
      raised_cosine_share: the probability of a raised-cosine or root-raised-cosine pulse.
      narrowband_share: the probability of such a pulse with at most twice the minimum index.
      dull_share: the probability of a low-entropy payload (see `draw_payload`).
      manchester_share: the probability of Manchester coding.
      lead_share: the probability that a packet starts with an unmodulated carrier, as it does while
        a transmitter settles.
    """

    tones: tuple[int, ...]
    index: draws.Range
    bt: draws.Range = (0.25, 2.0)
    unfiltered_share: float = 0.3
    raised_cosine_share: float = 0.1
    narrowband_share: float = 0.0
    dull_share: float = 0.6
    manchester_share: float = 0.0
    lead_share: float = 0.2

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler, k = draws.Sampler(key), jnp.arange(symbols)
        tone_count, (min_index, max_index) = sampler.draw_choice(self.tones), self.index
        # A higher index lengthens the symbols, so it is limited to let `MIN_SYMBOLS` of them fit.
        index_limit = (jnp.ptp(t) / MIN_SYMBOLS - 0.6) / (tone_count - 1)
        modulation_index = sampler.draw_log_uniform(
            min_index, index_limit.clip(min_index, max_index)
        )
        is_narrowband = sampler.draw_bernoulli(self.narrowband_share)
        modulation_index = jnp.where(
            is_narrowband, sampler.draw_uniform(1, 2) * min_index, modulation_index
        )
        level = (
            jnp.floor(draw_payload(sampler.draw_key(), symbols, self.dull_share) * tone_count)
            - (tone_count - 1) / 2
        )
        level = jnp.where(
            sampler.draw_bernoulli(self.manchester_share), level[k // 2] * (1 - k % 2 * 2), level
        )
        # Carson's rule estimates the bandwidth of the main lobes.
        symbol_time = convert_to_symbol_time(t, 1 / ((tone_count - 1) * modulation_index + 0.6))
        lead_in_symbols = sampler.draw_bernoulli(self.lead_share) * sampler.draw_uniform(
            0, jnp.minimum(60, jnp.ptp(symbol_time) / 3)
        )
        level = jnp.where(
            k < lead_in_symbols, sampler.draw_choice((-0.5, 0, 0.5)) * (tone_count - 1), level
        )
        bt = sampler.draw_log_uniform(*self.bt)
        shape_selector = sampler.draw_uniform()
        is_root = sampler.draw_bernoulli(0.5)
        shape_selector = jnp.where(is_narrowband, 1, shape_selector)

        def compute_pulse(lag: jax.Array) -> jax.Array:
            ramp_values = (
                shaping.compute_gaussian_phase_ramp(lag + step / OVERSAMPLING, bt)
                for step in (1, 0)
            )
            gaussian = OVERSAMPLING * jnp.subtract(*ramp_values)
            nyquist = jnp.where(
                is_root,
                shaping.compute_root_raised_cosine(lag, 0.3),
                shaping.compute_raised_cosine(lag, 0.3),
            )
            smooth = jnp.where(shape_selector > 1 - self.raised_cosine_share, nyquist, gaussian)
            return jnp.where(
                shape_selector < self.unfiltered_share,
                shaping.compute_rectangular_pulse(lag),
                smooth,
            )

        phase = (
            jnp.cumsum(build_pulse_train(level, compute_pulse)) * modulation_index / OVERSAMPLING
        )
        return cycles.cis(interpolate_cyclic_table(phase, OVERSAMPLING * symbol_time))


def _register_fsk(name: str, *tones: int, **settings: Any) -> None:
    transmissions.register(name, family="FSK")(partial(FskTransmission, tones, **settings))


_register_fsk("2FSK", 2, index=(0.25, 20.0), manchester_share=0.15)
_register_fsk("MSK", 2, index=(0.5, 0.5), bt=(0.2, 0.7), raised_cosine_share=0.0, dull_share=0.3)
_register_fsk("4FSK", 4, index=(0.2, 3.0), narrowband_share=0.45, dull_share=0.3)
_register_fsk("MFSK", 8, 8, 16, 32, index=(0.3, 3.0), unfiltered_share=0.5, dull_share=0.2)
