"""Synthetic audio for analogue transmissions: speech, music, noise and subcarrier tones.

Frequencies are fractions of the upper audio frequency, such as 3.4 kHz, and times are in cycles of
that frequency.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.signals import cycles, draws
from radjax.signals.channel import compute_butterworth_gain

_OVERSAMPLING = 8  # The number of table entries per cycle of the upper audio frequency.
_SYLLABLE_CYCLES = 512  # The duration of a syllable, which is about 1/7 s.
_PITCH_RANGE = (0.022, 0.085)
_FORMANT_RANGES = ((0.08, 0.26), (0.25, 0.7), (0.65, 0.95))
_VOICED_PROBABILITY = 0.8
_NOTE_COUNT = 12
# The probabilities of speech and of music, given that the audio is not noise. The remainder is a
# subcarrier.
_SPEECH_PROBABILITY, _MUSIC_PROBABILITY = 0.6, 0.22
_OCCUPIED_POWER_FRACTION = 0.9  # The fraction of the power within the occupied band.


class Audio(NamedTuple):
    """Periodic audio and its occupied band.

    Attributes:
      table: one period of the analytic signal, with unit power.
      low: the lower edge of the occupied band, as a normalised frequency of `table`.
      high: the upper edge, in the same unit.
    """

    table: jax.Array
    low: jax.Array
    high: jax.Array


def draw_audio(
    key: jax.Array, length: int, noise_probability: float, has_carrier: ArrayLike
) -> Audio:
    """Returns random periodic audio of unit power.

    Args:
      key: a JAX random key.
      length: the period, in cycles of the upper audio frequency. It must be a multiple of 512.
      noise_probability: the probability of Gaussian noise, which approximates dense or scrambled
        programme material.
      has_carrier: whether the transmission has a carrier. Subcarrier tones are drawn only if it
        has, because they would otherwise look like a different modulation.
    """
    sampler = draws.Sampler(key)
    speech_or_music_probability = _SPEECH_PROBABILITY + _MUSIC_PROBABILITY
    is_noise = sampler.draw_bernoulli(noise_probability)
    type_selector = sampler.draw_uniform(0, jnp.where(has_carrier, 1, speech_or_music_probability))
    draw_stationary = partial(
        _draw_stationary_audio, length, is_noise, type_selector < speech_or_music_probability
    )
    is_speech = ~is_noise & (type_selector < _SPEECH_PROBABILITY)
    table, spectrum = jax.lax.cond(
        is_speech, partial(_draw_speech, length), draw_stationary, sampler.draw_key()
    )
    cumulative_power = jnp.cumsum(spectrum) / spectrum.sum()
    edges = 1 + jnp.searchsorted(
        cumulative_power,
        jnp.array([1 - _OCCUPIED_POWER_FRACTION, 1 + _OCCUPIED_POWER_FRACTION]) / 2,
    )
    rms = jnp.sqrt(jnp.mean(abs(table) ** 2))
    return Audio(table / rms, *edges / (_SYLLABLE_CYCLES * _OVERSAMPLING))


def _draw_speech(length: int, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the table and the power spectrum of speech from a source-filter model.

    Each syllable is a pulse train of gliding pitch, or noise, filtered by three formants.
    """
    sampler, syllable_count = draws.Sampler(key), length // _SYLLABLE_CYCLES
    pitch_offset, glide, voicing, loudness, *positions = jax.random.uniform(
        sampler.draw_key(), (7, syllable_count, 1)
    )
    relative_time = jnp.arange(4 * _SYLLABLE_CYCLES) / (4 * _SYLLABLE_CYCLES)
    pitch = sampler.draw_log_uniform(*_PITCH_RANGE) * (0.85 + 0.3 * pitch_offset)
    phase = (
        pitch
        * _SYLLABLE_CYCLES
        * (relative_time + 0.3 * (glide - 0.5) * relative_time * (relative_time - 1))
    )
    # These are von Mises pulses, whose harmonics have a Gaussian envelope with a standard deviation
    # of 0.7.
    pulses = jnp.exp((0.7 / pitch) ** 2 * (cycles.cos(phase) - 1)) * pitch**-0.5
    noise = jax.random.uniform(sampler.draw_key(), pulses.shape, minval=-1)
    is_voiced = voicing < _VOICED_PROBABILITY
    source = jnp.where(is_voiced, pulses + sampler.draw_log_uniform(0.02, 0.3) * noise, 0.3 * noise)

    frequency = jnp.arange(2 * _SYLLABLE_CYCLES) / _SYLLABLE_CYCLES
    resonances = sum(
        1 / (1 + 1j * (frequency - low - position * (high - low)) / (0.015 + 0.02 * low / 0.3))
        for position, (low, high) in zip(positions, _FORMANT_RANGES, strict=True)
    )
    # The speech spectrum decays with frequency, which a transmitter's pre-emphasis may cancel.
    spectral_tilt = (frequency / 0.15).clip(1) ** -sampler.draw_uniform(0, 1.8)
    gain = jnp.where(is_voiced, resonances * spectral_tilt, frequency * jnp.sqrt(spectral_tilt))
    gain *= _draw_audio_filter(sampler, frequency, low_cutoff_range=(0.04, 0.1)) * 10 ** (
        -0.8 * loudness**2
    )
    spectra = jnp.fft.rfft(source)[:, : len(frequency)] * gain
    syllables = jnp.fft.ifft(spectra, _OVERSAMPLING * _SYLLABLE_CYCLES)
    envelope = cycles.sin(jnp.linspace(0, 0.5, syllables.shape[1])) / sampler.draw_uniform(0.2, 1)
    return (syllables * envelope.clip(max=1)).ravel(), (abs(spectra) ** 2).sum(0)


