"""Proposes initial pulse repetition interval (PRI) models from the gaps between pulses.

All times are in spacings. The spacing is the mean gap between consecutive pulses.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import xlogy

from radjax.analysis.trains.markov import FEATURE_COUNT, MAX_LAG, STATE_COUNT, PriModel

# Maximum PRI, in spacings. The fastest of n interleaved trains has a PRI of at most n spacings.
_MAX_PRI = 12.0
# Minimum PRI, in spacings.
_MIN_PRI = 0.3
# Half-widths, in spacings, at which the gap histogram is searched for peaks.
_PEAK_HALF_WIDTHS = 0.25 ** np.arange(1, 5)
# Log-likelihood ratio, in nats, above which a count of gaps is a peak.
_MIN_PEAK_SIGNIFICANCE = 7.0
# Number of intervals, a prime, over which a constant-PRI train must remain periodic.
_PERIODICITY_TEST_INTERVALS = 17
# Bin width, in spacings, of the joint histogram of consecutive gaps.
_HISTOGRAM_BIN_WIDTH = 1 / 16
# Standard deviation, in bins, of the Gaussian that smooths the joint histogram of consecutive gaps.
_SMOOTHING_SIGMA = 1.5
# Maximum number of proposals of each kind that are derived from the gaps.
_PROPOSALS_PER_KIND = 3
# Mean PRIs, in spacings, of the wide-jitter proposals, and their relative standard deviation.
_JITTER_MEANS, _JITTER_DEVIATION = (1.7, 2.6, 4.0), 0.15
# Mean PRIs, in spacings, of the proposals for wobble, sliding and dwell patterns.
_MODULATED_PRI_MEANS = np.geomspace(1.3, 8, 6)
# Relative range to each side of the mean that a wobble, sliding or dwell proposal covers.
_PRI_MODULATION_DEPTH = 0.35


def propose_constant_pri_models(times: np.ndarray) -> Iterator[tuple[PriModel, float]]:
    """Yields models for the shortest constant PRIs, each with its peak's excess pair count.

    `times` is `[pulses]` ascending arrival times, in spacings.
    """
    peaks = sorted(zip(*_find_gap_peaks(times), strict=True))
    periodic_peaks = (peak for peak in peaks if _is_periodic(times, *peak))
    for level, half_width, pair_count in islice(periodic_peaks, _PROPOSALS_PER_KIND):
        yield _build_single_state_model(level, half_width / 2), pair_count


def propose_patterned_pri_models(times: np.ndarray) -> Iterator[PriModel]:
    """Yields models from the gap peaks, from sequences of gaps, and from a fixed grid of PRIs.

    `times` is `[pulses]` ascending arrival times, in spacings.
    """
    levels, half_widths, _ = _find_gap_peaks(times)
    if len(levels):
        for selected in (np.arange(len(levels))[:STATE_COUNT], np.argsort(levels)[:STATE_COUNT]):
            yield _build_model(
                levels[selected], half_widths[selected] / 2, np.ones((len(selected),) * 2)
            )
    for level, half_width in zip(
        levels[:_PROPOSALS_PER_KIND], half_widths[:_PROPOSALS_PER_KIND], strict=True
    ):
        yield _build_single_state_model(level, half_width / 2)
    yield from _propose_sequence_models(times)
    for mean in _JITTER_MEANS:
        yield _build_single_state_model(mean, _JITTER_DEVIATION * mean)
    states = np.arange(STATE_COUNT)
    for mean in _MODULATED_PRI_MEANS:
        grid = mean * np.geomspace(
            1 - _PRI_MODULATION_DEPTH, 1 + _PRI_MODULATION_DEPTH, STATE_COUNT
        )
        yield _build_model(
            grid, np.gradient(grid) / 2, 0.01 + np.exp(-abs(states - states[:, None]))
        )


def _build_single_state_model(level: float, deviation: float) -> PriModel:
    return _build_model(np.array([level]), np.array([deviation]), np.ones((1, 1)))


def _build_model(levels: np.ndarray, deviations: np.ndarray, transitions: np.ndarray) -> PriModel:
    padding = (0, STATE_COUNT - len(levels))
    return PriModel(
        levels=np.pad(levels, padding, constant_values=1),
        deviations=np.pad(deviations, padding, constant_values=1),
        state_probabilities=np.pad(np.full(len(levels), 1 / len(levels)), padding),
        transitions=np.pad(transitions / transitions.sum(axis=1, keepdims=True), padding),
        miss_probability=np.array(0.1),
        feature_scales=np.ones(FEATURE_COUNT),
    )


def _compute_gaps(times: np.ndarray, direction: int) -> np.ndarray:
    """Returns the `[pulses, MAX_LAG]` gaps to later pulses, or earlier ones if `direction` is -1.

    A gap is NaN where there is no such pulse.
    """
    padded = np.pad(times, MAX_LAG, constant_values=np.nan)
    neighbour_indices = (
        MAX_LAG + np.arange(len(times))[:, None] + direction * np.arange(1, MAX_LAG + 1)
    )
    return abs(padded[neighbour_indices] - times[:, None])


def _compute_significance(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Returns the Poisson log-likelihood ratio of `count` where it exceeds `expected`, else 0."""
    return (xlogy(count, count / expected) - count + expected) * (count > expected)


