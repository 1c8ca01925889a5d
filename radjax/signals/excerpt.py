"""Simulated excerpts of radio signals and radar pulses, in the format of `dsp.excerpt`.

An excerpt is taken from a detected region that has been shifted to 0 Hz and resampled according to
its bandwidth. Generators are functions of time, so only the excerpt's samples are rendered, however
long the region is. The estimated centre frequency, bandwidth, start and end have errors of the size
that occurs in practice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.dsp.excerpt import (
    DETAIL_LENGTH,
    EXCERPT_LENGTH,
    MAX_SPAN,
    MIN_LENGTH,
    OVERVIEW_SEGMENT_LENGTH,
    TARGET_BANDWIDTH,
    compute_overview_indices,
)
from radjax.signals import channel as channels
from radjax.signals import cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.radio.analogue import UnmodulatedCarrier
from radjax.signals.radio.transmission import Transmission
from radjax.signals.waveform import Params, Waveform

# The period of the data in symbols, which exceeds the symbol count of `DETAIL_LENGTH` samples.
_SYMBOL_COUNT = 1024
# The range of the fraction of the spectrum that a signal occupies if bandwidth estimation failed.
_MISESTIMATED_OCCUPANCY = (0.08, 0.9)
# The minimum time-bandwidth products of a packet (a few bytes) and of a continuous transmission.
_MIN_PACKET_PRODUCT, _MIN_CONTINUOUS_PRODUCT = 32, 320
# The maximum time-bandwidth product of a short packet, such as a transponder reply or a beacon.
_MAX_SHORT_PACKET_PRODUCT = 200
_MIN_AUDIO_PRODUCT = 150  # The minimum time-bandwidth product of a transmission that carries audio.
# The minimum lengths in samples of one- and two-component pulses, as in the `radar` config.
_MIN_PULSE_LENGTH, _MIN_PAIR_LENGTH = 32, 200
# The probability that a region may have fewer than `MIN_LENGTH` samples after resampling.
_SHORT_RECORDING_PROBABILITY = 0.25
_MAX_RISE_SAMPLES = 300

ArrayPair = tuple[jax.Array, jax.Array]


@dataclass(frozen=True)
class ExcerptSource:
    """Simulates excerpts of a radio transmission, a radar pulse or noise.

    Attributes:
      transmissions: the radio signal generators.
      waveforms: the radar waveforms, in descending order of their probability.
      band: the distribution of the frequencies of radar pulses.
      channel: the channel effects.
      band_error: the range of the ratio of the true bandwidth to the estimated one.
      lost_share: the probability that bandwidth estimation fails, because the estimate includes a
        spur or the noise floor, or because no band is found.
      centre_error: the maximum centre frequency error, as a fraction of the estimated bandwidth.
      edge_error: the maximum error of the start and of the end, as a fraction of the length.
      steady_share: the probability that a transmission extends beyond both ends of the region.
      brief_share: the probability that a transmission is a short packet with few samples per
        symbol.
      slotted_share: the probability that a long transmission is gated into periodic time slots.
      pair_share: the probability that a pulse has two components.
      weaker_db: the maximum reduction of the SNR of a long pulse or an unmodulated carrier.
    """

    transmissions: tuple[Transmission, ...]
    waveforms: tuple[Waveform, ...]
    band: BandDistribution
    channel: channels.Channel
    band_error: draws.Range = (0.55, 1.55)
    lost_share: float = 0.25
    centre_error: float = 0.45
    edge_error: float = 0.3
    steady_share: float = 0.35
    brief_share: float = 0.1
    slotted_share: float = 0.15
    pair_share: float = 0.5
    weaker_db: float = 15.0

    def simulate_excerpt(
        self, key: jax.Array, source_index: jax.Array, snr_db: jax.Array
    ) -> ArrayPair:
        """Returns `[SIZE]` zero-padded complex samples, and the number of valid samples.

        Args:
          key: a JAX random key.
          source_index: an index into `transmissions`, or `len(transmissions)` for a radar pulse, or
            a greater value for noise.
          snr_db: the SNR within the signal's band.
        """
        sampler, n = draws.Sampler(key), jnp.arange(EXCERPT_LENGTH)
        bandwidth_ratio = jnp.sqrt(
            sampler.draw_log_uniform(*self.band_error) * sampler.draw_log_uniform(*self.band_error)
        )
        occupancy = jnp.where(
            sampler.draw_bernoulli(self.lost_share),
            sampler.draw_log_uniform(*_MISESTIMATED_OCCUPANCY),
            TARGET_BANDWIDTH * bandwidth_ratio,
        )
        is_pulse = source_index == len(self.transmissions)
        is_noise = source_index > len(self.transmissions)
        render_transmission = partial(self._render_transmission, source_index)
        x, region_length = jax.lax.cond(
            is_pulse, self._render_pulse, render_transmission, sampler.draw_key(), occupancy
        )
        length = jnp.where(region_length > DETAIL_LENGTH, EXCERPT_LENGTH, region_length)
        # Cubing the uniform draw makes most errors small.
        frequency_offset = self.centre_error * TARGET_BANDWIDTH * sampler.draw_uniform(-1, 1) ** 3
        x = jnp.where(
            n < length, x * cycles.cis(cycles.tone(frequency_offset, n) + sampler.draw_uniform()), 0
        )
        x *= jax.lax.rsqrt(jnp.vdot(x, x).real / length + 1e-20)
        x = channels.through(
            self.channel.transmitter + self.channel.path, sampler.draw_key(), x, length
        )
        is_carrier = jnp.array(
            [isinstance(transmission, UnmodulatedCarrier) for transmission in self.transmissions]
        )[source_index]
        length_weight = (jnp.log2(region_length / MIN_LENGTH) / 3 + is_carrier / 2).clip(0, 1)
        snr_db -= (is_pulse | is_carrier) * length_weight * sampler.draw_uniform(0, self.weaker_db)
        snr_db = jnp.where(is_noise, -jnp.inf, snr_db + 10 * jnp.log10(occupancy))
        x = jnp.where(n < length, channels.add_noise(sampler.draw_key(), x, snr_db), 0)
        return channels.through(self.channel.receiver, sampler.draw_key(), x, length), length

    def _render_transmission(
        self, source_index: jax.Array, key: jax.Array, occupancy: jax.Array
    ) -> ArrayPair:
        """Returns the `[SIZE]` noiseless samples of a transmission, and the length of its region.

        `occupancy` is the maximum fraction of the spectrum that the signal occupies.
        """
        sampler = draws.Sampler(key)
        audio_flags = [transmission.carries_audio for transmission in self.transmissions]
        has_audio = jnp.array(audio_flags)[source_index]
        is_short_packet = sampler.draw_bernoulli(self.brief_share) & ~has_audio
        is_continuous = sampler.draw_bernoulli(self.steady_share) & ~is_short_packet
        min_product = jnp.where(is_continuous, _MIN_CONTINUOUS_PRODUCT, _MIN_PACKET_PRODUCT)
        min_product = jnp.maximum(min_product, has_audio * _MIN_AUDIO_PRODUCT)
        time_bandwidth = sampler.draw_log_uniform(
            min_product,
            jnp.where(is_short_packet, _MAX_SHORT_PACKET_PRODUCT, 2 * TARGET_BANDWIDTH * MAX_SPAN),
        )
        region_length = _draw_resampled_length(sampler, time_bandwidth / occupancy, is_short_packet)
        n = _draw_sample_indices(sampler, region_length)
        progress, envelope = self._draw_progress_and_envelope(sampler, n, region_length)
        bandwidth = jnp.minimum(time_bandwidth / region_length, occupancy)
        t = jnp.where(
            is_continuous,
            sampler.draw_uniform(0, _SYMBOL_COUNT) + bandwidth * n,
            bandwidth * region_length * progress,
        )
        generators = [
            partial(transmission, symbols=_SYMBOL_COUNT) for transmission in self.transmissions
        ]
        x = jax.lax.switch(source_index, generators, sampler.draw_key(), t)
        x *= jnp.where(is_continuous, 1, envelope)
        is_slotted = sampler.draw_bernoulli(self.slotted_share) & (
            time_bandwidth > _MIN_CONTINUOUS_PRODUCT
        )
        slot_count, duty_cycle = sampler.draw_log_uniform(1, 8), sampler.draw_uniform(0.25, 0.95)
        slot_position = (slot_count * n / region_length + sampler.draw_uniform()) % 1
        return x * ~(is_slotted & (slot_position > duty_cycle)), region_length

    def _render_pulse(self, key: jax.Array, occupancy: jax.Array) -> ArrayPair:
        """Returns the `[SIZE]` noiseless samples of a pulse, and the length of its region.

        The pulse is drawn at the recording's sample rate. It is then shifted to 0 Hz and resampled
        so that its true band occupies the fraction `occupancy` of the spectrum.
        """
        sampler = draws.Sampler(key)
        is_pair = sampler.draw_bernoulli(self.pair_share)
        min_length = jnp.where(is_pair, _MIN_PAIR_LENGTH, _MIN_PULSE_LENGTH)
        length = sampler.draw_log_uniform(min_length, MAX_SPAN).astype(int)
        band = self.band.adapt_to_pulse(length, sampler.draw_bernoulli(0.5))
        # The exponent favours the first waveforms, which are the more common ones in practice.
        waveform_indices = jnp.array(
            [len(self.waveforms) * sampler.draw_uniform() ** 1.5 for _ in range(2)]
        ).astype(int)
        keys = jax.random.split(sampler.draw_key())

        def evaluate_component(
            i: jax.Array, evaluate: Callable[[Waveform, Params], jax.Array]
        ) -> jax.Array:
            branches = [
                lambda component_key, waveform=waveform: evaluate(
                    waveform, waveform.draw(component_key, band, length)
                )
                for waveform in self.waveforms
            ]
            return jax.lax.switch(waveform_indices[i], branches, keys[i])

        edges = jax.lax.map(
            partial(evaluate_component, evaluate=_get_band_edges), jnp.array([0, is_pair])
        )
        centre, width = (edges.max() + edges.min()) / 2, jnp.ptp(edges) + 3 / length
        # The measured bandwidth of a coded pulse may include its side lobes.
        width *= sampler.draw_log_uniform(1, jnp.where(is_pair, 1.2, 2))
        region_length = _draw_resampled_length(sampler, width * length / occupancy).clip(
            max=int(1 / TARGET_BANDWIDTH + 1) * length
        )
        progress, envelope = self._draw_progress_and_envelope(
            sampler, _draw_sample_indices(sampler, region_length), region_length
        )
        n = progress * (length - 1)
        gains = jnp.array([1, sampler.draw_uniform(0.5, 1) * cycles.cis(sampler.draw_uniform())])

        def add_component(i: jax.Array, x: jax.Array) -> jax.Array:
            phase = evaluate_component(
                i, lambda waveform, params: waveform.phase(params, n, length)
            )
            return x + gains[i] * cycles.cis(phase - centre * n)

        x = jax.lax.fori_loop(0, 1 + is_pair, add_component, jnp.zeros(EXCERPT_LENGTH, gains.dtype))
        return x * envelope, region_length

    def _draw_progress_and_envelope(
        self, sampler: draws.Sampler, n: jax.Array, region_length: jax.Array
    ) -> ArrayPair:
        """Returns the position within the signal, from 0 to 1, and the envelope at the indices `n`.

        The start and the end of the signal differ from those of the region by random errors.
        """
        # Most edge errors are small, and a region is more often too long than too short.
        start_margin, end_margin = (
            region_length * self.edge_error * sampler.draw_uniform(-0.6, 1) ** 5 for _ in range(2)
        )
        elapsed, duration = n - start_margin, region_length - start_margin - end_margin
        rise_samples = 1 + sampler.draw_uniform() ** 3 * jnp.minimum(
            region_length / 10, _MAX_RISE_SAMPLES
        )
        envelope = (jnp.minimum(elapsed + 1, duration - elapsed) / rise_samples).clip(0, 1)
        return (elapsed / duration).clip(0, 1), envelope


def _get_band_edges(_: Waveform, params: Params) -> jax.Array:
    return params["centre"] + params["bandwidth"] * jnp.array([-0.5, 0.5])


def _draw_resampled_length(
    sampler: draws.Sampler, target_length: jax.Array, is_short: ArrayLike = False
) -> jax.Array:
    """Returns `target_length` as an integer between a random minimum and `MAX_SPAN`."""
    is_short = sampler.draw_bernoulli(_SHORT_RECORDING_PROBABILITY) | is_short
    min_length = jnp.where(
        is_short, sampler.draw_log_uniform(OVERVIEW_SEGMENT_LENGTH, MIN_LENGTH), MIN_LENGTH
    )
    return target_length.clip(min_length, MAX_SPAN).astype(int)


def _draw_sample_indices(sampler: draws.Sampler, region_length: jax.Array) -> jax.Array:
    """Returns the `[SIZE]` indices of an excerpt's samples within its region.

    `DETAIL_LENGTH` contiguous samples at a random offset are followed by short, evenly spaced
    segments.
    """
    start = (sampler.draw_uniform() * jnp.maximum(region_length - DETAIL_LENGTH, 0)).astype(int)
    contiguous_indices = jnp.minimum(start + jnp.arange(DETAIL_LENGTH), region_length - 1)
    return jnp.hstack([contiguous_indices, compute_overview_indices(region_length).ravel()])
