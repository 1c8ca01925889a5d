"""Sorts pulses into emitters: clusters them, merges agile emitters and deinterleaves trains.

Clutter pulses belong to no emitter. The command's output calls them strays.
"""

import numpy as np

from radjax.analysis.trains import agility, intervals
from radjax.analysis.trains.clusters import cluster_pulses, group_indices
from radjax.analysis.trains.deinterleave import deinterleave_pulses
from radjax.analysis.trains.features import Features
from radjax.readers.pulses import Pulses

# Minimum number of pulses of an emitter, in a table of at least `_MIN_SAMPLE_SIZE` pulses.
_MIN_EMITTER_SIZE = 5
# Minimum number of pulses for statistical tests. Fewer form a train only if their PRI is regular.
_MIN_SAMPLE_SIZE = 16
# Maximum fraction of short gaps in a single train. Clutter among its pulses causes a few.
_MAX_SHORT_GAP_FRACTION = 0.015
# Minimum fraction of the table's pulses for an emitter whose timing shows no train.
_MIN_APERIODIC_FRACTION = 0.01
# Minimum fraction of the table's pulses for a cluster to be deinterleaved.
_MIN_DEINTERLEAVED_FRACTION = 0.002
# Range of distances from an emitter's nearest pulse, in median gaps, where a pulse may be missing.
_MISSED_PULSE_DISTANCE_RANGE = (0.6, 3.5)
# Fraction of a cluster that is negligible. A label rarer than this is taken as a misclassification.
_NEGLIGIBLE_FRACTION = 0.05


def assign_emitters(pulses: Pulses) -> np.ndarray:
    """Returns the `[pulses]` emitter index of each pulse, or -1 for clutter.

    Emitters are numbered from 0 in the order of their first pulses.
    """
    unique_rows, inverse = _sort_and_deduplicate(pulses)
    emitters = sorted(
        _find_emitters(pulses.select_pulses(unique_rows)), key=lambda members: members[0]
    )
    emitter_indices = np.full(len(unique_rows), -1)
    for index, members in enumerate(emitters):
        emitter_indices[members] = index
    return emitter_indices[inverse]


def _sort_and_deduplicate(pulses: Pulses) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of the distinct pulses in time order, and each row's index among them."""
    measurements = [pulses.level, pulses.angle, pulses.width, pulses.frequency, pulses.time]
    columns = np.array([column for column in measurements if column is not None])
    order = np.lexsort(columns)
    is_new = np.count_nonzero(np.diff(np.nan_to_num(columns[:, order]), prepend=np.nan), axis=0) > 0
    # If there are only arrival times, equal times come from different emitters, unless nearly every
    # row is duplicated.
    if len(columns) == 1 and is_new.sum() > 0.55 * len(is_new):
        is_new[:] = True
    return order[is_new], (np.cumsum(is_new) - 1)[np.argsort(order)]


def _find_emitters(pulses: Pulses) -> list[np.ndarray]:
    """Returns the ascending pulse indices of each emitter."""
    times, features = pulses.time, Features.from_pulses(pulses)
    # There are too few pulses to estimate the measurement errors or the timing.
    if len(times) < _MIN_SAMPLE_SIZE:
        return _cluster_and_merge(pulses, features, features.max_errors / 4, min_cluster_size=1)
    merged = _cluster_and_merge(pulses, features, features.min_errors, _MIN_EMITTER_SIZE)
    # Clutter can form a cluster that is merged into an emitter because its times happen to fit.
    emitters = [
        features.drop_outliers(members)
        for members in _deinterleave_clusters(merged, times, features)
    ]
    return _recover_missed_pulses(
        [emitter for emitter in emitters if len(emitter) >= _MIN_EMITTER_SIZE], times, features
    )


def _cluster_and_merge(
    pulses: Pulses, features: Features, min_errors: np.ndarray, min_cluster_size: int
) -> list[np.ndarray]:
    """Returns clusters of similar pulses, after merging those of each agile emitter."""
    clusters = [
        subcluster
        for members in cluster_pulses(features.values, min_errors, min_cluster_size)
        for subcluster in _split_by_modulation(pulses, members, min_cluster_size)
    ]
    compact = [members for members in clusters if features.is_compact(members)]
    diffuse = [members for members in clusters if not features.is_compact(members)]
    return agility.merge_agile_clusters(compact, pulses.time, features) + diffuse


def _deinterleave_clusters(
    merged: list[np.ndarray], times: np.ndarray, features: Features
) -> list[np.ndarray]:
    """Returns the pulse indices of each emitter in the clusters `merged`, without the clutter."""
    cluster_indices, train_indices = np.full((2, len(times)), -1)
    subclusters = []
    for index, members in enumerate(merged):
        cluster_indices[members], train_indices[members] = (
            index,
            _assign_trains(times, features, members),
        )
        subclusters += _split_by_label(members, train_indices[members])
        unassigned = members[train_indices[members] < 0]
        subclusters += (
            [unassigned]
            if len(unassigned) >= _MIN_EMITTER_SIZE and features.is_compact(unassigned)
            else []
        )

    # A channel that two emitters use is now split between them, so its parts can be merged.
    emitters = []
    for members in agility.merge_agile_clusters(subclusters, times, features):
        if np.ptp(cluster_indices[members]):
            train_indices[members] = _assign_trains(times, features, members)
        if trains := _split_by_label(members, train_indices[members]):
            emitters += _merge_partial_trains(trains, times, features)
        elif len(members) >= max(_MIN_SAMPLE_SIZE, _MIN_APERIODIC_FRACTION * len(times)):
            # These pulses are too similar and too numerous to be clutter, whatever their timing.
            emitters.append(members)
    return emitters


