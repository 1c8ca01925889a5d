"""The samples and the true boxes of a wideband scene."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from radjax.signals import cycles
from radjax.signals.wideband.bursts import SEGMENT_COUNT, SPECTRUM_BINS, Burst
from radjax.signals.wideband.layout import (
    EMITTER_COUNT,
    MAX_REPEATS,
    Emitters,
    Layout,
    compute_min_energy,
)
from radjax.signals.wideband.receiver import Receiver

BOX_COUNT = 1024  # in a scene, at most; pulse trains end early to stay within it
_GROUP_SIZE = 4  # emitters that are added in one pass over the samples
_SPARSE_COUNT = 3  # emitters, up to which a scene is sparse
_FULL_WEIGHT_REPEATS = 4  # from which the boxes of an emitter weigh less


class TrueBoxes(NamedTuple):
    """Arrays `[BOX_COUNT]`, in samples and normalised frequency. An unused entry has length 0."""

    start: jax.Array
    length: jax.Array
    centre: jax.Array
    bandwidth: jax.Array
    snr_db: jax.Array  # within the band
    weight: jax.Array  # in the loss; 0 for a signal that is too weak or too brief to be required


def compose_scene(
    layout: Layout, receiver: Receiver, bank: Burst, key: jax.Array
) -> tuple[jax.Array, jax.Array, TrueBoxes]:
    """Returns a scene's IQ samples, the number of them that are valid, and its boxes."""
    passband_key, layout_key, receiver_key = jax.random.split(key, 3)
    passband, is_real = receiver.draw_passband(passband_key)
    emitters, length = layout.draw_emitters(layout_key, bank, passband)
    emitters, repeat_counts = _limit_repeats(emitters, length)
    is_sparse = emitters.is_active.sum() <= _SPARSE_COUNT
    signals = _sum_emitters(bank, emitters)
    samples = receiver.record_scene(receiver_key, signals, length, passband, is_real, is_sparse)
    bursts = bank.select_metadata(emitters.row)
    return samples, length, _compute_boxes(bursts, emitters, repeat_counts, length)


def _limit_repeats(emitters: Emitters, length: jax.Array) -> tuple[Emitters, jax.Array]:
    """Returns emitters with at most `BOX_COUNT` bursts in all, and the repeat count of each."""
    slot, repeat = jnp.arange(EMITTER_COUNT), jnp.arange(MAX_REPEATS)
    starts_inside = repeat < (length - emitters.start)[:, None] / emitters.period[:, None]
    counts = ((starts_inside & (emitters.gain > 0)) * (repeat + 1)).max(1)
    counts *= emitters.is_active & ~emitters.is_component
    scale = jnp.minimum((BOX_COUNT - EMITTER_COUNT) / counts.sum().clip(1), 1)
    counts = jnp.ceil(counts * scale).astype(int)
    gain = emitters.gain * (repeat < counts[slot - emitters.is_component, None])
    return emitters._replace(gain=gain), counts


