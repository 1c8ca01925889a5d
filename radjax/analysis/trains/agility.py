"""Merges the clusters of an agile emitter, which changes its frequency, width or waveform.

Pulses of independent emitters coincide at the rate of random coincidence. Pulses of one emitter
never coincide: no two are closer than its minimum pulse repetition interval (PRI).
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from radjax.analysis.trains.features import Features, estimate_robust_deviation

# Maximum number of pulses of the smaller cluster around which the other's pulses are counted.
_MAX_PROBE_COUNT = 1000
# Ratio of the window that measures the random coincidence rate to the coincidence window.
_REFERENCE_WINDOW_RATIO = 6
# Half-widths of the coincidence windows, relative to the smaller median gap of the two clusters.
# They go down to the PRI of an emitter that hops among 32 channels.
_COINCIDENCE_WINDOWS = 2.0 ** (-np.arange(12) / 2)
# Merge rules for clusters that differ at most in frequency. Each is (minimum window, maximum ratio
# of observed to expected coincidences, required evidence in nats). If n emitters hop among the same
# channels, the ratio is 1 - 1 / n.
_SIMILAR_MERGE_RULES = ((0, 0.4, 3.0), (0, 0.88, 7.0))
# Merge rules for all other pairs of clusters, in the format of `_SIMILAR_MERGE_RULES`.
_STRICT_MERGE_RULES = ((0.1, 0.15, 12.0),)
# Minimum difference allowed between the medians of one emitter's clusters, as a fraction of the
# feature's standard deviation.
_MIN_CENTRE_ERROR = 0.3


class _Cluster(NamedTuple):
    indices: np.ndarray
    times: np.ndarray
    # The median time between consecutive pulses.
    median_gap: float
    # True if the cluster alone is a pulse train with a constant PRI.
    is_complete_train: bool
    # `[features]` median of each feature.
    centre: np.ndarray
    # `[features]` uncertainty of `centre`.
    error: np.ndarray

    @classmethod
    def from_indices(
        cls, indices: np.ndarray, times: np.ndarray, features: np.ndarray
    ) -> "_Cluster":
        gaps = np.diff(times[indices])
        median_gap = float(np.median(gaps))
        is_complete = gaps[abs(gaps - median_gap) < 0.05 * median_gap].sum() > 0.5 * gaps.sum()
        error = estimate_robust_deviation(features[indices]) * (
            _MIN_CENTRE_ERROR + 4 / np.sqrt(len(indices))
        )
        centre = np.median(features[indices], axis=0)
        return cls(indices, times[indices], median_gap, is_complete, centre, error)


def merge_agile_clusters(
    clusters: list[np.ndarray], times: np.ndarray, features: Features
) -> list[np.ndarray]:
    """Merges the clusters whose pulses avoid each other in time, strongest evidence first.

    Args:
      clusters: the ascending pulse indices of each cluster. Each has at least two pulses.
      times: `[pulses]` ascending arrival times, in any unit.
      features: the features of all the pulses.

    Returns:
      The ascending pulse indices of each cluster after merging.
    """
    if len(clusters) < 2:
        return clusters
    by_key = {
        key: _Cluster.from_indices(indices, times, features.values)
        for key, indices in enumerate(clusters)
    }
    margins = {
        (a, b): _compute_merge_margin(by_key[a], by_key[b], features.names)
        for a, b in combinations(by_key, 2)
    }
    while margins := {pair: margin for pair, margin in margins.items() if margin > 0}:
        kept_key, removed_key = best_pair = max(margins, key=margins.__getitem__)
        indices = np.sort(
            np.concatenate([by_key.pop(kept_key).indices, by_key.pop(removed_key).indices])
        )
        merged = _Cluster.from_indices(indices, times, features.values)
        margins = {pair: margin for pair, margin in margins.items() if not {*pair} & {*best_pair}}
        margins |= {
            (key, kept_key): _compute_merge_margin(other, merged, features.names)
            for key, other in by_key.items()
        }
        by_key[kept_key] = merged
    return [cluster.indices for cluster in by_key.values()]


def _compute_merge_margin(a: _Cluster, b: _Cluster, names: list[str]) -> float:
    """Returns the evidence that `a` and `b` are one emitter minus the threshold, in nats."""
    agrees = abs(a.centre - b.centre) <= np.hypot(a.error, b.error) + 1e-9 * abs(a.centre)
    differing = {name for name, is_equal in zip(names, agrees, strict=True) if not is_equal}
    is_similar = differing <= {"frequency"}
    if "angle" in differing or (len(differing) == 2 and "angle" not in names):
        return 0
    # Radars with harmonically related PRIs never coincide either, but each is a complete train.
    is_same_rate = abs(a.median_gap - b.median_gap) < 0.05 * a.median_gap
    are_complete = a.is_complete_train and b.is_complete_train
    if are_complete and not (is_similar and is_same_rate):
        return 0
    close_count, expected = _count_coincidences(
        *sorted([a, b], key=lambda cluster: len(cluster.times))
    )
    far_count, expected_far = (
        _REFERENCE_WINDOW_RATIO * expected - close_count,
        (_REFERENCE_WINDOW_RATIO - 1) * expected,
    )
    # The evidence is the log-likelihood ratio of a binomial count.
    evidence = xlogy(close_count, close_count / expected) + xlogy(
        far_count, far_count / expected_far
    )
    rules = _SIMILAR_MERGE_RULES if is_similar and not are_complete else _STRICT_MERGE_RULES
    return max(
        evidence.max(
            where=(close_count <= max_ratio * expected) & (min_window <= _COINCIDENCE_WINDOWS),
            initial=0,
        )
        - required
        for min_window, max_ratio, required in rules
    )


def _count_coincidences(smaller: _Cluster, larger: _Cluster) -> tuple[np.ndarray, np.ndarray]:
    """Returns the observed and the expected number of pulse pairs in each coincidence window."""
    probes = smaller.times[:: -(-len(smaller.times) // _MAX_PROBE_COUNT)]
    windows = np.multiply.outer(
        [1, _REFERENCE_WINDOW_RATIO],
        _COINCIDENCE_WINDOWS * min(smaller.median_gap, larger.median_gap),
    )[..., None]
    pairs = np.searchsorted(larger.times, probes + windows) - np.searchsorted(
        larger.times, probes - windows
    )
    close_count, reference_count = pairs.sum(axis=2)
    return close_count, reference_count / _REFERENCE_WINDOW_RATIO + 1e-9
