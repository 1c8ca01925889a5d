"""Finds the rows of a labelled file that share samples, like overlapping windows of a recording.

The landmarks of a row are the local maxima of its magnitude. Their positions in the recording do
not depend on the window or its gain. Each landmark is hashed to a key, and rows with equal keys are
compared sample by sample.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from radjax.data.labelled_file import LabelledFile
from radjax.data.near_duplicates import STRICT_RESIDUAL, merge_clusters

# The minimum radius, in samples, within which a landmark must be the maximum.
_MIN_RADIUS = 3
# The ratio of row length to landmark radius. An overlap of a third nearly always has a landmark.
_RADII_PER_ROW = 32
# The offsets from a landmark of the samples that form its key.
_KEY_OFFSETS = np.array([-6, -2, 3, 7])
# The levels per unit to which key features are rounded. float16 error rarely changes the result.
_QUANTIZATION_LEVELS = 8
# The minimum overlap, in samples. Fewer noise-free samples may match by coincidence.
_MIN_OVERLAP_LENGTH = 16
# The residual energy fraction of an exact match, 20 dB above the rounding error of float16.
_EXACT_RESIDUAL = 1e-5
# The minimum and maximum number of landmarks with the same key to which a landmark is compared.
_NEIGHBOUR_COUNT_RANGE = (2, 128)
# The number of groups into which a chain is split if it comprises a whole class at one SNR.
_GROUPS_PER_STRATUM = 20


def find_overlapping_pairs(
    file: LabelledFile, cluster: np.ndarray, *, exact: bool = False
) -> np.ndarray:
    """Returns `[pairs, 2]` rows that overlap, in time about linear in the size of the file.

    Args:
      cluster: `[rows]` indices of near duplicates. One row represents those that share a landmark.
      exact: whether the shared samples must be equal up to a positive gain, as in
        `data.split_version=1`. Otherwise they may differ by a complex gain and weak noise.
    """
    landmarks = [
        _find_landmarks(file.read(rows), rows, exact)
        for rows in file.split_into_blocks(np.arange(len(file)))
    ]
    key, row, position = np.concatenate(landmarks, axis=1)
    order = np.lexsort((cluster[row], position, key))
    order = order[np.diff([key[order], position[order], cluster[row[order]]], prepend=-1).any(0)]
    key, row, position = key[order], row[order], position[order]
    pairs, i = [np.zeros((0, 2), int)], np.arange(len(key))
    for step in range(1, _NEIGHBOUR_COUNT_RANGE[1] + 1):
        i = i[i + step < len(key)]
        i = i[key[i + step] == key[i]]
        if not len(i):
            break
        candidates = np.column_stack([row[i], row[i + step], position[i + step] - position[i]])
        unique_candidates, inverse_index = np.unique(candidates, axis=0, return_inverse=True)
        blocks = file.split_into_blocks(np.arange(len(unique_candidates)))
        overlaps = np.concatenate(
            [_verify_overlaps(file, exact, *unique_candidates[block].T) for block in blocks]
        )
        pairs.append(
            unique_candidates[overlaps & (unique_candidates[:, 0] != unique_candidates[:, 1]), :2]
        )
        # Noise-free rows have many equal keys without overlapping, so continue only after a match.
        if step >= _NEIGHBOUR_COUNT_RANGE[0]:
            i = i[overlaps[inverse_index.ravel()]]
    return np.concatenate(pairs)


def assign_groups(
    file: LabelledFile, label: np.ndarray, pairs: np.ndarray, cluster: np.ndarray
) -> np.ndarray:
    """Returns a group index `[rows]` that merges the file's groups, clusters and overlapping rows.

    Windows that slide along a recording form one connected chain, which could not be divided among
    the splits. If the file has no `group` column, a long chain is therefore split into segments at
    cluster boundaries.

    Args:
      label: `[rows]` class indices.
      pairs: `[pairs, 2]` rows that overlap.
      cluster: `[rows]` indices of near duplicates.
    """
    names, row_group = np.unique(file.group, return_inverse=True)
    has_groups = len(names) < len(file)
    _, first_row, cluster_index = np.unique(cluster, return_index=True, return_inverse=True)
    row_group = merge_clusters(
        row_group, np.column_stack([first_row[cluster_index], np.arange(len(file))])
    )
    node_count = row_group.max() + 1
    endpoints = np.concatenate([pairs, pairs[:, ::-1]]).T
    graph = sparse.csr_array(
        (np.ones(endpoints.shape[1]), tuple(row_group[endpoints])), (node_count,) * 2
    )
    chain = csgraph.connected_components(graph)[1]
    if has_groups:
        return chain[row_group]
    stratum = np.unique([label, np.nan_to_num(file.snr_db).round()], axis=1, return_inverse=True)[1]
    max_group_size = max(
        _GROUPS_PER_STRATUM, np.median(np.bincount(stratum.ravel())) // _GROUPS_PER_STRATUM
    )
    # This ordering follows each chain, and keeps overlapping rows close together.
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    order = order[np.argsort(chain[order], kind="stable")]
    starts = np.searchsorted(chain[order], chain[order])
    group = np.empty(node_count, int)
    group[order] = starts + (np.arange(len(order)) - starts) // max_group_size
    return group[row_group]


def drop_leaking_rows(
    rows_by_split: dict[str, np.ndarray], pairs: np.ndarray, cluster: np.ndarray
) -> dict[str, np.ndarray]:
    """Returns `rows_by_split` without the clusters that overlap a cluster of a later split.

    Such overlaps occur where `assign_groups` has split a chain. See it for `pairs` and `cluster`.
    """
    kept: dict[str, np.ndarray] = {}
    edges = cluster[pairs]
    for name in reversed(rows_by_split):
        later_rows = np.concatenate([np.zeros(0, int), *kept.values()])
        overlapping = edges[np.isin(edges[:, ::-1], cluster[later_rows])]
        kept[name] = rows_by_split[name][~np.isin(cluster[rows_by_split[name]], overlapping)]
    return {name: kept[name] for name in rows_by_split}


def _find_landmarks(signal: np.ndarray, rows: np.ndarray, exact: bool) -> np.ndarray:
    """Returns `[3, landmarks]`: the key, row index and sample position of each landmark."""
    magnitude = abs(signal)
    radius = max(_MIN_RADIUS, int(np.median(np.count_nonzero(magnitude, axis=1))) // _RADII_PER_ROW)
    # Among equal maxima, as in clipped or noise-free pulses, only the first is a landmark.
    preceding_max = ndimage.maximum_filter1d(
        np.roll(magnitude, 1, 1), radius, origin=(radius - 1) // 2
    )
    is_landmark = (magnitude > preceding_max) & (
        magnitude == ndimage.maximum_filter1d(magnitude, 2 * radius + 1)
    )
    i, position = np.nonzero(is_landmark & np.isfinite(magnitude).all(1, keepdims=True))
    # Use differences from the landmark, because the samples of a carrier are nearly equal.
    differences = (
        signal[i[:, None], (position[:, None] + _KEY_OFFSETS) % magnitude.shape[1]]
        - signal[i, position, None]
    )
    if not exact:  # Removes the phase of the gain.
        differences = differences * np.sign(signal[i, position, None]).conj()
    max_difference = abs(differences).max(1, keepdims=True) + np.finfo(magnitude.dtype).tiny
    scale = np.log(max_difference / magnitude[i, position, None]) % 2 - 1
    features = np.hstack(
        [differences.real / max_difference, differences.imag / max_difference, scale]
    )
    digits = np.rint(_QUANTIZATION_LEVELS * features).astype(np.int64)
    return np.stack(
        [digits @ (2 * _QUANTIZATION_LEVELS + 1) ** np.arange(digits.shape[1]), rows[i], position]
    )


def _verify_overlaps(
    file: LabelledFile,
    exact: bool,
    first_rows: np.ndarray,
    second_rows: np.ndarray,
    lag: np.ndarray,
) -> np.ndarray:
    """Returns whether each of `second_rows`, from sample `lag`, is a multiple of `first_rows`."""
    n = np.arange(file.width) + lag[:, None]
    in_both_rows = (n < file.length[second_rows, None]) & (
        n - lag[:, None] < file.length[first_rows, None]
    )
    x = file.read(first_rows).astype(complex) * in_both_rows
    y = np.take_along_axis(file.read(second_rows), n % file.width, 1).astype(complex) * in_both_rows
    x, y = (values / abs(values).max(1, keepdims=True).clip(1e-300) for values in (x, y))
    is_match = _is_proportional(x, y, _EXACT_RESIDUAL, is_gain_real=exact)
    # Remove the means, because a strong carrier at 0 Hz makes unrelated rows proportional.
    if not exact:
        count = in_both_rows.sum(1, keepdims=True).clip(1)
        centred_x, centred_y = (
            values - in_both_rows * values.sum(1, keepdims=True) / count for values in (x, y)
        )
        is_match |= _is_proportional(centred_x, centred_y, STRICT_RESIDUAL, is_gain_real=False)
    return is_match & (np.count_nonzero(x, 1) >= _MIN_OVERLAP_LENGTH)


def _is_proportional(
    x: np.ndarray, y: np.ndarray, max_residual: float, *, is_gain_real: bool
) -> np.ndarray:
    """Returns whether a gain on each row of `y` explains all but `max_residual` of that of `x`."""
    correlation = np.sum(x * y.conj(), 1)
    energies = np.sum(abs(x) ** 2, 1) * np.sum(abs(y) ** 2, 1)
    explained = (correlation.real if is_gain_real else abs(correlation)) ** 2
    return explained > (1 - max_residual) * energies