def _recover_missed_pulses(
    emitters: list[np.ndarray], times: np.ndarray, features: Features
) -> list[np.ndarray]:
    """Assigns each clutter pulse to an emitter that has similar features and lacks a pulse there.

    Returns:
      The ascending pulse indices of each emitter, including the recovered pulses.
    """
    is_clutter = np.full(len(times), bool(features.names))
    for members in emitters:
        is_clutter[members] = False
    completed = []
    for members in emitters:
        clutter = np.flatnonzero(is_clutter)
        padded: np.ndarray = np.pad(times[members], 1, constant_values=np.nan)
        next_indices: np.ndarray = np.searchsorted(times[members], times[clutter])
        distances: np.ndarray = np.fmin(
            times[clutter] - padded[next_indices], padded[next_indices + 1] - times[clutter]
        )
        distances /= np.median(np.diff(times[members])) or np.inf
        is_in_gap = (distances > _MISSED_PULSE_DISTANCE_RANGE[0]) & (
            distances < _MISSED_PULSE_DISTANCE_RANGE[1]
        )
        recovered = clutter[is_in_gap & features.is_within_range(clutter, members)]
        is_clutter[recovered] = False
        completed.append(np.sort(np.append(members, recovered)))
    return completed


def _split_by_modulation(
    pulses: Pulses, members: np.ndarray, min_cluster_size: int
) -> list[np.ndarray]:
    """Splits a cluster by modulation. Pulses of a rare modulation join the most frequent one."""
    if pulses.label is None:
        return [members]
    _, classes = np.unique(pulses.label[members], return_inverse=True)
    if pulses.variant is not None:
        keys = np.column_stack([classes, pulses.variant[members]])
        _, classes = np.unique(keys, axis=0, return_inverse=True)
    counts = np.bincount(classes)
    is_rare = counts[classes] < max(min_cluster_size, _NEGLIGIBLE_FRACTION * len(members))
    return _split_by_label(members, np.where(is_rare, counts.argmax(), classes))


def _split_by_label(members: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    return [members[indices] for indices in group_indices(labels)]


def _assign_trains(all_times: np.ndarray, features: Features, members: np.ndarray) -> np.ndarray:
    """Returns the train index of each pulse in `members`, or -1 for an unassigned pulse."""
    times, labels = all_times[members], np.full(len(members), -1)
    if _is_single_train(times):
        return labels + 1
    if len(times) < max(_MIN_SAMPLE_SIZE, _MIN_DEINTERLEAVED_FRACTION * len(all_times)):
        return labels
    # The level varies as an antenna scans, so its clusters are used only if each is a whole train.
    auxiliary = features.auxiliary_values[members]
    clusters = cluster_pulses(auxiliary, 0.01 * auxiliary.std(axis=0) + 1e-30, _MIN_SAMPLE_SIZE)
    trains = [
        cluster
        for cluster in clusters
        if _is_single_train(times[cluster]) and len(cluster) >= _MIN_SAMPLE_SIZE
    ]
    if sum(map(len, trains)) > (1 - _NEGLIGIBLE_FRACTION) * len(times):
        for index, cluster in enumerate(trains):
            labels[cluster] = index
        return labels
    labels = deinterleave_pulses(times, np.hstack([features.values[members], auxiliary]))
    if np.sum(labels < 0) >= 2 * _MIN_SAMPLE_SIZE and _is_single_train(times[labels < 0]):
        labels[labels < 0] = labels.max() + 1
    return labels


def _is_single_train(times: np.ndarray) -> bool:
    if (
        len(times) < _MIN_EMITTER_SIZE
        or intervals.compute_short_gap_fraction(times) > _MAX_SHORT_GAP_FRACTION
    ):
        return False
    return len(times) >= _MIN_SAMPLE_SIZE or intervals.classify_pri(times).pri_type != "unknown"


def _merge_partial_trains(
    trains: list[np.ndarray], times: np.ndarray, features: Features
) -> list[np.ndarray]:
    """Merges the partial trains of a pattern that has more levels than a model has states."""
    merged = agility.merge_agile_clusters(trains, times, features)
    valid = [
        train
        for train in merged
        if intervals.compute_short_gap_fraction(times[train]) <= 3 * _MAX_SHORT_GAP_FRACTION
    ]
    return valid + [
        train for train in trains if not any(train[0] in valid_train for valid_train in valid)
    ]
