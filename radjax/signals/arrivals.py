"""Simulated times of arrival of radar pulses, and pulse tables that interleave several emitters.

Unlike the other generators, these use NumPy: the pulse count is random, and nanosecond resolution
over several seconds exceeds the precision of float32. PRI is the pulse repetition interval.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

# The standard deviations of the receiver's measurement errors.
_TIME_ERROR_S, _FREQUENCY_ERROR_HZ, _RELATIVE_WIDTH_ERROR, _LEVEL_ERROR_DB = 50e-9, 1e6, 0.03, 1.0
_BAND_HZ, _MAX_HOP_OFFSET_HZ = (9.2e9, 9.5e9), 50e6
_PRI_S, _WIDTH_S, _LEVEL_DB = (0.1e-3, 1.2e-3), (0.5e-6, 20e-6), (15, 35)
# Antenna scanning modulates the received level sinusoidally, with an amplitude up to this maximum
# and a period in this range.
_MAX_SCAN_AMPLITUDE_DB, _SCAN_PERIOD_S = 8, (0.05, 2.0)
# The probability that an emitter has the carrier frequencies and pulse width of an earlier one.
_DUPLICATE_PROBABILITY = 0.2


def make_constant_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` intervals equal to 1, the mean PRI."""
    return np.ones(count)


def draw_jitter_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` independent intervals, uniform within a drawn bound of ±5 to ±30 %."""
    return 1 + rng.uniform(0.05, 0.3) * rng.uniform(-1, 1, count)


def draw_stagger_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` intervals that cycle through 2 to 6 PRI levels, drawn within ±30 %."""
    return np.resize(_draw_pri_levels(rng), count)


def draw_dwell_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` intervals that cycle through 2 to 6 PRI levels of 8 to 24 pulses each."""
    levels = _draw_pri_levels(rng)
    cycle = np.repeat(levels, rng.integers(8, 25, len(levels)))
    return np.resize(cycle / cycle.mean(), count)


