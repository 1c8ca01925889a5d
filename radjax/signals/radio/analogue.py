"""The unmodulated carrier, and the analogue modulations that carry audio."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.registry import transmissions
from radjax.signals import cycles, draws
from radjax.signals.radio.audio import Audio, draw_audio
from radjax.signals.radio.transmission import (
    MIN_SYMBOLS,
    Transmission,
    convert_to_symbol_time,
    interpolate_cyclic_table,
)

# The audio table's length per symbol, in cycles of the upper audio frequency. It exceeds 1 because
# most of the audio power lies well below that frequency.
_AUDIO_CYCLES_PER_SYMBOL = 4
# The time-bandwidth product above which a transmission is long enough for a pause in speech.
_MIN_PAUSE_PRODUCT = 1500


@transmissions.register("SCF", family="CW")
@dataclass(frozen=True)
class UnmodulatedCarrier(Transmission):
    """An unmodulated carrier with slow phase wander and optional phase noise.

    Attributes:
      wander: the approximate maximum phase wander over the rendered times, in cycles.
      noisy_share: the probability of phase noise, which then determines the bandwidth.
      linewidth: the range of the linewidth of that noise, as a fraction of the nominal bandwidth.
    """

    wander: float = 2.0
    noisy_share: float = 0.2
    linewidth: draws.Range = (0.002, 0.06)

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler, relative_time = draws.Sampler(key), (t - t.min()) / jnp.ptp(t)
        # If the frequency is a random walk, the k-th harmonic of the phase decays as 1 / k^2.
        phase_wander = sum(
            sampler.draw_uniform(-1, 1)
            * cycles.sin(k * relative_time / 2 + sampler.draw_uniform())
            / k**2
            for k in range(1, 6)
        )
        # A Lorentzian line of width w results from a random walk of the phase with a variance of w
        # / (2 pi) cycles^2 per unit of time.
        linewidth = sampler.draw_bernoulli(self.noisy_share) * sampler.draw_log_uniform(
            *self.linewidth
        )
        steps = jax.random.normal(sampler.draw_key(), (_AUDIO_CYCLES_PER_SYMBOL * symbols,))
        phase_noise = jnp.cumsum(steps - steps.mean()) * jnp.sqrt(
            linewidth / (2 * jnp.pi * _AUDIO_CYCLES_PER_SYMBOL)
        )
        return cycles.cis(
            self.wander * sampler.draw_uniform() ** 4 * phase_wander
            + interpolate_cyclic_table(phase_noise, _AUDIO_CYCLES_PER_SYMBOL * t)
        )


@transmissions.register("AM-DSB", family="AM")
@dataclass(frozen=True)
class DoubleSidebandTransmission(Transmission):
    """Double-sideband AM, with or without a carrier.

    Attributes:
      depth: the range of the peak modulation depth.
      suppressed_share: the probability that the carrier is suppressed.
      noise_share: the probability that the audio is Gaussian noise.
      spurt_probability: the probability that the audio of a long signal comes in talk spurts.
    """

    carries_audio = True
    depth: draws.Range = (0.3, 1.4)
    suppressed_share: float = 0.25
    noise_share: float = 0.4
    spurt_probability: float = 0.0

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        has_carrier = ~sampler.draw_bernoulli(self.suppressed_share)
        audio = draw_audio(
            sampler.draw_key(),
            _AUDIO_CYCLES_PER_SYMBOL * symbols,
            self.noise_share,
            has_carrier=has_carrier,
        )
        message = interpolate_cyclic_table(
            _apply_limiter(sampler, audio), convert_to_symbol_time(t, 0.55) / audio.high
        )
        return (
            has_carrier
            + sampler.draw_uniform(*self.depth)
            * message
            * _draw_voice_activity_gain(sampler, t, self.spurt_probability)
            + 0j
        )


@transmissions.register("AM-SSB", family="AM")
@dataclass(frozen=True)
class SingleSidebandTransmission(Transmission):
    """Upper- or lower-sideband AM with a suppressed carrier.

    Attributes:
      noise_share: the probability that the audio is Gaussian noise.
      spurt_probability: the probability that the audio of a long signal comes in talk spurts.
    """

    carries_audio = True
    noise_share: float = 0.2
    spurt_probability: float = 0.0

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        table, low, high = draw_audio(
            sampler.draw_key(),
            _AUDIO_CYCLES_PER_SYMBOL * symbols,
            self.noise_share,
            has_carrier=False,
        )
        position = convert_to_symbol_time(t, 0.85) / jnp.maximum(high - low, high / 3)
        upper_sideband = interpolate_cyclic_table(table, position) * cycles.cis(
            -(low + high) / 2 * position
        )
        return jnp.where(
            sampler.draw_bernoulli(0.5), upper_sideband, upper_sideband.conj()
        ) * _draw_voice_activity_gain(sampler, t, self.spurt_probability)


@transmissions.register("FM", family="FM")
@dataclass(frozen=True)
class FmTransmission(Transmission):
    """Narrowband or broadcast FM.

    Attributes:
      deviation: the range of the RMS frequency deviation, divided by the upper edge of the audio's
        occupied band.
      pilot_share: the probability of an added pilot tone, as for stereo or tone squelch.
      noise_share: the probability that the audio is Gaussian noise.
      spurt_probability: the probability that the audio of a long signal comes in talk spurts.
      music_probability: the probability that a long signal carries music, whose bass notes swing
        the carrier slowly across the channel.
    """

    carries_audio = True
    deviation: draws.Range = (0.15, 8.0)
    pilot_share: float = 0.3
    noise_share: float = 0.35
    spurt_probability: float = 0.0
    music_probability: float = 0.0

    def __call__(self, key: jax.Array, t: jax.Array, symbols: int) -> jax.Array:
        sampler = draws.Sampler(key)
        audio = draw_audio(
            sampler.draw_key(),
            _AUDIO_CYCLES_PER_SYMBOL * symbols,
            self.noise_share,
            has_carrier=True,
        )
        message = _apply_limiter(sampler, audio)
        min_deviation, max_deviation = self.deviation
        deviation = sampler.draw_log_uniform(
            min_deviation, ((jnp.ptp(t) / MIN_SYMBOLS - 1) / 4).clip(min_deviation, max_deviation)
        )
        pilot_cycles = jnp.round(
            sampler.draw_log_uniform(0.02, 1.3) * _AUDIO_CYCLES_PER_SYMBOL * symbols
        )
        pilot = cycles.sin(cycles.tone(pilot_cycles / len(message), jnp.arange(len(message))))
        message += (
            sampler.draw_bernoulli(self.pilot_share)
            * sampler.draw_log_uniform(0.1, 1)
            * message.std()
            * pilot
        )
        phase = jnp.cumsum(message - message.mean()) * deviation * audio.high / message.std()
        # The bandwidth follows from Carson's rule.
        position = convert_to_symbol_time(t, 1 / (4 * deviation + 1)) / audio.high
        phase = interpolate_cyclic_table(phase, position)
        speech = phase * _draw_voice_activity_gain(sampler, t, self.spurt_probability)
        if not self.music_probability:
            return cycles.cis(speech)
        is_music = sampler.draw_bernoulli(self.music_probability) & (
            jnp.ptp(t) > _MIN_PAUSE_PRODUCT
        )
        return cycles.cis(jnp.where(is_music, _draw_music_phase(sampler, t, phase), speech))


def _draw_music_phase(sampler: draws.Sampler, t: jax.Array, treble_phase: jax.Array) -> jax.Array:
    """Returns the FM phase in cycles at the times `t`, of bass notes and a treble of varying level.

    A broadcast's 50 Hz note has 3e-4 cycles in a unit of `t`, and deviates by up to a third of the
    bandwidth.
    """
    lowest = jnp.maximum(2e-4, 5 / jnp.ptp(t))
    loudness = interpolate_cyclic_table(
        jax.random.uniform(sampler.draw_key(), (64,)), lowest * sampler.draw_uniform(0.2, 1) * t
    )
    phase = treble_phase * (0.1 + sampler.draw_uniform(0.1, 0.9) * loudness**2)
    for _ in range(3):
        frequency = sampler.draw_log_uniform(lowest, 0.01)
        envelope = cycles.sin(
            frequency * sampler.draw_uniform(0.02, 0.12) * t + sampler.draw_uniform()
        )
        index = sampler.draw_uniform(0.03, 0.25) / (2 * jnp.pi * frequency)
        phase += index * envelope**2 * cycles.sin(frequency * t + sampler.draw_uniform())
    return phase


def _apply_limiter(sampler: draws.Sampler, audio: Audio) -> jax.Array:
    """Returns the real part of the audio table after a transmitter's soft limiter, within -1..1."""
    return jnp.tanh(audio.table.real / sampler.draw_uniform(1, 3))


