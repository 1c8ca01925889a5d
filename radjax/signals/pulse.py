"""Simulated radar pulses of one to three components: their parameters and their samples."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.signals import channel as channels
from radjax.signals import cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform

ABSENT = -1  # The waveform index of an unused slot.
MAX_COMPONENTS = 3
# The maximum pulse length in samples. Beyond it, float32 cannot resolve the phase of a wide sweep.
_MAX_LENGTH = 2**17
_LOW_SNR_DB = -4.0


class Pulse(NamedTuple):
    """The ground truth of one pulse. `[slots]` marks a field that has one value per component.

    Attributes:
      waveform: `[slots]` indices into the source's waveforms, or `ABSENT`.
      length: the number of samples in the example.
      iq: whether the samples are complex.
      inverted: whether the receiver inverts the spectrum that `params` describe.
      start: the index of the pulse's first sample, which differs from 0 by the timing error.
      duration: the length of the pulse in samples, which differs from `length` by the timing
        errors.
      rise: the rise and fall time, in samples.
      onset: `[slots]` offsets of the components from `start`, in samples.
      lasts: `[slots]` durations of the components, in samples.
      power: `[slots]` mean powers over the whole pulse, which sum to 1.
      start_phase: `[slots]` initial phases, in cycles.
      params: the `[slots]` parameters of every waveform, from which `waveform` selects.
    """

    waveform: jax.Array
    length: jax.Array
    iq: jax.Array
    inverted: jax.Array
    start: jax.Array
    duration: jax.Array
    rise: jax.Array
    onset: jax.Array
    lasts: jax.Array
    power: jax.Array
    start_phase: jax.Array
    params: tuple[Params, ...]


@dataclass(frozen=True)
class PulseSource:
    """Simulates radar pulses. The defaults follow section 4.1 of the radar paper.

    Attributes:
      waveforms: the waveforms that a component can have.
      band: the distribution of their frequencies.
      channel: the channel effects.
      length: the inclusive range of the example length, in samples.
      length_exponent: the density of a length N is proportional to N^-exponent, so 1 is
        log-uniform.
      shortest_pair: the minimum length of a pulse that has more than one component.
      shortest_weak: the minimum length at an SNR below `_LOW_SNR_DB`, where a short pulse cannot be
        distinguished from noise.
      power_ratio: the range of a component's power relative to that of the strongest.
      components: the maximum number of components.
      lasting: the range of the fraction of the pulse during which a component is active.
      snr_of: whether the SNR refers to the total power ("sum") or to that of the strongest
        component ("stronger").
      iq_share: the probability that an example has complex samples.
      inverted_share: the probability that the receiver inverts the spectrum.
      timing_error: the maximum error of the start and of the end, as a fraction of the length.
      rise: the maximum rise and fall time, as a fraction of the length.
    """

    waveforms: tuple[Waveform, ...]
    band: BandDistribution
    channel: channels.Channel
    length: tuple[int, int] = (5000, 30000)
    length_exponent: float = 0.0
    shortest_pair: int = 0
    shortest_weak: int = 0
    power_ratio: draws.Range = (1 / 3, 1.0)
    components: int = 2
    lasting: draws.Range = (1.0, 1.0)
    snr_of: str = "sum"
    iq_share: float = 0.0
    inverted_share: float = 0.0
    timing_error: float = 0.0
    rise: float = 0.0

    def __post_init__(self) -> None:
        draws.require_range("data.length", self.length, 16, _MAX_LENGTH)
        draws.require_range("data.power_ratio", self.power_ratio, 0, 1)
        draws.require_range("data.lasting", self.lasting, 0.05, 1)
        require(
            self.snr_of in ("sum", "stronger"),
            f"data.snr_of must be sum or stronger, got {self.snr_of!r}",
        )
        require(
            all(type(n) is int for n in self.length),
            f"data.length must be integers, got {self.length}",
        )
        require(0 <= self.iq_share <= 1, f"data.iq_share must lie in 0..1, got {self.iq_share}")
        require(
            0 <= self.inverted_share <= 1,
            f"data.inverted_share must lie in 0..1, got {self.inverted_share}",
        )
        require(
            0 <= self.timing_error <= 0.25,
            f"data.timing_error must lie in 0..0.25, got {self.timing_error}",
        )
        require(0 <= self.rise <= 0.25, f"data.rise must lie in 0..0.25, got {self.rise}")

    @property
    def slot_count(self) -> int:
        """The size of each per-component field of a `Pulse`."""
        return max(2, self.components)

    def draw(
        self, key: jax.Array, waveform: jax.Array, snr_db: jax.Array | float = jnp.inf
    ) -> Pulse:
        """Returns the randomly drawn parameters of one pulse.

        Args:
          key: a JAX random key.
          waveform: `[slots]` indices into `waveforms`, any of which may be `ABSENT`.
          snr_db: the SNR at which the pulse will be received, which can raise its minimum length.
        """
        keys = jax.random.split(key, 8)
        is_present = waveform != ABSENT
        min_length = jnp.maximum(
            (is_present.sum() > 1) * self.shortest_pair, (snr_db < _LOW_SNR_DB) * self.shortest_weak
        )
        length = self._draw_length(keys[0], min_length)
        iq = jax.random.bernoulli(keys[1], self.iq_share)
        timing_errors = draws.draw_uniform_array(
            keys[2], -self.timing_error, self.timing_error, (2,)
        )
        start, end_error = jnp.round(timing_errors * length).astype(int)
        duration = length + end_error - start
        fraction_key, onset_key = jax.random.split(jax.random.fold_in(keys[2], 1))
        active_fraction = draws.draw_uniform_array(fraction_key, *self.lasting, (self.slot_count,))
        component_lengths = jnp.round(active_fraction * duration).astype(int)
        onset = (
            jax.random.uniform(onset_key, component_lengths.shape) * (duration - component_lengths)
        ).astype(int)
        ratios = jnp.append(
            1, draws.draw_uniform_array(keys[3], *self.power_ratio, (self.slot_count - 1,))
        )
        power = is_present * active_fraction * jax.random.permutation(keys[4], ratios)

        def draw_params(waveform: Waveform, key: jax.Array, length: jax.Array) -> Params:
            return waveform.draw(key, self.band.adapt_to_pulse(length, iq), length)

        return Pulse(
            waveform=waveform,
            length=length,
            iq=iq,
            inverted=jax.random.bernoulli(jax.random.fold_in(keys[1], 1), self.inverted_share),
            start=start,
            duration=duration,
            rise=draws.draw_uniform_array(keys[5], 0, self.rise * length),
            onset=onset,
            lasts=component_lengths,
            power=power / jnp.where(is_present.any(), power.sum(), 1),
            start_phase=jax.random.uniform(keys[6], (self.slot_count,)),
            params=tuple(
                jax.vmap(partial(draw_params, w))(
                    jax.random.split(keys[7], self.slot_count), component_lengths
                )
                for w in self.waveforms
            ),
        )

    def render(self, pulse: Pulse, *, analytic: bool = False) -> jax.Array:
        """Returns the noiseless `pulse` at unit power, zero-padded to the maximum length.

        The samples are complex if `analytic` is true, and otherwise real.
        """
        sample_index = jnp.arange(self.length[1])
        n = sample_index - pulse.start
        # Without the loop, XLA would fuse the components and their draws into one scalar CPU
        # kernel.
        x = jax.lax.fori_loop(
            0,
            self.slot_count,
            lambda slot, x: x + self._render_component(pulse, slot, n, analytic),
            jnp.zeros(n.shape, jnp.complex64 if analytic else jnp.float32),
        )
        if self.timing_error or self.rise:
            edge_distance = jnp.minimum(n + 1, pulse.duration - n)
            x *= (edge_distance / (pulse.rise + 1)).clip(0, 1)
        return jnp.where(sample_index < pulse.length, x, 0)

    def receive_pulse(self, key: jax.Array, pulse: Pulse, snr_db: jax.Array) -> jax.Array:
        """Returns the samples of `pulse` after the channel and noise, padded to the maximum length.

        `snr_db` is the SNR over the whole sampled band. The dtype is complex if `iq_share` is
        positive, and a real pulse then has a zero imaginary part.
        """
        transmitter_key, path_key, noise_key, receiver_key = jax.random.split(key, 4)
        analytic = bool(self.iq_share or self.channel.effects)
        x = self.render(pulse, analytic=analytic)
        # Transmitter effects apply to single-component pulses only, because a filter could remove a
        # component that the label still names.
        transmitted = channels.through(self.channel.transmitter, transmitter_key, x, pulse.length)
        x = jnp.where((pulse.power > 0).sum() > 1, x, transmitted)
        x = channels.through(self.channel.path, path_key, x, pulse.length)
        if self.snr_of == "stronger":
            snr_db -= 10 * jnp.log10(pulse.power.max().clip(1 / self.slot_count))
        x = channels.add_noise(noise_key, x, jnp.where(pulse.power.any(), snr_db, -jnp.inf))
        x = jnp.where(jnp.arange(len(x)) < pulse.length, x, 0)
        x = channels.through(self.channel.receiver, receiver_key, x, pulse.length)
        # Spectral inversion maps a frequency f to -f in IQ samples, and to 1/2 - f in real samples.
        if self.inverted_share:
            is_odd = jnp.arange(len(x)) % 2 == 1
            x = jnp.where(pulse.inverted, jnp.where(is_odd & ~pulse.iq, -x, x).conj(), x)
        real = jnp.sqrt(2.0) * x.real if analytic else x
        return jnp.where(pulse.iq, x, real) if self.iq_share else real

    def _render_component(
        self, pulse: Pulse, slot: jax.Array, n: jax.Array, analytic: bool
    ) -> jax.Array:
        """Returns the component in `slot` at the indices `n`, which count from `pulse.start`."""
        n, component_length = n - pulse.onset[slot], pulse.lasts[slot]

        def compute_phase_and_envelope(
            waveform: Waveform, params: Params
        ) -> tuple[jax.Array, jax.Array]:
            arguments = {name: value[slot] for name, value in params.items()}, n, component_length
            zeros = jnp.zeros(n.shape)  # Adding these gives every branch the same shape and dtype.
            return zeros + waveform.phase(*arguments), zeros + waveform.envelope(*arguments)

        # Under vmap every waveform is evaluated, so the phase is selected first and the cosine is
        # computed only once.
        branches = [
            partial(compute_phase_and_envelope, *pair)
            for pair in zip(self.waveforms, pulse.params, strict=True)
        ]
        phase, envelope = jax.lax.switch(pulse.waveform[slot], branches)
        if self.lasting[0] < 1:
            # `pulse.power` is a mean over the whole pulse, so a shorter component is scaled up.
            envelope = jnp.where(
                (n >= 0) & (n < component_length),
                envelope * (pulse.duration / component_length) ** 0.5,
                0,
            )
        phase += pulse.start_phase[slot]
        carrier = cycles.cis(phase) if analytic else jnp.sqrt(2.0) * cycles.cos(phase)
        return jnp.sqrt(pulse.power[slot]) * envelope * carrier

    def _draw_length(self, key: jax.Array, required_length: jax.Array) -> jax.Array:
        """Returns a length within `self.length`, of at least `required_length` if possible."""
        min_length, max_length = self.length
        low = required_length.clip(min_length, max_length)
        exponent = 1 - self.length_exponent
        if exponent == 0:
            length = draws.draw_log_uniform(key, low, max_length + 1)
        else:
            length = draws.draw_uniform_array(key, low**exponent, (max_length + 1) ** exponent) ** (
                1 / exponent
            )
        return length.astype(int).clip(low, max_length)