def draw_sliding_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` intervals that follow a rising or falling sawtooth.

    The sawtooth spans 30 to 100 % of the mean PRI, and its period is 10 to 40 pulses.
    """
    ramp = np.linspace(-0.5, 0.5, rng.integers(10, 41)) * rng.choice([-1, 1])
    return np.resize(1 + rng.uniform(0.3, 1) * ramp, count)


def draw_wobble_intervals(rng: Generator, count: int) -> np.ndarray:
    """Returns `[count]` intervals that vary sinusoidally by ±5 to ±30 %, every 10 to 40 pulses."""
    phase = np.arange(count) / rng.uniform(10, 40) + rng.uniform()
    return 1 + rng.uniform(0.05, 0.3) * np.sin(2 * np.pi * phase)


# The generator of each PRI type, which returns `[count]` intervals relative to the mean PRI.
PRI_GENERATORS: dict[str, Callable[[Generator, int], np.ndarray]] = {
    "constant": make_constant_intervals,
    "jitter": draw_jitter_intervals,
    "stagger": draw_stagger_intervals,
    "dwell": draw_dwell_intervals,
    "sliding": draw_sliding_intervals,
    "wobble": draw_wobble_intervals,
}


def draw_arrival_times(rng: Generator, pri_type: str, pri: float, duration: float) -> np.ndarray:
    """Returns the ascending times of arrival of one emitter, from 0 up to `duration`.

    Args:
      rng: the random number generator.
      pri_type: a key of `PRI_GENERATORS`.
      pri: the mean PRI, in any unit of time.
      duration: the observation time, in the unit of `pri`.
    """
    # The lead-in exceeds the longest PRI cycle, so a train can start at any phase of its cycle.
    lead_in_pulses = 150
    intervals = pri * PRI_GENERATORS[pri_type](rng, int(1.1 * duration / pri) + 2 * lead_in_pulses)
    times = np.cumsum(intervals) - rng.uniform(1, lead_in_pulses) * pri
    return times[(times >= 0) & (times < duration)]


def pulse_table(
    rng: Generator,
    emitters: int,
    duration_s: float = 0.25,
    max_drop_probability: float = 0.15,
    spurious_fraction: float = 0.03,
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Simulates the pulses of several X-band radars, as a receiver measures them.

    Args:
      rng: the random number generator.
      emitters: the number of radars.
      duration_s: the observation time, in seconds.
      max_drop_probability: the upper bound of the probability that a pulse is missed, which is
        drawn uniformly for each emitter.
      spurious_fraction: the fraction of the rows that belong to no emitter.

    Returns:
      The table and the PRI type of each emitter. The table is sorted by time, and has the
        `[pulses]` columns `start_s`, `frequency_hz`, `duration_s`, `snr_db` and `emitter`, which is
        -1 for a spurious pulse.
    """
    pri_types = [str(pri_type) for pri_type in rng.choice(list(PRI_GENERATORS), emitters)]
    radars: list[tuple[np.ndarray, np.ndarray]] = []
    rows = []
    for emitter, pri_type in enumerate(pri_types):
        is_duplicate = radars and rng.uniform() < _DUPLICATE_PROBABILITY
        radars.append(
            radars[rng.integers(emitter)] if is_duplicate else _draw_carriers_and_width(rng)
        )
        times = draw_arrival_times(rng, pri_type, float(_draw_log_uniform(rng, _PRI_S)), duration_s)
        times = times[rng.uniform(size=len(times)) >= rng.uniform(0, max_drop_probability)]
        rows.append(_simulate_measurements(rng, times, *radars[-1], emitter))
    rows.append(
        _draw_spurious_pulses(
            rng,
            round(sum(map(len, rows)) * spurious_fraction / (1 - spurious_fraction)),
            duration_s,
        )
    )
    table = np.concatenate(rows)
    *measurements, emitter_index = table[np.argsort(table[:, 0])].T
    column_names = ("start_s", "frequency_hz", "duration_s", "snr_db", "emitter")
    return dict(
        zip(column_names, [*measurements, emitter_index.astype(int)], strict=True)
    ), pri_types


def _draw_pri_levels(rng: Generator) -> np.ndarray:
    levels = rng.uniform(0.7, 1.3, rng.integers(2, 7))
    return levels / levels.mean()


def _draw_log_uniform(rng: Generator, limits: tuple[float, float], shape: tuple = ()) -> np.ndarray:
    return np.exp(rng.uniform(np.log(limits[0]), np.log(limits[1]), shape))


def _draw_carriers_and_width(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns an emitter's 1, 3 or 8 carrier frequencies in hertz, and pulse width in seconds."""
    carrier_count = rng.choice([1, 3, 8])
    offsets = rng.uniform(-_MAX_HOP_OFFSET_HZ, _MAX_HOP_OFFSET_HZ, carrier_count) * (
        carrier_count > 1
    )
    return rng.uniform(*_BAND_HZ) + offsets, _draw_log_uniform(rng, _WIDTH_S)


def _simulate_measurements(
    rng: Generator, times: np.ndarray, carriers: np.ndarray, width: np.ndarray, emitter: int
) -> np.ndarray:
    """Returns the `[len(times), 5]` table rows of one emitter, with measurement errors."""
    scan = np.sin(2 * np.pi * (times / _draw_log_uniform(rng, _SCAN_PERIOD_S) + rng.uniform()))
    level = rng.uniform(*_LEVEL_DB) + rng.uniform(0, _MAX_SCAN_AMPLITUDE_DB) * scan
    return np.column_stack(
        [
            rng.normal(times, _TIME_ERROR_S),
            rng.normal(rng.choice(carriers, len(times)), _FREQUENCY_ERROR_HZ),
            width * rng.normal(1, _RELATIVE_WIDTH_ERROR, len(times)),
            rng.normal(level, _LEVEL_ERROR_DB),
            np.full(len(times), emitter),
        ]
    )


def _draw_spurious_pulses(rng: Generator, count: int, duration_s: float) -> np.ndarray:
    """Returns `[count, 5]` table rows of independent pulses that belong to no emitter."""
    return np.column_stack(
        [
            rng.uniform(0, duration_s, count),
            rng.uniform(*_BAND_HZ, count),
            _draw_log_uniform(rng, _WIDTH_S, (count,)),
            rng.uniform(*_LEVEL_DB, count),
            np.full(count, -1),
        ]
    )