def _draw_voice_activity_gain(
    sampler: draws.Sampler, t: jax.Array, spurt_probability: float
) -> jax.Array:
    """Returns the audio gain at the times `t`, which is 0 for up to half of some long signals.

    With `spurt_probability`, the audio instead comes in talk spurts between longer pauses.
    """
    relative_time = (t - t.min()) / jnp.ptp(t)
    activity_wave = cycles.sin(
        sampler.draw_uniform(0.7, 3) * relative_time + sampler.draw_uniform()
    ) + sampler.draw_uniform(0.2, 1)
    gain = jnp.where(
        sampler.draw_bernoulli(0.3) & (jnp.ptp(t) > _MIN_PAUSE_PRODUCT),
        (5 * activity_wave).clip(0, 1),
        1,
    )
    if not spurt_probability:
        return gain
    activity = interpolate_cyclic_table(
        jax.random.uniform(sampler.draw_key(), (64,)),
        sampler.draw_log_uniform(8, 64) * relative_time,
    )
    spurts = (12 * (activity - sampler.draw_uniform(0.3, 0.7))).clip(0, 1)
    return jnp.where(
        sampler.draw_bernoulli(spurt_probability) & (jnp.ptp(t) > _MIN_PAUSE_PRODUCT / 3),
        spurts,
        gain,
    )
