"""Which bursts of a bank a scene holds, and their times, frequencies and powers."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.signals import draws
from radjax.signals.wideband.bursts import Burst
from radjax.signals.wideband.receiver import MAX_SPUR_POWER

EMITTER_COUNT = 40  # in a scene, at most
MAX_REPEATS = 1024  # of one emitter's burst
_MIN_CYCLES = 25  # time-bandwidth product of a visible part that still shows a modulation
_COMPONENT_RANGE_DB = 8.0  # between the components of one pulse


class Emitters(NamedTuple):
    """Arrays with `EMITTER_COUNT` entries. Repeat k starts at `start + k * period + delay[k]`."""

    is_active: jax.Array
    is_component: jax.Array  # it is the second component of the preceding emitter's pulses
    row: jax.Array  # index into the bank
    start: jax.Array
    period: jax.Array
    delay: jax.Array  # [emitters, MAX_REPEATS]
    length: jax.Array  # [emitters, MAX_REPEATS]; a repeat may be shorter than the burst
    gain: jax.Array  # [emitters, MAX_REPEATS] relative amplitude; 0 for a missing repeat
    frequency: jax.Array
    power: jax.Array  # relative to the noise in the whole band


class _Schedule(NamedTuple):
    start: jax.Array
    stop: jax.Array  # of the last repeat
    period: jax.Array
    delay: jax.Array
    length: jax.Array
    gain: jax.Array


@dataclass(frozen=True)
class Layout:
    """Each field is the relative frequency of a kind of scene."""

    empty: float = 0.05
    single: float = 0.31  # one emitter, which may fill the passband or the recording
    sparse: float = 0.15  # 2 to 4 emitters
    crowded: float = 0.22  # 5 to 16 emitters
    raster: float = 0.27  # up to `EMITTER_COUNT` like channels on a raster, and a few others

    def __post_init__(self) -> None:
        weights = asdict(self)
        is_valid = min(weights.values()) >= 0 and sum(weights.values()) > 0
        require(is_valid, f"data.layout needs weights from 0 up and one above 0, got {weights}")

    def draw_emitters(
        self, key: jax.Array, bank: Burst, passband: jax.Array
    ) -> tuple[Emitters, jax.Array]:
        """Returns the emitters within `passband`, and the length of the recording in samples."""
        sampler, slot = draws.Sampler(key), jnp.arange(EMITTER_COUNT)
        size = bank.samples.shape[1]
        kind = _select_index(sampler.draw_uniform(), jnp.array(list(asdict(self).values())))
        is_single, is_raster = kind == 1, kind == 4
        counts = [
            0,
            1,
            sampler.draw_uniform(2, 5),
            sampler.draw_uniform(5, 17),
            sampler.draw_log_uniform(4, len(slot)),
        ]
        count = jnp.array(counts, float)[kind].astype(int)
        is_channel = is_raster & (slot < count)
        count += is_raster * sampler.draw_index(3)
        is_short = sampler.draw_bernoulli(jnp.array([0.4, 0.7, 0.45, 0.25, 0.3])[kind])
        min_length = jnp.where(is_single, sampler.draw_choice([100, 1500, 15_000, 15_000]), 8000)
        length = jnp.where(is_short, sampler.draw_log_uniform(min_length, size), size).astype(int)

        row, is_active = _select_rows(
            sampler.draw_key(), bank, passband, length, is_single, is_channel
        )
        # The pulses of an odd slot may share the timing of the slot before it.
        leader = slot - slot % 2
        has_companion = jax.random.bernoulli(
            sampler.draw_key(), jnp.where(is_single, 0.45, 0.15), row.shape
        )
        is_companion = (slot > leader) & (has_companion & bank.is_pulse[row])[leader]
        same_length = bank.is_pulse & (bank.length == bank.length[row[leader], None])
        same_length &= bank.bandwidth < passband[1] - passband[0]
        other = jax.vmap(_select_index)(
            jax.random.uniform(sampler.draw_key(), row.shape), same_length
        )
        row, leader = jnp.where(is_companion, other, row), jnp.where(is_companion, leader, slot)
        is_active = (is_active & (slot < count))[leader]
        bursts = bank.select_metadata(row)

        is_cut = is_single & sampler.draw_bernoulli(0.08) & (bursts.length[0] < size // 4)
        length = jnp.where(is_cut, bursts.length[0].clip(32), length)
        keys = jax.random.split(sampler.draw_key(), len(slot))
        schedule = jax.vmap(_draw_schedule, (0, 0, None, None))(keys, bursts, length, size)
        schedule = jax.tree.map(lambda x: x[leader], schedule)
        is_component = is_companion & jax.random.bernoulli(sampler.draw_key(), 0.75, row.shape)
        lag = draws.draw_uniform_array(sampler.draw_key(), 0.25, 1.3, row.shape) * bursts.length
        start = jnp.where(is_cut, 0, schedule.start) + (is_companion & ~is_component) * lag
        schedule = schedule._replace(start=start.astype(int), delay=schedule.delay * ~is_cut)

        frequency = _draw_frequencies(sampler.draw_key(), bursts, passband, is_single, is_channel)
        visible = jnp.minimum(bursts.length, length)
        power = _draw_powers(sampler.draw_key(), bursts, visible, length, is_channel)
        ratio_db = draws.draw_uniform_array(
            sampler.draw_key(), -_COMPONENT_RANGE_DB, 2.0, row.shape
        )
        power = jnp.where(is_component, power[leader] * 10 ** (ratio_db / 10), power)

        # A steady line at 0 Hz is the receiver's DC offset.
        is_active &= (abs(frequency) + bursts.bandwidth > 1e-4 + 6 / length) | (
            2 * visible < length
        )
        is_active &= abs(frequency - passband.mean()) < (passband[1] - passband[0]) / 2
        collides = _find_collisions(sampler.draw_key(), bursts, schedule, frequency, length)
        collides &= (leader[:, None] != leader) | ~is_component[:, None]
        candidates = is_active
        for _ in range(3):  # Each odd iteration gives a larger set without collisions.
            is_active = candidates & ~(jnp.tril(collides, -1) & is_active).any(1)
        is_active &= is_active[leader]
        timing = (schedule.start, schedule.period, schedule.delay, schedule.length, schedule.gain)
        return Emitters(is_active, is_component & is_active, row, *timing, frequency, power), length


def compute_min_energy(bursts: Burst, visible: jax.Array, length: jax.Array) -> jax.Array:
    """Returns the energy, over the noise density, from which each burst must be detected.

    Args:
      visible: the samples of each burst that lie within the recording.
      length: the samples of the recording.
    """
    cycle_count = jnp.maximum(bursts.bandwidth * visible, 1)
    is_steady = visible > 0.8 * length
    # A radar pulse fills few cells of its box. A steady signal must exceed the floor's ripple.
    radio = jnp.maximum(
        40 + 9 * jnp.sqrt(cycle_count), jnp.where(is_steady, 2.5, 0.5) * cycle_count
    )
    energy = jnp.where(bursts.is_pulse, 45 + 3.5 * jnp.sqrt(cycle_count), radio)
    above_spurs = jnp.where(cycle_count < _MIN_CYCLES, 2, 0.3) * MAX_SPUR_POWER * visible
    above_impulses = jnp.where(visible < 12, 600, 0)
    return jnp.maximum(energy, jnp.maximum(is_steady * above_spurs, above_impulses))


def _select_index(uniform: jax.Array, weights: jax.Array) -> jax.Array:
    """Returns an index with a probability proportional to `weights`, given a draw from 0..1."""
    total = jnp.cumsum(weights.astype(float))
    return (total <= uniform * total[-1]).sum().clip(max=len(total) - 1)


def _select_rows(
    key: jax.Array,
    bank: Burst,
    passband: jax.Array,
    length: jax.Array,
    is_single: jax.Array,
    is_channel: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Returns a row of the bank for each emitter, and whether any row was suitable for it."""
    sampler, width = draws.Sampler(key), passband[1] - passband[0]
    is_steady = bank.length == bank.samples.shape[1]
    cycle_count = bank.bandwidth * bank.length
    shows_modulation = (bank.bandwidth * length > 2 * _MIN_CYCLES) | (cycle_count < _MIN_CYCLES)
    fits = (bank.length < 1.3 * length) | (is_steady & shows_modulation)
    fits &= (bank.bandwidth < width) & (bank.duty_cycle > 0.03)

    is_prominent = (bank.bandwidth > 0.12 * width) | sampler.draw_bernoulli(0.55)
    is_prominent &= (bank.length > length / 30) | sampler.draw_bernoulli(0.5)
    channel_width = sampler.draw_log_uniform(jnp.maximum(6e-4, 80 / length), 0.13 * width)
    channel_width = jnp.minimum(channel_width, sampler.draw_log_uniform(channel_width / 8, 0.3))
    is_like = (bank.bandwidth < channel_width) & (bank.bandwidth > channel_width / 2)
    is_like |= (
        sampler.draw_bernoulli(0.3) * (bank.bandwidth < channel_width) * sampler.draw_bernoulli(0.7)
    )
    is_like &= ~bank.is_pulse & (
        bank.length > length * sampler.draw_choice([0.01, 0.25, 0.25, 0.25, 0.99])
    )
    weights = fits & jnp.where(is_channel[:, None], is_like, is_prominent | ~is_single)
    rows = jax.vmap(_select_index)(
        jax.random.uniform(sampler.draw_key(), is_channel.shape), weights
    )
    return rows, weights.any(1)


