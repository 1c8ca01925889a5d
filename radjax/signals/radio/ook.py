"""On-off keying (OOK), as used by remote controls, sensors, beacons and transponders."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import cycles, draws
from radjax.signals.radio.transmission import (
    Transmission,
    convert_to_symbol_time,
    draw_payload,
    interpolate_cyclic_table,
)

# The minimum number of pulses in a signal. Fewer would resemble radar pulses or a carrier.
_MIN_PULSES = 6


@transmissions.register("OOK", family="ASK")
@dataclass(frozen=True)
class OnOffKeying(Transmission):
    """On-off keying with NRZ, Manchester, pulse-width or pulse-position coding.

    A low-cost transmitter switches its oscillator on and off, so each pulse may start at a random
    phase, and with a frequency offset that decays (frequency pulling).

    Attributes:
      width: the range of the bandwidth, in reciprocals of the shortest pulse's duration.
      pulled_share: the probability of frequency pulling.
      incoherent_share: the probability that each pulse starts at a random phase.
      shallow_share: the probability that the carrier is attenuated instead of switched off.
      wobble: the maximum deviation, in cycles, of an independent phase modulation of such a
        carrier.
      undersampled_share: the probability that the shortest pulse lasts about one sample.
      pause_share: the probability of pauses between packets.
    """

    width: draws.Range = (1.0, 150.0)
    pulled_share: float = 0.5
    incoherent_share: float = 0.5
    shallow_share: float = 0.25
    wobble: float = 0.06
    undersampled_share: float = 0.25
    pause_share: float = 0.6

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        is_undersampled = sampler.draw_bernoulli(self.undersampled_share)
        on_durations, off_durations = _draw_durations(
            sampler.draw_key(), symbols // 2, self.pause_share, is_undersampled
        )
        pulse_starts = jnp.cumulative_sum(on_durations + off_durations, include_initial=True)
        bandwidth = (
            sampler.draw_log_uniform(1, sampler.draw_log_uniform(*self.width))
            + sampler.draw_uniform()
        )
        bandwidth = jnp.where(is_undersampled, sampler.draw_uniform(0.3, 0.9), bandwidth)
        symbol_time = (
            convert_to_symbol_time(
                t, jnp.maximum(1 / bandwidth, pulse_starts[_MIN_PULSES] / jnp.ptp(t))
            )
            % pulse_starts[-1]
        )
        pulse_index = (
            jnp.searchsorted(pulse_starts, symbol_time, side="right", method="scan_unrolled") - 1
        )
        elapsed = (symbol_time - pulse_starts[pulse_index]).clip(0)
        pulse_duration = on_durations[pulse_index]
        rise, fall = (
            sampler.draw_log_uniform(0.02, 0.5) + 0.45 * is_undersampled for _ in range(2)
        )
        envelope = jnp.minimum(elapsed / rise, 1 + (pulse_duration - elapsed) / fall).clip(0, 1)
        has_partial_depth = sampler.draw_bernoulli(self.shallow_share)
        level = jnp.maximum(envelope, has_partial_depth * sampler.draw_uniform(0.03, 0.55))
        # The frequency offset decays from `initial_offset` symbol rates. The phase is its integral.
        initial_offset = (
            sampler.draw_bernoulli(self.pulled_share)
            * sampler.draw_uniform(-1, 1)
            * (bandwidth - 1).clip(0)
        )
        time_constant = sampler.draw_log_uniform(0.1, 4)
        phase = initial_offset * time_constant * (1 - jnp.exp(-elapsed / time_constant))
        # This linear term keeps the spectrum centred near 0 Hz.
        phase -= initial_offset * jnp.minimum(time_constant / 3, 0.7) * elapsed
        initial_phases = jax.random.uniform(sampler.draw_key(), on_durations.shape)
        phase_modulation = (
            self.wobble
            * sampler.draw_uniform(-1, 1).clip(0)
            * interpolate_cyclic_table(2 * initial_phases - 1, t / 2)
        )
        phase += initial_phases[pulse_index] * (
            sampler.draw_bernoulli(self.incoherent_share) & ~is_undersampled
        )
        return level * cycles.cis(jnp.where(has_partial_depth, phase_modulation, phase))


def _draw_durations(
    key: jax.Array, pulse_count: int, pause_probability: float, is_high_rate: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the `[pulse_count]` durations of the pulses and of the gap after each.

    The unit is the shortest pulse. A high-rate link usually has Manchester coding, which is
    equivalent to binary pulse-position modulation.
    """
    sampler = draws.Sampler(key)
    first, second = draw_payload(sampler.draw_key(), 2 * pulse_count, 0.6).reshape(2, -1)
    bit, other_bit = jnp.round(first), jnp.round(second)
    width_increment, gap = sampler.draw_uniform(1, 3), sampler.draw_log_uniform(1, 8)
    ones = jnp.ones(pulse_count)
    codings = [
        # NRZ: the run lengths of random bits are geometrically distributed.
        1 + jnp.floor(-jnp.log2(1 - jnp.stack([first, second]))).clip(max=7),
        (1 + bit, 1 + other_bit),  # Manchester coding.
        # Pulse-width coding with a fixed period.
        (1 + width_increment * bit, 1 + width_increment * (1 - bit)),
        (1 + width_increment * bit, jnp.sqrt(gap) * ones),  # Pulse-width coding with a fixed gap.
        (ones, gap * (1 + bit)),  # Pulse-position coding.
        (gap + 2 - bit, 1 + bit),  # Gap-width coding, as in time signals.
    ]
    on_durations, off_durations = jnp.array(codings)[
        jnp.where(is_high_rate & sampler.draw_bernoulli(0.6), 1, sampler.draw_index(len(codings)))
    ]
    # Packets are often separated by a pause, and may start with one long pulse.
    index_in_packet = jnp.arange(pulse_count) % sampler.draw_log_uniform(12, 120).astype(int)
    pause = sampler.draw_bernoulli(pause_probability) * sampler.draw_log_uniform(3, 80)
    header = sampler.draw_bernoulli(0.25) * sampler.draw_uniform(2, 12)
    on_durations += header * (index_in_packet == 0)
    off_durations += pause * jnp.roll(index_in_packet == 0, -1)
    return on_durations, off_durations
