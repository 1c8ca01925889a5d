"""Single radar pulses and radio bursts about 0 Hz, from which scenes are composed.

Rendering a signal costs far more than shifting and repeating it, so scenes share a bank of them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from radjax.signals import cycles, draws
from radjax.signals.bands import CentredBand
from radjax.signals.channel import compute_butterworth_gain
from radjax.signals.radio.transmission import Transmission
from radjax.signals.waveform import Waveform

SEGMENT_COUNT = 32  # equal parts of a burst, of which each has a mean frequency
SPECTRUM_BINS = 4096
_OCCUPIED_POWER_FRACTION = 0.93  # the fraction of a burst's power that its band holds
_CARRIER_WIDTH = 0.04  # of an analogue signal's span; the carrier there is no part of its band
_SYMBOL_RATIO = 4  # of the scene length to the number of symbols after which data repeat


class RawBurst(NamedTuple):
    """A generator's output, before the transmitter and the path."""

    samples: jax.Array  # [scene length], of any power, and undefined from `length`
    length: jax.Array
    span: jax.Array  # the nominal bandwidth
    is_pulse: jax.Array
    is_analogue: jax.Array


class Burst(NamedTuple):
    """A signal whose band is centred on 0 Hz. A bank of them has one more leading axis."""

    samples: jax.Array  # [scene length], of unit power up to `length` and zero after it
    length: jax.Array  # the scene length for a steady signal
    bandwidth: jax.Array
    is_pulse: jax.Array  # a radar waveform, as opposed to a radio transmission
    duty_cycle: jax.Array  # the fraction of `length` during which it is keyed on
    segment_frequency: jax.Array  # [SEGMENT_COUNT]
    cumulative_power: jax.Array  # [SPECTRUM_BINS + 1] fraction of the power below each frequency

    def select_metadata(self, rows: jax.Array) -> "Burst":
        """Returns those `rows` of a bank, with empty `samples`."""
        return jax.tree.map(lambda x: x[rows], self._replace(samples=self.samples[:, :0]))