def _sum_emitters(bank: Burst, emitters: Emitters) -> jax.Array:
    """Returns the noise-free samples of the active emitters."""
    index = jnp.arange(bank.samples.shape[1])
    active_first = jnp.argsort(~emitters.is_active)

    def render_emitter(slot: jax.Array) -> jax.Array:
        selected = jax.tree.map(lambda x: x[slot], emitters)
        repeat = ((index - selected.start) // selected.period).clip(0, MAX_REPEATS - 1)
        offset = index - selected.start - repeat * selected.period - selected.delay[repeat]
        is_on = (offset >= 0) & (offset < selected.length[repeat])
        samples = bank.samples[selected.row, jnp.where(is_on, offset, 0)]
        gain = is_on * selected.gain[repeat] * jnp.sqrt(selected.power)
        return gain * samples * cycles.cis(cycles.tone(selected.frequency, index))

    def add_group(group: jax.Array, total: jax.Array) -> jax.Array:
        slots = (active_first[_GROUP_SIZE * group + i] for i in range(_GROUP_SIZE))
        return sum(map(render_emitter, slots), total)

    group_count = -(-emitters.is_active.sum() // _GROUP_SIZE)
    return jax.lax.fori_loop(0, group_count, add_group, jnp.zeros(len(index), jnp.complex64))


def _compute_boxes(
    bursts: Burst, emitters: Emitters, repeat_counts: jax.Array, length: jax.Array
) -> TrueBoxes:
    """Returns a box for each repeat. Both components of a pulse lie in one box."""
    ends, entry = jnp.cumsum(repeat_counts), jnp.arange(BOX_COUNT)
    slot = (ends <= entry[:, None]).sum(1).clip(max=EMITTER_COUNT - 1)
    repeat = (entry - ends[slot] + repeat_counts[slot]).clip(max=MAX_REPEATS - 1)
    onset = emitters.start[slot] + repeat * emitters.period[slot] + emitters.delay[slot, repeat]
    start, stop = onset.clip(0), (onset + emitters.length[slot, repeat]).clip(max=length)
    visible, gain = (stop - start).clip(1), emitters.gain[slot, repeat]
    interference = _compute_interference(bursts, emitters, repeat_counts, length)

    def measure_component(slot: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
        """Returns the band's edges, the power, and the energy relative to the least required."""
        selected = bursts.select_metadata(slot)
        low, high = _compute_visible_band(selected, start - onset, stop - onset)
        power, density = emitters.power[slot] * gain**2, interference[slot] / selected.bandwidth
        margin = power * visible / (1 + density) / compute_min_energy(selected, visible, length)
        margin *= 2 * interference[slot] < power
        return emitters.frequency[slot] + low, emitters.frequency[slot] + high, power, margin

    next_slot = (slot + 1).clip(max=EMITTER_COUNT - 1)
    has_second = emitters.is_component[next_slot] & (next_slot > slot)
    first, second = measure_component(slot), measure_component(slot + has_second)
    low, high = jnp.minimum(first[0], second[0]), jnp.maximum(first[1], second[1])
    low, high = low.clip(-0.5), high.clip(max=0.5)
    bandwidth = jnp.maximum(high - low, jnp.minimum(3 / visible, 0.25))
    is_required = jnp.maximum(first[3], second[3]) >= 1
    is_required &= (
        (visible > 0.2 * bursts.length[slot]) | (visible > 0.2 * length) | (visible > 4e3)
    )
    weight = (repeat_counts[slot] / _FULL_WEIGHT_REPEATS).clip(1) ** -0.7
    is_used = (entry < ends[-1]) & (gain > 0) & (stop > start)
    return TrueBoxes(
        start=start * is_used,
        length=visible * is_used,
        centre=jnp.where(is_used, (low + high) / 2, 0),
        bandwidth=jnp.where(is_used, bandwidth, 0),
        snr_db=jnp.where(is_used, 10 * jnp.log10(first[2] / bandwidth), 0),
        weight=jnp.where(is_used & is_required, weight, 0),
    )


def _compute_visible_band(
    bursts: Burst, start: jax.Array, stop: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the band edges, about 0 Hz, of the samples from `start` to `stop` of each burst."""
    edges = jnp.linspace(0, 1, SEGMENT_COUNT + 1) * bursts.length[:, None]
    is_visible = (edges[:, 1:] > start[:, None]) & (edges[:, :-1] < stop[:, None])
    half = bursts.bandwidth / 2
    frequency = bursts.segment_frequency.clip(-half[:, None], half[:, None])
    low = jnp.where(is_visible, frequency, half[:, None]).min(1) - frequency.min(1) - half
    high = jnp.where(is_visible, frequency, -half[:, None]).max(1) - frequency.max(1) + half
    return low, jnp.maximum(high, low)


def _compute_interference(
    bursts: Burst, emitters: Emitters, repeat_counts: jax.Array, length: jax.Array
) -> jax.Array:
    """Returns the mean power that the other emitters put into each emitter's band."""
    slot = jnp.arange(EMITTER_COUNT)
    leader = slot - emitters.is_component
    start = emitters.start.clip(0)
    last_onset = emitters.start + (repeat_counts[leader] - 1).clip(0) * emitters.period
    stop = (last_onset + bursts.length).clip(max=length)
    shared = jnp.minimum(stop, stop[:, None]) - jnp.maximum(start, start[:, None])
    duty_cycle = jnp.where(repeat_counts[leader] > 1, bursts.length / emitters.period, 1)
    time_fraction = shared.clip(0) / (stop - start).clip(1)[:, None] * duty_cycle

    def compute_power_below(frequency: jax.Array) -> jax.Array:
        """Returns `[victim, source]` fractions of the power, below each victim's `frequency`."""
        position = (frequency[:, None] - emitters.frequency + 0.5).clip(0, 1) * SPECTRUM_BINS
        index = position.astype(int).clip(max=SPECTRUM_BINS - 1)
        below, above = (bursts.cumulative_power[slot, index + i] for i in (0, 1))
        return below + (above - below) * (position - index)

    half = bursts.bandwidth / 2
    in_band = compute_power_below(emitters.frequency + half)
    in_band -= compute_power_below(emitters.frequency - half)
    # A much narrower emitter leaves most of the band clear.
    in_band *= (4 * bursts.bandwidth / bursts.bandwidth[:, None]).clip(max=1)
    is_other = (leader != leader[:, None]) & emitters.is_active
    return (is_other * time_fraction * in_band.clip(0) * emitters.power).sum(1)
