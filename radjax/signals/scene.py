"""Simulated scenes: radar pulses and radio bursts at random times and frequencies, in noise."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.signals import channel as channels
from radjax.signals import cycles, draws
from radjax.signals.bands import CentredBand
from radjax.signals.pulse import ABSENT
from radjax.signals.radio.transmission import Transmission
from radjax.signals.waveform import Waveform

_OCCUPIED_POWER_FRACTION = 0.9  # The fraction of a signal's power within its bounding box.
# The number of candidate positions per signal. A signal is omitted if all of them collide.
_PLACEMENT_ATTEMPTS = 64
# The maximum absolute normalised frequency, which keeps signals below the Nyquist frequency.
_MAX_FREQUENCY = 0.48
# The maximum scene length in samples. Beyond it, float32 times cannot resolve adjacent samples.
_MAX_LENGTH = 2**20


class Boxes(NamedTuple):
    """The ground-truth bounding boxes of a scene. Each field has the shape `[max signals]`.

    Attributes:
      kind: an index into the waveforms followed by the transmissions, or `ABSENT`.
      start: the index of the first sample.
      length: the duration, in samples.
      centre: the normalised centre frequency.
      bandwidth: the normalised occupied bandwidth.
      snr_db: the SNR within that bandwidth.
    """

    kind: jax.Array
    start: jax.Array
    length: jax.Array
    centre: jax.Array
    bandwidth: jax.Array
    snr_db: jax.Array


@dataclass(frozen=True)
class SizeRanges:
    """The log-uniform distributions of a signal's length and nominal bandwidth.

    Attributes:
      length: the range of the length, in samples.
      span: the range of the normalised nominal bandwidth.
      cycles: the minimum time-bandwidth product, as far as the range of `span` allows.
    """

    length: tuple[int, int]
    span: draws.Range
    cycles: float

    def draw(self, sampler: draws.Sampler) -> jax.Array:
        """Returns the array `[length, span]` of one signal."""
        length = sampler.draw_log_uniform(*self.length).clip(*self.length)
        min_span = (self.cycles / length).clip(*self.span)
        return jnp.array([length, sampler.draw_log_uniform(min_span, self.span[1])])


@dataclass(frozen=True)
class SceneSource:
    """Simulates scenes of IQ samples, whose noise has unit power before the channel effects.

    Any two signals are separated by `time_gap` or by `frequency_gap`.

    Attributes:
      waveforms: the radar waveforms.
      transmissions: the radio signal generators.
      channel: the channel effects, which are applied to the whole scene.
      length: the number of samples in a scene.
      signals: the inclusive range of the number of signals.
      pulse_share: the probability that a signal is a radar pulse.
      pulses: the length and bandwidth ranges of radar pulses.
      bursts: the length and bandwidth ranges of radio bursts.
      snr_spread_db: the width of the range of the signals' SNRs.
      least_energy_db: the minimum ratio of signal energy to noise density. A short or narrow signal
        is amplified to reach it.
      time_gap: the minimum separation in time, in samples.
      frequency_gap: the minimum normalised frequency by which the distance between two centres
        exceeds the sum of the two bandwidths.
    """

    waveforms: tuple[Waveform, ...]
    transmissions: tuple[Transmission, ...]
    channel: channels.Channel
    length: int
    signals: tuple[int, int]
    pulse_share: float
    pulses: SizeRanges
    bursts: SizeRanges
    snr_spread_db: float
    least_energy_db: float
    time_gap: int
    frequency_gap: float

    def __post_init__(self) -> None:
        require(
            self.waveforms and self.transmissions,
            "a scene needs waveforms and transmissions, but data.waveforms has "
            f"{len(self.waveforms)} and data.transmissions has {len(self.transmissions)}",
        )
        require(
            0 < self.length <= _MAX_LENGTH,
            f"data.length must lie in 1..{_MAX_LENGTH}, got {self.length}",
        )
        require(
            0 <= self.pulse_share <= 1, f"data.pulse_share must lie in 0..1, got {self.pulse_share}"
        )
        draws.require_range("data.signals", self.signals, 0, 1000)
        require(
            self.signals[1] >= 1, f"data.signals must allow at least one signal, got {self.signals}"
        )
        for name, sizes in {"pulses": self.pulses, "bursts": self.bursts}.items():
            draws.require_range(f"data.{name}.length", sizes.length, 16, _MAX_LENGTH)
            draws.require_range(f"data.{name}.span", sizes.span, 1e-6, _MAX_FREQUENCY)

    def simulate_scene(self, key: jax.Array, snr_db: jax.Array) -> tuple[jax.Array, Boxes]:
        """Returns the `[length]` complex samples of one scene, and their bounding boxes.

        `snr_db` is the lower bound of each signal's SNR within its own band.
        """
        sampler, (min_count, max_count) = draws.Sampler(key), self.signals
        noise = jax.random.normal(sampler.draw_key(), (self.length,), jnp.complex64)
        empty_boxes = Boxes(
            jnp.full(max_count, ABSENT), *jnp.zeros((2, max_count), int), *jnp.zeros((3, max_count))
        )
        keys = jax.random.split(sampler.draw_key(), max_count)
        signal_count = min_count + sampler.draw_index(max_count + 1 - min_count)
        x, boxes = jax.lax.fori_loop(
            0,
            signal_count,
            lambda i, scene: self._add_signal(keys[i], i, snr_db, *scene),
            (noise, empty_boxes),
        )
        return channels.through(
            self.channel.effects, sampler.draw_key(), x, jnp.int32(len(x))
        ), boxes

    def _add_signal(
        self, key: jax.Array, slot: jax.Array, snr_db: jax.Array, scene: jax.Array, boxes: Boxes
    ) -> tuple[jax.Array, Boxes]:
        """Returns `scene` and `boxes` with a new signal at `slot`, or unchanged if it collides."""
        sampler, n = draws.Sampler(key), jnp.arange(self.length)
        is_pulse = sampler.draw_bernoulli(self.pulse_share)
        transmission_kind = len(self.waveforms) + sampler.draw_index(len(self.transmissions))
        kind = jnp.where(is_pulse, sampler.draw_index(len(self.waveforms)), transmission_kind)
        length, span = jnp.where(is_pulse, self.pulses.draw(sampler), self.bursts.draw(sampler))
        length = length.astype(int).clip(max=self.length)
        generators = [partial(_render_pulse, waveform) for waveform in self.waveforms]
        generators += [
            partial(self._render_burst, transmission) for transmission in self.transmissions
        ]
        x = jax.lax.switch(
            kind, generators, sampler.draw_key(), n.clip(max=length - 1), length, span
        )
        x = jnp.where(n < length, x, 0)
        offset, bandwidth = _measure_occupied_band(x)
        bandwidth = jnp.maximum(bandwidth, 1 / length)
        power = 10 ** ((snr_db + sampler.draw_uniform(0, self.snr_spread_db)) / 10) * bandwidth
        power = jnp.maximum(power, 10 ** (self.least_energy_db / 10) / length)
        start, centre, is_placed = self._draw_position(
            sampler.draw_key(), boxes, length, bandwidth, span
        )
        x *= cycles.cis(cycles.tone(centre - offset, n) + sampler.draw_uniform())
        scene += is_placed * jnp.roll(x * jnp.sqrt(power * length) / jnp.linalg.norm(x), start)
        box = (kind, start, length, centre, bandwidth, 10 * jnp.log10(power / bandwidth))
        updated_fields = (
            old.at[slot].set(jnp.where(is_placed, new, old[slot]))
            for old, new in zip(boxes, box, strict=True)
        )
        return scene, Boxes(*updated_fields)

    def _render_burst(
        self,
        transmission: Transmission,
        key: jax.Array,
        n: jax.Array,
        _: jax.Array,
        span: jax.Array,
    ) -> jax.Array:
        max_symbol_count = int(min(self.length, self.bursts.length[1]) * self.bursts.span[1])
        return transmission(key, span * n, max(1024, 2 ** max_symbol_count.bit_length()))

    def _draw_position(
        self, key: jax.Array, boxes: Boxes, length: jax.Array, bandwidth: jax.Array, span: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Returns a start and a centre that avoid `boxes`, and whether one was found."""
        time_fraction, frequency_fraction = jax.random.uniform(key, (2, _PLACEMENT_ATTEMPTS, 1))
        start = (
            (time_fraction * (self.length - length + 1)).astype(int).clip(max=self.length - length)
        )
        centre = (2 * frequency_fraction - 1) * (_MAX_FREQUENCY - span / 2)
        time_separation = jnp.maximum(
            start - boxes.start - boxes.length, boxes.start - start - length
        )
        frequency_separation = abs(centre - boxes.centre) - bandwidth - boxes.bandwidth
        is_separated = (time_separation >= self.time_gap) | (
            frequency_separation >= self.frequency_gap
        )
        is_free = (is_separated | (boxes.kind == ABSENT)).all(1)
        return start[is_free.argmax(), 0], centre[is_free.argmax(), 0], is_free.any()


def _render_pulse(
    waveform: Waveform, key: jax.Array, n: jax.Array, length: jax.Array, span: jax.Array
) -> jax.Array:
    params = waveform.draw(key, CentredBand(length=length, span=span), length)
    return cycles.cis(waveform.phase(params, n, length)) * waveform.envelope(params, n, length)


def _measure_occupied_band(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the normalised centre and width of the band that holds most of the power of `x`."""
    cumulative_power = jnp.cumsum(abs(jnp.fft.fftshift(jnp.fft.fft(x))) ** 2)
    quantiles = jnp.array([1 - _OCCUPIED_POWER_FRACTION, 1 + _OCCUPIED_POWER_FRACTION]) / 2
    low, high = (
        jnp.searchsorted(cumulative_power, quantiles * cumulative_power[-1]) - len(x) // 2
    ) / len(x)
    return (low + high) / 2, high - low
