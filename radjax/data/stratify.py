"""Seeded splits that are stratified by class and SNR, and keep each group in one split."""

import numpy as np

from radjax.errors import require


def validate_split_settings(seed: int, validation_share: float, test_share: float) -> None:
    """Raises `InputError` if the config keys with these names cannot define three splits."""
    require(
        min(validation_share, test_share) > 0 and validation_share + test_share < 1,
        "data.validation_share and data.test_share must be positive and sum to less than 1, "
        f"not {validation_share} and {test_share}",
    )
    require(seed >= 0, f"data.seed must be 0 or more, not {seed}")


def split_stratified(
    label: np.ndarray,
    snr_db: np.ndarray,
    group: np.ndarray,
    fractions: tuple[float, ...],
    seed: int,
) -> list[np.ndarray]:
    """Returns the row indices for training, followed by those of each held-out split.

    A group counts as one example, with the class and SNR of its first row. Each class keeps one
    group for training, and then contributes at least one to each held-out split.

    Args:
      label: `[rows]` class indices.
      snr_db: `[rows]`, NaN where unknown.
      group: `[rows]` group identifiers.
      fractions: the fraction of the groups in each held-out split.
    """
    _, first_row, group_of_row = np.unique(group, return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    ranked = np.lexsort(
        (rng.permutation(len(label))[first_row], snr_db[first_row], label[first_row])
    )
    split_of_group = np.zeros(len(first_row), int)
    for remaining in np.split(ranked, 1 + np.flatnonzero(np.diff(label[first_row][ranked]))):
        group_count = len(remaining)
        for split_index, fraction in enumerate(fractions, 1):
            count = min(max(round(fraction * group_count), 1), len(remaining) - 1)
            # Systematic sampling along the SNRs, from a random offset.
            selected = ((np.arange(count) + rng.random()) * len(remaining) / max(count, 1)).astype(
                int
            )
            split_of_group[remaining[selected]] = split_index
            remaining = np.delete(remaining, selected)
    return [
        np.flatnonzero(split_of_group[group_of_row] == split_index)
        for split_index in range(len(fractions) + 1)
    ]
