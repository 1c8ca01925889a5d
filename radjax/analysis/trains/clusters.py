"""Clusters pulses by their features, with distances in units of the measurement error."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

# Maximum number of pulses that DBSCAN receives. The others are assigned to the nearest cluster.
_MAX_SAMPLE_SIZE = 8000
# The errors are estimated by comparing this many probe pulses with this many successors each.
_MAX_PROBE_COUNT, _MAX_SUCCESSOR_COUNT = 1000, 64
# DBSCAN's neighbourhood radius, in measurement errors per feature.
_NEIGHBOUR_RADIUS = 1.5
# Maximum distance from a core point, in neighbourhood radii, at which a pulse joins its cluster.
_ASSIGNMENT_RADIUS = 1.5
# Width of the gate on feature differences, in lower quartiles of the differences within it. A wider
# gate would grow to include the adjacent channel.
_GATE_WIDTH = 6.0
# Ratio of the measurement error to that lower quartile, for Gaussian errors and `_GATE_WIDTH`.
_ERROR_IN_QUARTILES = 2.4
# With no more pulses than this, the errors are not estimated and `min_errors` is used.
_MIN_PROBE_COUNT = 16
# Maximum number of times that the unassigned pulses are clustered.
_MAX_ROUND_COUNT = 4


def cluster_pulses(
    features: np.ndarray, min_errors: np.ndarray, min_cluster_size: int
) -> list[np.ndarray]:
    """Returns the pulse indices of each cluster. Any unassigned pulses form the last cluster.

    Each round re-estimates the errors from the remaining pulses, and so finds emitters that are
    rarer, more agile or less precisely measured than those of the previous rounds.

    Args:
      features: `[pulses, features]`, in time order.
      min_errors: `[features]` lower bound on each measurement error, in the feature's unit.
      min_cluster_size: the minimum number of pulses in a cluster.
    """
    clusters, remaining = [], np.arange(len(features))
    for _ in range(_MAX_ROUND_COUNT):
        if len(remaining) < min_cluster_size or not features.shape[1]:
            break
        is_measurable = len(remaining) > _MIN_PROBE_COUNT
        errors = _estimate_errors(features[remaining], min_errors) if is_measurable else min_errors
        labels = _run_dbscan(features[remaining] / errors, min_cluster_size)
        clusters += [remaining[members] for members in group_indices(labels)]
        remaining = remaining[labels < 0]
    return clusters + [remaining] * bool(len(remaining))


def group_indices(labels: np.ndarray) -> list[np.ndarray]:
    """Returns the ascending indices of each non-negative value in `labels` (`[pulses]`)."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [group for group in groups if len(group) and labels[group[0]] >= 0]


def _estimate_errors(features: np.ndarray, min_errors: np.ndarray) -> np.ndarray:
    """Returns the standard deviation of each feature between pulses of the same emitter.

    Among the differences between a pulse and its successors, those from the same emitter form a
    narrow peak at zero. A gate starts inside that peak and is widened until it contains the peak.
    """
    successor_count = min(_MAX_SUCCESSOR_COUNT, len(features) // 2)
    probes = np.arange(0, len(features) - successor_count, -(-len(features) // _MAX_PROBE_COUNT))
    differences = abs(
        features[probes[:, None] + np.arange(1, successor_count + 1)] - features[probes, None]
    )
    distances = (differences / (features.std(axis=0) + min_errors)).sum(axis=2)
    gated = differences[distances <= np.quantile(distances, 0.005)]
    for _ in range(12):
        quartile = np.maximum(np.quantile(gated, 0.25, axis=0), min_errors / _ERROR_IN_QUARTILES)
        is_gated = np.all(differences < _GATE_WIDTH * quartile, axis=2)
        gated = differences[is_gated] if is_gated.any() else gated
    return _ERROR_IN_QUARTILES * quartile


def _run_dbscan(points: np.ndarray, min_cluster_size: int) -> np.ndarray:
    """Returns each point's label. DBSCAN runs on a quantised sample, to bound time and memory."""
    radius = _NEIGHBOUR_RADIUS * np.sqrt(points.shape[1])
    sample = np.random.default_rng(0).permutation(points)[:_MAX_SAMPLE_SIZE]
    cells, counts = np.unique(np.round(2 * sample) / 2, axis=0, return_counts=True)
    dbscan = DBSCAN(radius, min_samples=min_cluster_size, algorithm="kd_tree").fit(
        cells, sample_weight=counts
    )
    core_indices = dbscan.core_sample_indices_
    if not len(core_indices):
        return np.full(len(points), -1)
    _, nearest = KDTree(cells[core_indices]).query(
        points, distance_upper_bound=_ASSIGNMENT_RADIUS * radius
    )
    return np.append(dbscan.labels_[core_indices], -1)[nearest]
