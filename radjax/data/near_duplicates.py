"""Clusters the rows of a labelled file that are equal up to a complex gain and weak noise.

One pass reduces each row to a short sketch that preserves correlations. Each sketch is then
compared with a fixed number of neighbours in a forest of random projection trees.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from radjax.data.labelled_file import LabelledFile

# The residual of two rows is 1 - |correlation|^2: the fraction of energy that no gain explains.
# Changing any constant here changes the splits, and so needs a new `data.split_version`.

# The strict threshold is -33 dB. Two copies, each with noise at -40 dB, have a residual of 2e-4.
STRICT_RESIDUAL = 5e-4
# The loose threshold is -14 dB. Two copies, each with noise at -20 dB, have a residual of 0.02.
_LOOSE_RESIDUAL = 0.04
# A row whose variance is under this fraction of its power (-17 dB) is mostly a carrier at 0 Hz.
# Noise that is weak beside the carrier is then strong beside the variance, which the sketch holds.
_MAX_CARRIER_VARIANCE = 0.02
# The threshold for two such rows. Independent sketches reach it with a probability of 1e-12.
_CARRIER_RESIDUAL = 0.65
# Trees separate such weakly correlated rows more often, so they need larger leaves.
_CARRIER_LEAF_SIZE = 512
# A cluster with more rows, or with a larger fraction of its class, needs the strict threshold.
_MAX_LOOSE_CLUSTER_SIZE = 64
_MAX_LOOSE_CLASS_FRACTION = 0.25
# A sketch of this length estimates a residual with a standard deviation of about 0.6 dB.
_SKETCH_SIZE = 64
# A smaller sketch norm, relative to the row's peak, is the rounding error of a constant row.
_MIN_NORM = 1e-9
_TREE_COUNT = 12
_LEAF_SIZE = 8
# The number of sketches that are compared at once, chosen to fit in the CPU cache.
_BLOCK_SIZE = 512


def find_clusters(file: LabelledFile, label: np.ndarray) -> np.ndarray:
    """Returns a cluster index for each row, which is equal for near duplicates.

    Two rows are near duplicates if their residual, the fraction of energy that remains after the
    best complex gain, is under `_LOOSE_RESIDUAL`. Independent high-SNR captures of one waveform
    meet that threshold too, so a cluster above the size limit is split by `STRICT_RESIDUAL`.

    Args:
      label: `[rows]` class indices.
    """
    rng = np.random.default_rng(0)
    sketches, variance_fraction = _compute_sketches(file, rng)
    strict = loose = np.arange(len(file))
    for _ in range(_TREE_COUNT):
        pairs, residual = map(np.concatenate, zip(*_compare_neighbours(sketches, rng), strict=True))
        strict = merge_clusters(strict, pairs[residual < STRICT_RESIDUAL])
        loose = merge_clusters(loose, pairs[residual < _LOOSE_RESIDUAL])
    carrier_clusters = loose
    is_carrier = (variance_fraction < _MAX_CARRIER_VARIANCE) & (file.length >= _SKETCH_SIZE)
    for class_index in np.unique(label[is_carrier]):
        rows = np.flatnonzero(is_carrier & (label == class_index))
        for pairs in _match_carrier_rows(sketches[rows], rng):
            carrier_clusters = merge_clusters(carrier_clusters, rows[pairs])

    # Each row takes the cluster of the highest threshold at which that is within the size limit.
    max_size = np.minimum(_MAX_LOOSE_CLUSTER_SIZE, _MAX_LOOSE_CLASS_FRACTION * np.bincount(label))
    selected = strict
    for clusters in (loose, carrier_clusters):
        is_large = np.isin(clusters, clusters[np.bincount(clusters)[clusters] > max_size[label]])
        selected = np.where(is_large, len(file) + selected, clusters)
    return selected


def merge_clusters(cluster: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Returns `[rows]` cluster indices after merging the clusters of each `[pairs, 2]` of rows."""
    shape = (cluster.max() + 1,) * 2
    graph = sparse.csr_array((np.ones(len(pairs)), tuple(cluster[pairs].T)), shape)
    return csgraph.connected_components(graph, directed=False)[1][cluster]


def _compute_sketches(
    file: LabelledFile, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[rows, _SKETCH_SIZE]` count sketches, and each row's variance over its power.

    A sketch has unit norm, or is zero for a constant row. The mean is removed, since a strong
    carrier at 0 Hz correlates frames that share nothing else.
    """
    sample_index = np.arange(file.width)
    phases = np.exp(2j * np.pi * rng.random(file.width))
    projection = sparse.csr_array(
        (phases, (sample_index, sample_index % _SKETCH_SIZE)), (file.width, _SKETCH_SIZE)
    )
    sketches = np.zeros((len(file), _SKETCH_SIZE), complex)
    variance_fraction = np.ones(len(file))
    with np.errstate(all="ignore"):  # A row that is zero or not finite has a norm of NaN.
        for rows in file.split_into_blocks(np.arange(len(file))):
            signal = file.read(rows).astype(complex)
            signal /= abs(signal).max(1, keepdims=True)
            mean = signal.mean(1, keepdims=True)
            variance_fraction[rows] = (
                1 - abs(mean[:, 0]) ** 2 / np.vecdot(signal, signal).real * file.width
            )
            sketch = (signal - mean) @ projection
            norm = np.linalg.norm(sketch, axis=1, keepdims=True)
            sketches[rows] = np.where(norm > _MIN_NORM, sketch / norm, 0)
    return sketches, variance_fraction


def _sort_by_random_tree(
    sketches: np.ndarray, leaf_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns the row indices in the order of the leaves of one random projection tree.

    Each level halves every node by the magnitude of a projection, which no phase changes.
    """
    row_count = len(sketches)
    level_count = (row_count // leaf_size).bit_length()
    directions = rng.normal(size=(level_count, 2 * _SKETCH_SIZE)).view(complex)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    order = np.arange(row_count)
    for level, magnitude in enumerate(abs(directions @ sketches.T)):  # in [0, 1]
        node = (np.arange(row_count) << level) // row_count
        order = order[np.argsort(2 * node + magnitude[order], kind="stable")]
    return order


def _match_carrier_rows(sketches: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yields, for each tree, the `[pairs, 2]` rows of one leaf that meet `_CARRIER_RESIDUAL`."""
    for _ in range(_TREE_COUNT):
        order, pairs = _sort_by_random_tree(sketches, _CARRIER_LEAF_SIZE, rng), []
        for rows in np.array_split(order, -(-len(order) // _CARRIER_LEAF_SIZE)):
            leaf = sketches[rows].astype(np.complex64)
            is_match = np.triu(1 - abs(leaf @ leaf.conj().T) ** 2 < _CARRIER_RESIDUAL, 1)
            # Each row's first match is enough to connect it, and keeps the pair count linear.
            pairs.append(np.column_stack([rows, rows[is_match.argmax(1)]])[is_match.any(1)])
        yield np.concatenate(pairs)


def _compare_neighbours(
    sketches: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields `[pairs, 2]` rows and their residuals, for the neighbours in one random tree."""
    order = _sort_by_random_tree(sketches, _LEAF_SIZE, rng)
    for start in range(0, len(order), _BLOCK_SIZE):
        rows = order[start : start + _BLOCK_SIZE + _LEAF_SIZE]
        block = sketches[rows]
        for offset in range(1, _LEAF_SIZE):
            residual = 1 - abs(np.vecdot(block[:-offset], block[offset:])) ** 2
            yield np.column_stack([rows[:-offset], rows[offset:]]), residual
