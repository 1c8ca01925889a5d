"""Estimates the type, mean and levels of one emitter's pulse repetition interval (PRI).

A gap is the time between consecutive received pulses. An interval is a gap that contains no missed
pulse. In the helper functions, `gaps` is NaN where a pulse was missed.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Maximum number of gaps that are analysed.
_MAX_GAP_COUNT = 20_000
# Minimum number of gaps from which a pattern is identified.
_MIN_GAP_COUNT = 8
# Maximum number of intervals in the cycle of a stagger.
_MAX_STAGGER_LENGTH = 32
# Minimum number of evenly spaced intervals in a ramp. Fewer are a stagger, unless there are at
# least four and they span more than an octave.
_MIN_RAMP_LENGTH = 6
# Minimum period of a sinusoidal wobble, in intervals.
_MIN_WOBBLE_PERIOD = 8
# Maximum relative standard deviation at which a PRI without a pattern is classified as constant.
_MAX_CONSTANT_DEVIATION = 0.01
# Minimum timing error, as a fraction of the mean PRI. Smaller differences are due to rounding.
_MIN_RELATIVE_ERROR = 2e-4
# Maximum prediction error of a pattern, as a fraction of the spread of the intervals.
_MAX_PREDICTION_ERROR = 0.4
# A gap is short if it is at most this fraction of the median. A single train has few such gaps.
_SHORT_GAP_RATIO = 0.4
# Half-width of a PRI level, in timing errors.
_LEVEL_HALF_WIDTH = 4
# Fraction above which a property is taken to hold for the majority of the intervals.
_MAJORITY_FRACTION = 0.7
# Error of an interval due to quantised arrival times, as a fraction of the time resolution.
_QUANTIZATION_ERROR = 0.6
# Fractions of the mean PRI below which a step is attributed to the receiver's time resolution and
# not to a stagger. The second applies to a step that is a power of ten.
_MAX_RELATIVE_RESOLUTION, _MAX_DECIMAL_RESOLUTION = 0.005, 0.05


class PriPattern(NamedTuple):
    """The pattern of one emitter's intervals, in the time unit of its arrival times."""

    pri_type: str
    # The mean interval, excluding the gaps that contain missed pulses.
    pri: float | None = None
    levels: tuple[float, ...] | None = None


def compute_short_gap_fraction(times: np.ndarray) -> float:
    """Returns the fraction of gaps that are short: near 0 for one emitter, about 0.2 for two.

    `times` is `[pulses]` ascending arrival times, in any unit.
    """
    gaps = np.diff(times)
    return float(np.mean(gaps <= _SHORT_GAP_RATIO * np.median(gaps)))


def classify_pri(times: np.ndarray) -> PriPattern:
    """Returns the PRI pattern of one emitter.

    Args:
      times: `[pulses]` arrival times, in any unit. Some pulses may be missing, and some may belong
        to another emitter.
    """
    gaps = np.diff(np.unique(times))[:_MAX_GAP_COUNT]
    if len(gaps) < 2:
        return PriPattern("unknown", float(gaps[0]) if len(gaps) else None)
    gaps = np.where(gaps < _estimate_max_interval(gaps), gaps, np.nan)
    intervals = gaps[np.isfinite(gaps)]
    mean, resolution = float(intervals.mean()), _estimate_time_resolution(gaps)

    # Compute the errors of predicting an interval from the one at each lag, and by linear
    # extrapolation from the previous two.
    lag_errors = np.array(
        [_estimate_lag_error(gaps, lag) for lag in range(1, _MAX_STAGGER_LENGTH + 1)]
    )
    linear_error = _estimate_error(np.diff(_extract_complete_runs(gaps, 3), 2)) / np.sqrt(3)
    error = max(
        min(lag_errors.min(), linear_error),
        _MIN_RELATIVE_ERROR * mean,
        _QUANTIZATION_ERROR * resolution,
    )
    # The spread is what `_estimate_error` gives for random pairs of intervals. It uses the upper
    # quartile, because the median is zero if most intervals are on one level.
    spread = (
        np.quantile(abs(intervals - np.random.default_rng(0).permutation(intervals)), 0.75) / 1.7
    )
    if error > _MAX_PREDICTION_ERROR * spread:
        return _classify_unordered(intervals, resolution)

    levels = _find_levels(intervals, error, resolution)
    if len(levels) > 1 and _is_dwell(levels, gaps):
        return PriPattern("dwell", mean, levels)
    period = 1 + int(np.argmax(lag_errors < 2 * error))
    if period > 1 and (
        period < _MIN_WOBBLE_PERIOD or linear_error > _MAX_PREDICTION_ERROR * spread
    ):
        cycle = _estimate_cycle(gaps, period, error)
        if _is_ramp(cycle):
            return PriPattern("sliding", float(cycle.mean()))
        return PriPattern("stagger", float(cycle.mean()), tuple(cycle.tolist()))
    return PriPattern("sliding" if _is_mostly_monotonic(gaps) else "wobble", mean)