def _draw_schedule(key: jax.Array, burst: Burst, length: jax.Array, size: int) -> _Schedule:
    """Draws when one emitter transmits, in a recording of `length` of the `size` samples."""
    sampler, repeat = draws.Sampler(key), jnp.arange(MAX_REPEATS)
    # A gap must be longer than the burst's own pauses, and than its bandwidth can resolve.
    has_pauses = ~burst.is_pulse & (burst.duty_cycle < 0.85)
    min_gap = jnp.where(has_pauses, 0.2, 0.035) * burst.length
    min_gap += jnp.where(burst.is_pulse, 20, jnp.minimum(8 / burst.bandwidth, 0.5 * burst.length))
    min_gap = jnp.maximum(min_gap, 150 - burst.length)
    gap = min_gap + sampler.draw_log_uniform(0.01, 20) * burst.length
    gap += sampler.draw_bernoulli(0.6) * sampler.draw_log_uniform(100, 30_000)
    repeats = sampler.draw_bernoulli(jnp.where(burst.is_pulse, 0.5, 0.4)) & (
        3 * burst.length < length
    )
    period = jnp.where(repeats, burst.length + gap, 2 * size).astype(int)
    is_endless = sampler.draw_bernoulli(jnp.where(burst.is_pulse, 0.7, 0.3))
    count = jnp.where(is_endless, MAX_REPEATS, sampler.draw_log_uniform(2, 40)).astype(int)

    extent = jnp.minimum(repeats * (count - 1.0) * period + burst.length, length)
    overhang = sampler.draw_bernoulli(0.35) * 0.8 * burst.length
    start = sampler.draw_uniform(-overhang, jnp.maximum(length - extent, 0) + overhang)
    start = jnp.where(repeats & (extent == length), sampler.draw_uniform(-0.5, 1) * period, start)
    start = jnp.where(burst.length == size, 0, start.clip(max=length - 0.2 * burst.length))

    jitter, loss, shortening = jax.random.uniform(sampler.draw_key(), (3, MAX_REPEATS))
    stagger_length = jnp.where(sampler.draw_bernoulli(0.4), 2 + sampler.draw_index(5), MAX_REPEATS)
    max_delay = repeats * sampler.draw_bernoulli(0.5) * sampler.draw_uniform() * (gap - min_gap)
    is_sent = (repeat < count) & (
        loss >= repeats * sampler.draw_bernoulli(0.25) * sampler.draw_uniform(0, 0.55)
    )
    scan = jnp.sin(
        repeat * period / length * sampler.draw_uniform(1, 12) + sampler.draw_uniform(0, 6)
    )
    gain = is_sent * 10 ** (
        repeats * sampler.draw_bernoulli(0.25) * sampler.draw_uniform(0, 0.4) * scan
    )
    stop = jnp.minimum(start + repeats * count.astype(float) * period + burst.length, length)
    delay = (max_delay * jitter[repeat % stagger_length]).astype(int)
    has_variable_length = repeats & ~burst.is_pulse & ~has_pauses & sampler.draw_bernoulli(0.4)
    has_variable_length &= burst.bandwidth * burst.length > 4 * _MIN_CYCLES
    lengths = (burst.length * (1 - has_variable_length * 0.8 * shortening**2)).astype(int)
    return _Schedule(start, stop, period, delay, lengths, gain)


