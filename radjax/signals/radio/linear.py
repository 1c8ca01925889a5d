"""Linearly modulated transmissions: PSK, QAM, APSK and ASK."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax.registry import transmissions
from radjax.signals import cycles, draws, shaping
from radjax.signals.constellations import (
    Points,
    make_apsk_points,
    make_cross_points,
    make_psk_points,
    make_rectangular_points,
)
from radjax.signals.radio.transmission import (
    OVERSAMPLING,
    Transmission,
    build_pulse_train,
    convert_to_symbol_time,
    draw_payload,
    interpolate_cyclic_table,
)

# The size of the symbol lookup table. It is a multiple of every constellation's size, so that all
# points are equiprobable.
_TABLE_POINTS = 768


@dataclass(frozen=True)
class LinearTransmission(Transmission):
    """A linear modulation with root-raised-cosine, raised-cosine or rectangular pulses.

    Attributes:
      constellations: the constellations to choose from.
      turn: the rotation of the constellation per symbol, in cycles: 1/8 for pi/4-QPSK.
      q_delay: the delay of Q relative to I, in symbols: 1/2 for offset QPSK.
      rolloff: the range of the roll-off factor.
      raised_cosine_share: the probability of raised-cosine pulses.
      rectangular_share: the probability of rectangular pulses.
      dull_share: the probability of a low-entropy payload (see `draw_payload`).
      lead_share: the probability that a packet starts with one repeated symbol, which is an
        unmodulated carrier.
      manchester_share: the probability of Manchester coding.
      residual_share: the probability of a residual carrier, as from phase shifts under 180 degrees.
    """

    constellations: tuple[Points, ...]
    turn: float = 0.0
    q_delay: float = 0.0
    rolloff: draws.Range = (0.07, 0.9)
    raised_cosine_share: float = 0.15
    rectangular_share: float = 0.12
    dull_share: float = 0.25
    lead_share: float = 0.08
    manchester_share: float = 0.0
    residual_share: float = 0.0

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        points = sampler.draw_choice(
            [np.repeat(c, _TABLE_POINTS // len(c)) for c in self.constellations]
        )
        data = points[
            (draw_payload(sampler.draw_key(), symbols, self.dull_share) * _TABLE_POINTS).astype(int)
        ]
        k = jnp.arange(symbols)
        data = jnp.where(
            sampler.draw_bernoulli(self.manchester_share), data[k // 2] * (1 - k % 2 * 2), data
        )
        lead_in_symbols = sampler.draw_bernoulli(self.lead_share) * sampler.draw_uniform(
            0, jnp.minimum(80, jnp.ptp(t) / 6)
        )
        data = jnp.where(k < lead_in_symbols, points[-1], data)
        data += 1j * sampler.draw_bernoulli(self.residual_share) * sampler.draw_uniform(0.25, 1.1)
        data *= cycles.cis(self.turn * k)
        rolloff, shape_selector = sampler.draw_log_uniform(*self.rolloff), sampler.draw_uniform()
        is_rectangular = shape_selector < self.rectangular_share

        def compute_pulse(lag: jax.Array) -> jax.Array:
            smooth = jnp.where(
                shape_selector > 1 - self.raised_cosine_share,
                shaping.compute_raised_cosine(lag, rolloff),
                shaping.compute_root_raised_cosine(lag, rolloff),
            )
            return jnp.where(is_rectangular, shaping.compute_rectangular_pulse(lag), smooth)

        # The bandwidth is in multiples of the symbol rate.
        bandwidth = jnp.where(is_rectangular, sampler.draw_uniform(1.5, 4), 1 + rolloff / 3)
        position = OVERSAMPLING * convert_to_symbol_time(t, 1 / bandwidth)
        i = interpolate_cyclic_table(build_pulse_train(data.real, compute_pulse), position)
        q = interpolate_cyclic_table(
            build_pulse_train(data.imag, compute_pulse), position - OVERSAMPLING * self.q_delay
        )
        return jax.lax.complex(i, q)


def _register_linear(name: str, family: str, *constellations: Points, **settings: Any) -> None:
    transmissions.register(name, family=family)(
        partial(LinearTransmission, constellations, **settings)
    )


_register_linear(
    "BPSK", "PSK", make_psk_points(2), dull_share=0.4, manchester_share=0.12, residual_share=0.12
)
_register_linear("QPSK", "PSK", make_rectangular_points(2, 2))
_register_linear("OQPSK", "PSK", make_rectangular_points(2, 2), q_delay=0.5)
_register_linear("PI4-QPSK", "PSK", make_rectangular_points(2, 2), turn=1 / 8)
_register_linear("8PSK", "PSK", make_psk_points(8), make_psk_points(8), make_psk_points(16))
_register_linear("QAM16", "QAM", make_rectangular_points(4, 4), dull_share=0.15)
# Orders above 16 form one class, because the noise of most recordings hides their differences.
_register_linear(
    "QAM",
    "QAM",
    make_cross_points(6),
    make_rectangular_points(8, 4),
    make_rectangular_points(8, 8),
    make_cross_points(12),
    make_rectangular_points(16, 16),
    dull_share=0.15,
)
# These are the 16-APSK and 32-APSK constellations of DVB-S2.
_register_linear(
    "APSK",
    "QAM",
    make_apsk_points((4, 12), (1, 2.7)),
    make_apsk_points((4, 12, 16), (1, 2.7, 4.9)),
    dull_share=0.15,
)
# ASK has unipolar levels, as from a keyed amplifier, or bipolar levels.
_register_linear(
    "ASK",
    "ASK",
    *(tuple(range(n)) for n in (2, 4, 8)),
    *(make_rectangular_points(n, 1) for n in (4, 8, 16)),
)