def _draw_stationary_audio(
    length: int, is_noise: jax.Array, is_music: jax.Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the table and the power spectrum of stationary audio.

    It is noise with a flat or decaying spectrum if `is_noise`, else notes above a weak noise floor
    if `is_music`, and else one or two modulated tones.
    """
    sampler, frequency = draws.Sampler(key), jnp.arange(2 * length) / length
    position, weight = jax.random.uniform(sampler.draw_key(), (2, _NOTE_COUNT, 1))
    note_frequencies = (
        jnp.round(length * jnp.where(is_music, 0.03**position, 0.3 + 0.6 * position)) / length
    )
    is_active = is_music | (jnp.arange(_NOTE_COUNT)[:, None] < sampler.draw_choice((1, 1, 2)))
    linewidth = sampler.draw_log_uniform(0.1, jnp.where(is_music, 6, 60)) / length
    spectral_lines = (
        is_active * (0.1 + weight) / (1 + ((frequency - note_frequencies) / linewidth) ** 2)
    ).sum(0)
    noise_floor = sampler.draw_log_uniform(0.002, 0.05) * is_music * jnp.sqrt(linewidth * length)
    # The clipped exponent makes more than half of the spectra flat.
    spectral_tilt = (frequency + 0.1) ** -sampler.draw_uniform(-1.5, 1.2).clip(0)
    gain = jnp.where(is_noise, 1, spectral_lines + noise_floor) * spectral_tilt
    gain *= _draw_audio_filter(sampler, frequency, low_cutoff_range=(0.001, 0.03))
    spectrum = gain * cycles.cis(jax.random.uniform(sampler.draw_key(), gain.shape))
    table = jnp.fft.ifft(spectrum, _OVERSAMPLING * length)
    return table, (gain**2).reshape(2 * _SYLLABLE_CYCLES, -1).sum(1)


def _draw_audio_filter(
    sampler: draws.Sampler, frequency: jax.Array, low_cutoff_range: draws.Range
) -> jax.Array:
    """Returns the gain of a transmitter's random audio bandpass filter at each `frequency`."""
    highpass_gain = compute_butterworth_gain(
        sampler.draw_log_uniform(*low_cutoff_range) / (frequency + 1e-4), jnp.float32(3)
    )
    return highpass_gain * compute_butterworth_gain(frequency, sampler.draw_log_uniform(3, 40))