def _draw_frequencies(
    key: jax.Array, bursts: Burst, passband: jax.Array, is_single: jax.Array, is_channel: jax.Array
) -> jax.Array:
    """Returns each emitter's centre frequency."""
    sampler, (low, high) = draws.Sampler(key), passband
    position, step, error = jax.random.uniform(sampler.draw_key(), (3, EMITTER_COUNT))
    position = 2 * position - 1
    is_tuned = (jnp.arange(EMITTER_COUNT) == 0) & sampler.draw_bernoulli(
        jnp.where(is_single, 0.5, 0.15)
    )
    position *= jnp.where(
        is_tuned, sampler.draw_bernoulli(0.7) * sampler.draw_log_uniform(0.003, 0.5), 1
    )
    margin = bursts.bandwidth * jnp.where(error < 0.05, 0.25, 0.5)
    anywhere = passband.mean() + position * ((high - low) / 2 - margin).clip(0)

    spacing = jnp.maximum((is_channel * bursts.bandwidth).max(), 7e-4)
    spacing *= sampler.draw_log_uniform(1.15, sampler.draw_choice([1.8, 2.5, 5.0]))
    max_step = ((high - low) / spacing / is_channel.sum().clip(1)).clip(1) * sampler.draw_uniform(
        0, 4
    )
    steps = 1 + jnp.floor(max_step * ((step - 0.5) * 2).clip(0))
    is_off_raster = sampler.draw_bernoulli(0.25)
    offsets = spacing * jnp.cumsum(is_channel * (steps + is_off_raster * error))
    room = (high - low - offsets[-1]).clip(0)
    channels = low + sampler.draw_uniform() * room + offsets - spacing / 2
    # A receiver is often tuned to one of the channels.
    channels -= sampler.draw_bernoulli(0.3) * (channels[0] % spacing)
    return jnp.where(is_channel, channels, anywhere)