def render_pulse(
    waveform: Waveform, scene_length: int, key: jax.Array, length_key: jax.Array
) -> RawBurst:
    """Returns a radar pulse. Pulses that share `length_key` can be components of one pulse."""
    sampler, length_sampler = draws.Sampler(key), draws.Sampler(length_key)
    ranges = length_sampler.draw_choice(
        [(8, 200), (100, 4000), (200, 60_000), (200, 9000), (2000, 32_000)]
    )
    length = length_sampler.draw_log_uniform(*ranges).astype(int).clip(max=scene_length // 2)
    narrowest = (10 / length).clip(0.002, 0.4)
    span = jnp.where(
        sampler.draw_bernoulli(0.3),
        sampler.draw_uniform(narrowest, 0.85),
        sampler.draw_log_uniform(narrowest, 0.6),
    )
    params = waveform.draw(sampler.draw_key(), CentredBand(length=length, span=span), length)
    index = jnp.arange(scene_length).clip(max=length - 1)
    taper = 1 - sampler.draw_bernoulli(0.06) * sampler.draw_uniform(0.2, 0.46) * (
        1 + cycles.cos(index / length)
    )
    samples = taper * cycles.cis(waveform.phase(params, index, length))
    return RawBurst(samples, length, span, jnp.bool(True), jnp.bool(False))


def render_transmission(transmission: Transmission, scene_length: int, key: jax.Array) -> RawBurst:
    """Returns a radio signal: steady, lasting much of the scene, or a packet."""
    sampler, is_analogue = draws.Sampler(key), transmission.carries_audio
    packet_length = sampler.draw_log_uniform(3000 if is_analogue else 100, scene_length / 2)
    packet_length = jnp.maximum(
        packet_length, sampler.draw_bernoulli(0.4) * sampler.draw_log_uniform(2e3, 6e4)
    )
    mode = sampler.draw_uniform()
    lengths = [jnp.float32(scene_length), sampler.draw_uniform(0.25, 1) * scene_length]
    length = jnp.select([mode < 0.33, mode < 0.55], lengths, packet_length).astype(int)
    narrowest = jnp.maximum((200 if is_analogue else 50) / length, 3e-4)
    band_range = sampler.draw_choice([(0.0, 0.6), (0.0, 0.6), (0.0, 0.012), (0.06, 0.95)])
    span = sampler.draw_log_uniform(*jnp.maximum(band_range, narrowest * jnp.array([1, 1.5])))
    time = span * jnp.arange(scene_length).clip(max=length - 1)
    samples = transmission(sampler.draw_key(), time, scene_length // _SYMBOL_RATIO) + 0j
    return RawBurst(samples, length, span, jnp.bool(False), jnp.bool(is_analogue))


def finish_burst(key: jax.Array, raw: RawBurst) -> Burst:
    """Applies the transmit filter and the path to `raw`, then measures and centres its band."""
    sampler, index = draws.Sampler(key), jnp.arange(len(raw.samples))
    samples, length = _trim_silence(raw)
    samples, rise = _apply_filters(sampler.draw_key(), samples, length, raw)
    is_steady = length == len(index)
    rise += sampler.draw_uniform() ** 6 * jnp.minimum(length / 8, 1500)
    ramp = jnp.where(is_steady, 1, (jnp.minimum(index + 1, length - index) / rise).clip(0, 1))
    samples *= ramp * _draw_path_gain(sampler.draw_key(), index, length, raw)

    low, high = _measure_band(samples, raw)
    samples *= cycles.cis(cycles.tone(-(low + high) / 2, index))
    power = abs(samples) ** 2
    mean_power = power.sum() / length + 1e-20
    spectrum = abs(jnp.fft.fftshift(jnp.fft.fft(samples))) ** 2
    cumulative = jnp.cumulative_sum(
        spectrum.reshape(SPECTRUM_BINS, -1).sum(1), include_initial=True
    )
    return Burst(
        samples=samples * jax.lax.rsqrt(mean_power),
        length=length,
        bandwidth=high - low,
        is_pulse=raw.is_pulse,
        duty_cycle=(power > 0.03 * mean_power).sum() / length,
        segment_frequency=_measure_segment_frequencies(samples, length),
        cumulative_power=cumulative / (cumulative[-1] + 1e-20),
    )


def _trim_silence(raw: RawBurst) -> tuple[jax.Array, jax.Array]:
    """Returns the samples and the length of a radio burst without the pauses at its ends."""
    index = jnp.arange(len(raw.samples))
    samples = jnp.where(index < raw.length, jnp.nan_to_num(raw.samples), 0)
    power = abs(samples) ** 2
    is_on = (power >= 0.03 * power.sum() / raw.length) & (index < raw.length)
    keeps_ends = raw.is_pulse | (raw.length == len(index))
    start = jnp.where(keeps_ends, 0, is_on.argmax())
    length = jnp.where(keeps_ends, raw.length, (is_on * index).max() + 1 - start)
    return jnp.where(index < length, jnp.roll(samples, -start), 0), length


def _apply_filters(
    key: jax.Array, samples: jax.Array, length: jax.Array, raw: RawBurst
) -> tuple[jax.Array, jax.Array]:
    """Returns the samples after a transmit filter and an echo, and the filter's rise time."""
    sampler, frequency = draws.Sampler(key), jnp.fft.fftfreq(len(samples))
    is_filtered = sampler.draw_bernoulli(jnp.where(raw.is_pulse, 0.25, 0.5))
    cutoff = raw.span * sampler.draw_uniform(0.55, 1.6) + 30 / length
    lowpass = compute_butterworth_gain(
        (abs(frequency) / cutoff).clip(max=30), sampler.draw_uniform(2, 12)
    )
    delay = jnp.minimum(sampler.draw_uniform(0, 5) / raw.span, length / 30)
    echo = (
        sampler.draw_bernoulli(0.35)
        * sampler.draw_uniform(0, 0.85)
        * cycles.cis(sampler.draw_uniform() - frequency * delay)
    )
    response = (1 + echo) * jnp.where(is_filtered, lowpass, 1)
    return jnp.fft.ifft(jnp.fft.fft(samples) * response), 1 + is_filtered * 0.5 / cutoff


def _draw_path_gain(
    key: jax.Array, index: jax.Array, length: jax.Array, raw: RawBurst
) -> jax.Array:
    """Returns the complex gain at each sample, from fading and the oscillator's drift."""
    sampler, progress = draws.Sampler(key), (index / length).clip(max=1)
    depth = sampler.draw_bernoulli(0.35) * sampler.draw_uniform(
        0, jnp.where(raw.is_pulse, 0.2, 0.55)
    )
    fading_cycles = sampler.draw_log_uniform(0.3, 12) * jnp.sqrt(length / len(index))
    paths = sum(
        cycles.cis(fading_cycles * sampler.draw_uniform(-1, 1) * progress + sampler.draw_uniform())
        for _ in range(2)
    )
    drift = sampler.draw_bernoulli(0.3) * jnp.minimum(
        sampler.draw_log_uniform(1e-6, 1e-3), 0.15 * raw.span
    )
    turns = sampler.draw_log_uniform(0.2, 3)
    phase = (
        drift
        * length
        / (2 * jnp.pi * turns)
        * cycles.sin(turns * progress + sampler.draw_uniform())
    )
    return (1 + depth * paths) * cycles.cis(phase)


def _measure_band(samples: jax.Array, raw: RawBurst) -> jax.Array:
    """Returns the two edges of the occupied band, as normalised frequencies.

    An analogue signal's carrier is first attenuated by 20 dB, so that the band spans its sidebands.
    """
    bin_count = len(samples) // 8
    spectrum = (abs(jnp.fft.fftshift(jnp.fft.fft(samples))) ** 2).reshape(bin_count, -1).sum(1)
    edges = jnp.arange(bin_count + 1) / bin_count - 0.5
    is_carrier = raw.is_analogue & (abs(edges[:-1]) < _CARRIER_WIDTH * raw.span + 1 / bin_count)
    cumulative_power = jnp.cumsum(jnp.where(is_carrier, 0.01 * spectrum, spectrum))
    low, high = (
        (cumulative_power < (1 + sign * _OCCUPIED_POWER_FRACTION) / 2 * cumulative_power[-1]).sum()
        for sign in (-1, 1)
    )
    return jnp.stack([edges[low], edges[high + 1]])


def _measure_segment_frequencies(samples: jax.Array, length: jax.Array) -> jax.Array:
    """Returns the mean frequency in each of `SEGMENT_COUNT` parts of the first `length` samples."""
    products = jnp.cumsum(jnp.roll(samples, -1) * samples.conj())
    ends = (jnp.linspace(0, 1, SEGMENT_COUNT + 1) * (length - 1)).astype(int)
    sums = jnp.diff(products[ends])
    is_silent = abs(sums) < 0.03 * abs(sums).mean()
    return jnp.where(is_silent, 0, jnp.angle(sums) / (2 * jnp.pi))
