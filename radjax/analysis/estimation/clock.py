"""Chip clock recovery: estimates the boundaries of the chips of a pulse.

A clock divides the samples into chips, and each chip is modelled as one tone with an independent
phase. The best clock maximises the explained energy minus a penalty on the number of chips.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from radjax.analysis.estimation.fit import compute_phasor

# Minimum length of a chip, in samples.
_MIN_CHIP_LENGTH = 2
# Range of the distance from an end of the samples inwards to the pulse edge, as a fraction of the
# length. A negative distance puts the edge outside the samples.
_EDGE_OFFSET_RANGE = (-0.07, 0.1)
# Spacing of neighbouring candidate clocks, in chips.
_CLOCK_GRID_STEP = 0.2
# Fraction of the explained energy that is subtracted per unit of ln(chip count). It offsets what a
# faster clock gains from its finer time resolution.
_CHIP_COUNT_PENALTY = 0.05
# Minimum visible fraction of a chip at an edge. A shorter fragment may be due to clock error.
_MIN_PARTIAL_CHIP_FRACTION = 0.3
# Chip count below which the grid of candidate chip rates is twice as dense.
_DENSE_GRID_CHIP_COUNT = 16


class Clock(NamedTuple):
    """Chip boundaries at `offset + k * period`, both given as fractions of the pulse length."""

    offset: float
    period: float

    def compute_bounds(self, length: int) -> np.ndarray:
        """Returns the ascending indices of the chip boundaries, including 0 and `length`."""
        ticks = np.arange(self.offset % self.period - self.period, 1 + self.period, self.period)
        return np.unique(np.rint(ticks.clip(0, 1) * length).astype(int))


def compute_cumulative_correlations(
    pulse: np.ndarray, tones: np.ndarray, step_count: int
) -> np.ndarray:
    """Correlates a pulse with each tone, from sample 0 to each of a set of evenly spaced indices.

    Args:
      pulse: `[length]` IQ samples.
      tones: `[tones]` normalised frequencies.
      step_count: the number of segments into which the pulse is divided.

    Returns:
      `[tones, step_count + 1]` complex correlations, of which the first column is zero.
    """
    bounds = np.arange(step_count + 1) * len(pulse) // step_count
    offsets = np.arange(np.diff(bounds).max())
    segments = pulse.take(bounds[:-1, None] + offsets, mode="clip")
    segments *= offsets < np.diff(bounds)[:, None]
    correlations = (compute_phasor(-tones[:, None] * offsets) @ segments.T) * compute_phasor(
        -tones[:, None] * bounds[:-1]
    )
    return np.cumulative_sum(correlations, axis=1, include_initial=True)


def _compute_max_correlations(
    correlations: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Returns the correlation magnitude of the best tone between each start and stop."""
    return abs(correlations.T[stops] - correlations.T[starts]).max(-1)


def find_clock(
    correlations: np.ndarray, length: int, max_chip_count: int, noise_power: float
) -> Clock:
    """Returns the candidate clock with the highest penalised explained energy.

    Args:
      correlations: `[tones, steps + 1]`, from `compute_cumulative_correlations`.
      length: the pulse length in samples.
      max_chip_count: the approximate upper limit on the number of chips in the pulse.
      noise_power: the noise power per sample.
    """
    clocks, spans, span_indices, clock_indices = _enumerate_clocks(
        max_chip_count, correlations.shape[1] - 1
    )
    # All chips have one amplitude. Otherwise a faster clock would gain by fitting filter ripple.
    explained = (
        np.bincount(clock_indices, _compute_max_correlations(correlations, *spans)[span_indices])
        ** 2
        / length
    )
    chip_counts = np.bincount(clock_indices)
    explained *= chip_counts <= length / _MIN_CHIP_LENGTH + 2
    # This is the energy that a free phase and tone per chip explain in pure noise.
    noise_energy = noise_power * (1.5 + np.log(len(correlations))) * chip_counts
    penalty = noise_energy + _CHIP_COUNT_PENALTY * explained * np.log(chip_counts)
    return clocks[int(np.argmax(explained - penalty))]


@cache
def _enumerate_clocks(
    max_chip_count: int, step_count: int
) -> tuple[list[Clock], np.ndarray, np.ndarray, np.ndarray]:
    """Enumerates the clocks that have a chip boundary near both ends of the pulse.

    Returns:
      The clocks; the `[2, spans]` start and stop steps of their distinct chips; and, for every chip
      of every clock, the index of its span and the index of its clock.
    """
    low, high = _EDGE_OFFSET_RANGE
    dense_rates = np.arange(2.5, _DENSE_GRID_CHIP_COUNT, _CLOCK_GRID_STEP / 2)
    clocks = [
        Clock(offset / rate, 1 / rate)
        for rate in np.append(
            dense_rates, np.arange(_DENSE_GRID_CHIP_COUNT, max_chip_count + 1, _CLOCK_GRID_STEP)
        )
        for offset in np.arange(max(low * rate, -0.5), min(high * rate, 0.5), _CLOCK_GRID_STEP / 2)
        if (rate - offset - low * rate) % 1 < (high - low) * rate
    ]
    bounds = [clock.compute_bounds(step_count) for clock in clocks]
    span_keys = np.hstack([edges[:-1] * (step_count + 1) + edges[1:] for edges in bounds])
    unique_keys, span_indices = np.unique(span_keys, return_inverse=True)
    clock_indices = np.repeat(np.arange(len(clocks)), [len(edges) - 1 for edges in bounds])
    return clocks, np.array(np.divmod(unique_keys, step_count + 1)), span_indices, clock_indices


def refine_clock(clock: Clock, correlations: np.ndarray) -> Clock:
    """Returns `clock` with its first and last boundaries optimised on successively finer grids.

    `correlations` is `[tones, steps + 1]`, from `compute_cumulative_correlations`.
    """
    chip_count, step_count = round(1 / clock.period), correlations.shape[1] - 1
    offset, period = clock
    for radius in _CLOCK_GRID_STEP / np.array([1, 4, 12]):
        start_shifts, stop_shifts = np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1) * radius * period
        offsets, periods = offset + start_shifts, period + (stop_shifts - start_shifts) / chip_count
        ticks = offsets[:, None] + periods[:, None] * np.arange(-2, chip_count + 3)
        bounds = np.rint(ticks.clip(0, 1) * step_count).astype(int)
        magnitudes = _compute_max_correlations(correlations, bounds[:, :-1], bounds[:, 1:])
        energies = magnitudes**2 / np.diff(bounds).clip(1)
        best_index = energies.sum(1).argmax()
        offset, period = offsets[best_index], periods[best_index]
    return Clock(offset, period)


def find_active_chips(correlations: np.ndarray, bounds: np.ndarray, clock: Clock) -> np.ndarray:
    """Returns a `[chips]` mask of the chips that lie between the edges of the pulse.

    Args:
      correlations: `[chips]` correlation of each chip with its tone.
      bounds: `[chips + 1]` chip boundaries, in samples.
      clock: the clock that produced `bounds`.
    """
    widths = np.diff(bounds)
    amplitudes = abs(correlations) / widths
    is_visible = widths > _MIN_PARTIAL_CHIP_FRACTION * clock.period * bounds[-1]
    is_on = is_visible & (amplitudes >= np.median(amplitudes[is_visible]) / 2)
    return np.logical_or.accumulate(is_on) & np.logical_or.accumulate(is_on[::-1])[::-1]