def _draw_powers(
    key: jax.Array, bursts: Burst, visible: jax.Array, length: jax.Array, is_channel: jax.Array
) -> jax.Array:
    """Returns each emitter's power, relative to the noise in the whole band."""
    sampler = draws.Sampler(key)
    level, margin, is_weak = jax.random.uniform(sampler.draw_key(), (3, EMITTER_COUNT))
    weakest_db, range_db = sampler.draw_uniform(3, 22), sampler.draw_uniform(6, 32)
    weakest_db += (sampler.draw_bernoulli(0.15) & ~is_channel.any()) * sampler.draw_uniform(0, 25)
    is_over_whole_band = sampler.draw_bernoulli(0.25) & ~is_channel.any()
    bandwidth = jnp.where(is_over_whole_band, 0.2, bursts.bandwidth)
    power = bandwidth * 10 ** ((weakest_db + range_db * level) / 10)
    threshold = compute_min_energy(bursts, visible, length) / visible
    near_threshold = threshold * 0.8 * 8**margin
    weak_fraction = jnp.where(bursts.is_pulse, 0.35, 0.12)
    return jnp.where(is_weak < weak_fraction, near_threshold, power.clip(threshold * 100**margin))


def _find_collisions(
    key: jax.Array, bursts: Burst, schedule: _Schedule, frequency: jax.Array, length: jax.Array
) -> jax.Array:
    """Returns `[emitters, emitters]`: whether two are too close to be labelled separately."""
    sampler = draws.Sampler(key)
    visible = jnp.minimum(bursts.length, length)
    width = jnp.maximum(bursts.bandwidth, jnp.minimum(24 / visible, 0.25))
    distance = abs(frequency - frequency[:, None])
    margin = 100 + 0.06 * jnp.minimum(visible, visible[:, None])
    starts_before_end = schedule.start < schedule.stop[:, None] + margin
    collides = (
        starts_before_end & starts_before_end.T & (distance < 0.56 * (width + width[:, None]))
    )
    # Short pulses may lie inside a longer signal or between another radar's, and cross a line.
    is_brief = (bursts.length < 0.1 * jnp.minimum(schedule.period, length)) & bursts.is_pulse
    is_train = schedule.period < length
    is_longer = (visible > 10 * visible[:, None]) | (is_brief & is_train)
    crosses_line = bursts.is_pulse[:, None] & (width[:, None] > 20 * width) & (visible == length)
    may_overlap = (is_brief[:, None] & is_longer) | crosses_line
    return collides & ~(sampler.draw_bernoulli(0.4) & (may_overlap | may_overlap.T))