def _estimate_time_resolution(gaps: np.ndarray) -> float:
    """Returns the step to which the arrival times were quantised, or 0 if none is evident."""
    intervals = gaps[np.isfinite(gaps)]
    steps = np.diff(np.unique(intervals))
    if not len(steps := steps[steps > 1e-6 * intervals.mean()]):
        return 0.0
    resolution, relative_step = float(steps.min()), steps.min() / intervals.mean()
    step_counts = np.round(gaps / resolution)
    if np.nanmax(abs(gaps / resolution - step_counts)) > 0.05:
        return 0.0

    # Quantisation changes the sum of any number of cycles by at most one step. A dwell or a stagger
    # on the same grid repeats exactly, and no shorter cycle repeats to within one step.
    near_period = exact_period = np.inf
    for lag in range(min(_MAX_STAGGER_LENGTH, len(intervals) // 4), 0, -1):
        if len(runs := _extract_complete_runs(step_counts, 2 * lag)) >= _MIN_GAP_COUNT:
            # The columns are the sums over one cycle and over two cycles.
            sums = runs.cumsum(axis=1)[:, [lag - 1, -1]]
            spans = np.ptp(np.quantile(sums, [0.02, 0.98], axis=0), axis=0)
            near_period = lag if spans.max() <= 1 else near_period
        if len(runs := _extract_complete_runs(step_counts, lag + 1)) >= _MIN_GAP_COUNT:
            exact_period = lag if np.mean(runs[:, 0] == runs[:, -1]) > 0.98 else exact_period
    if exact_period < near_period or exact_period == near_period not in (1, np.inf):
        return 0.0
    is_decimal = abs(np.log10(resolution) - round(np.log10(resolution))) < 1e-3
    is_fine = relative_step < (_MAX_DECIMAL_RESOLUTION if is_decimal else _MAX_RELATIVE_RESOLUTION)
    return resolution if is_fine or exact_period > _MIN_WOBBLE_PERIOD * near_period else 0.0


def _classify_unordered(intervals: np.ndarray, resolution: float) -> PriPattern:
    """Returns the pattern of intervals that cannot be predicted from their predecessors."""
    mean = float(intervals.mean())
    median = np.median(intervals)
    if np.quantile(abs(intervals - median), 0.68) < max(
        _MAX_CONSTANT_DEVIATION * median, 1.1 * resolution
    ):
        return PriPattern("constant", _compute_trimmed_mean(intervals, resolution))
    if len(intervals) < _MIN_GAP_COUNT:
        return PriPattern("unknown", mean)
    # The timing error cannot be estimated from unordered intervals, so try a range of values.
    for error in np.geomspace(_MIN_RELATIVE_ERROR, 0.02, 14) * mean:
        levels = _find_levels(intervals, error, resolution)
        # The levels found in a jitter are contiguous, which gives a separation of 2.
        separation = np.diff(levels) / (_LEVEL_HALF_WIDTH * error)
        has_few_levels = (
            1 < len(levels) < len(intervals) / 6 and np.diff(levels).min() > 1.5 * resolution
        )
        if has_few_levels and separation.min() > 2.5 and separation.mean() > 4:
            return PriPattern("stagger", mean, levels)
    is_wide = np.ptp(np.quantile(intervals, [0.1, 0.9])) > 1.2 * mean
    return PriPattern("irregular" if is_wide else "jitter", mean)


def _estimate_max_interval(gaps: np.ndarray) -> float:
    """Returns the gap length at or above which a gap is assumed to contain a missed pulse."""
    low, high = np.quantile(gaps, [0.1, 0.72])
    base_interval = np.median(gaps[gaps < 1.5 * low])
    if np.mean(abs(gaps / base_interval - np.round(gaps / base_interval)) < 0.12) > 0.85:
        # The gaps are multiples of `base_interval`, however many pulses are missing.
        return 1.5 * base_interval
    centre = (low + high) / 2
    return max(1.5 * centre, 2.15 * centre - low)


def _extract_complete_runs(gaps: np.ndarray, length: int) -> np.ndarray:
    """Returns every run of `length` gaps that has no missed pulse, as `[runs, length]`."""
    runs = sliding_window_view(np.append(gaps, np.full(length, np.nan)), length)
    return runs[np.isfinite(runs).all(axis=1)]


def _estimate_error(differences: np.ndarray) -> float:
    """Returns the median of `abs(differences)`, which approximates each term's standard deviation.

    The result is infinite if there are fewer than `_MIN_GAP_COUNT` differences.
    """
    return float(np.median(abs(differences))) if len(differences) >= _MIN_GAP_COUNT else np.inf


def _estimate_lag_error(gaps: np.ndarray, lag: int) -> float:
    runs = _extract_complete_runs(gaps, lag + 1)
    # Many lags are tested, so one with few runs could have a small error at random.
    return (
        _estimate_error(runs[:, -1] - runs[:, 0])
        if len(runs) >= max(lag, len(gaps) / 20)
        else np.inf
    )


def _compute_trimmed_mean(values: np.ndarray, resolution: float) -> float:
    distance = abs(values - np.median(values))
    return float(values[distance <= max(5 * np.median(distance), 2.5 * resolution)].mean())


def _find_levels(intervals: np.ndarray, error: float, resolution: float) -> tuple[float, ...]:
    """Returns the ascending levels near which most intervals lie, or () if there are none."""
    ordered, levels, radius = np.sort(intervals), [], _LEVEL_HALF_WIDTH * error
    while len(ordered):
        first, last = np.searchsorted(ordered, [ordered - radius, ordered + radius])
        best_index = np.argmax(last - first)
        if last[best_index] - first[best_index] < max(4, 0.04 * len(intervals)):
            break
        levels.append(
            _compute_trimmed_mean(ordered[first[best_index] : last[best_index]], resolution)
        )
        ordered = np.delete(ordered, slice(first[best_index], last[best_index]))
    distance = abs(intervals[:, None] - levels).min(axis=1, initial=np.inf)
    return tuple(sorted(levels)) if np.mean(distance < radius) > _MAJORITY_FRACTION else ()


def _is_dwell(levels: tuple[float, ...], gaps: np.ndarray) -> bool:
    """Returns True if the PRI usually keeps its level, and changes level by jumps, not drift."""
    pairs = _extract_complete_runs(gaps, 2)
    nearest = abs(pairs[..., None] - levels).argmin(axis=2)
    is_transition = nearest[:, 0] != nearest[:, 1]
    if is_transition.mean() > 1 - _MAJORITY_FRACTION or not is_transition.any():
        return not is_transition.any()
    jumps = np.diff(pairs[is_transition]) / np.diff(np.take(levels, nearest[is_transition]))
    return bool(np.median(jumps) > _MAJORITY_FRACTION)


def _estimate_cycle(gaps: np.ndarray, length: int, error: float) -> np.ndarray:
    """Returns the most frequent run of `length` intervals, rotated to start at its minimum."""
    runs = _extract_complete_runs(gaps, length)[:500]
    is_similar = np.all(abs(runs - runs[:, None]) < 2 * _LEVEL_HALF_WIDTH * error, axis=2)
    cycle = runs[is_similar[is_similar.sum(axis=1).argmax()]].mean(axis=0)
    return np.roll(cycle, -cycle.argmin())


def _is_ramp(cycle: np.ndarray) -> bool:
    steps = cycle - np.roll(cycle, 1)
    is_long = len(cycle) >= _MIN_RAMP_LENGTH or (len(cycle) > 3 and cycle.max() > 2 * cycle.min())
    is_uneven = abs(steps - np.median(steps)) > 0.25 * abs(np.median(steps))
    return is_long and is_uneven.sum() == 1


def _is_mostly_monotonic(gaps: np.ndarray) -> bool:
    """Returns True if the PRI mostly rises, or mostly falls, at some lag from 1 to 7 pulses."""
    runs = (_extract_complete_runs(gaps, length) for length in range(2, 9))
    rise_fractions = [np.mean(run[:, -1] > run[:, 0]) for run in runs if len(run) > len(gaps) / 5]
    return any(max(fraction, 1 - fraction) > _MAJORITY_FRACTION for fraction in rise_fractions)