def _find_gap_peaks(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the position, half-width and excess count of each gap peak, by significance."""
    gaps = _compute_gaps(times, 1)
    gaps = np.sort(gaps[(gaps > _MIN_PRI) & (gaps < _MAX_PRI)])
    widths = np.broadcast_to(_PEAK_HALF_WIDTHS[:, None], (len(_PEAK_HALF_WIDTHS), len(gaps)))
    counts = np.searchsorted(gaps, gaps + widths) - np.searchsorted(gaps, gaps - widths)
    expected = 2 * widths * len(times)
    significance = _compute_significance(counts, expected)
    peaks: list[tuple] = []
    while (
        significance.size
        and significance.max() > _MIN_PEAK_SIGNIFICANCE
        and len(peaks) < 4 * STATE_COUNT
    ):
        best_index = np.unravel_index(significance.argmax(), significance.shape)
        peaks.append(
            (gaps[best_index[1]], widths[best_index], counts[best_index] - expected[best_index])
        )
        significance[abs(gaps - gaps[best_index[1]]) < widths + 1.5 * widths[best_index]] = 0
    levels, half_widths, pair_counts = np.reshape(peaks, (-1, 3)).T
    return levels, half_widths, pair_counts


def _is_periodic(times: np.ndarray, level: float, half_width: float, pair_count: float) -> bool:
    """Returns True if pulses recur after many intervals `level`, unlike a dwell or a stagger."""
    if half_width > 0.02 * level:
        return False
    gaps = _compute_gaps(times, 1)
    level = gaps[abs(gaps - level) < 2.5 * half_width].mean()
    predicted_times = times + _PERIODICITY_TEST_INTERVALS * level
    counts = np.searchsorted(times, predicted_times + 3 * half_width) - np.searchsorted(
        times, predicted_times - 3 * half_width
    )
    return counts.sum() - 6 * half_width * len(times) > 0.6 * pair_count * np.mean(
        predicted_times < times[-1]
    )


def _propose_sequence_models(times: np.ndarray) -> Iterator[PriModel]:
    """Yields models from greedy paths through the joint histogram of consecutive gaps.

    Each step moves to the gap that follows the current one with the highest significance.
    """
    previous_gaps, next_gaps = np.broadcast_arrays(
        _compute_gaps(times, -1)[..., None], _compute_gaps(times, 1)[:, None]
    )
    edges = np.arange(_MIN_PRI, _MAX_PRI / 1.5, _HISTOGRAM_BIN_WIDTH)
    is_in_range = (previous_gaps < edges[-1]) & (next_gaps < edges[-1])
    counts, *_ = np.histogram2d(previous_gaps[is_in_range], next_gaps[is_in_range], [edges, edges])
    # Scale the smoothed counts so that their variance equals their mean, as for Poisson counts.
    counts = gaussian_filter(counts, _SMOOTHING_SIGMA) * 4 * np.pi * _SMOOTHING_SIGMA**2
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / (counts.sum() + 1) + 1
    significance = _compute_significance(counts, expected)
    for _ in range(_PROPOSALS_PER_KIND):
        bins = list(np.unravel_index(significance.argmax(), significance.shape))
        while len(bins) < STATE_COUNT:
            bins.append(significance[bins[-1]].argmax())
        path = np.array(bins)
        unique_bins = path[~np.triu(abs(path - path[:, None]) <= _SMOOTHING_SIGMA, 1).any(axis=0)]
        transitions = significance[np.ix_(unique_bins, unique_bins)]
        yield _build_model(
            edges[unique_bins] + _HISTOGRAM_BIN_WIDTH / 2,
            np.full(len(unique_bins), _SMOOTHING_SIGMA * _HISTOGRAM_BIN_WIDTH),
            transitions + 0.3,
        )
        is_near_path = abs(np.arange(len(significance)) - path[:, None]) <= 2 * _SMOOTHING_SIGMA
        # Clear the transitions of this path, so that the next path differs.
        significance[is_near_path[:-1].T @ is_near_path[1:]] = 0
