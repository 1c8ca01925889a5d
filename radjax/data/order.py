"""The order of training examples. It depends only on the seed and the step, so it has no state."""

from functools import lru_cache

import numpy as np

from radjax.data.dataset import Split


def get_step_indices(split: Split, seed: int, steps: np.ndarray, batch_size: int) -> np.ndarray:
    """Returns the example indices `[steps, batch_size]` for the step numbers `steps`.

    Each epoch uses a new permutation of `split`, which `seed` determines.
    """
    epoch, position = np.divmod(
        steps.astype(np.int64)[:, None] * batch_size + np.arange(batch_size), len(split)
    )
    index = np.empty_like(position)
    for epoch_index in np.unique(epoch).tolist():
        index[epoch == epoch_index] = _draw_permutation(seed, epoch_index, len(split))[
            position[epoch == epoch_index]
        ]
    return index + epoch * len(split) * split.varies_by_epoch


def get_epoch_indices(split: Split, seed: int | None, epoch: int) -> np.ndarray:
    """Returns the example indices `[len(split)]` of `epoch`, in the order of training.

    If `seed` is None, the indices are not shuffled.
    """
    index = np.arange(len(split)) if seed is None else _draw_permutation(seed, epoch, len(split))
    return index + epoch * len(split) * split.varies_by_epoch


@lru_cache(maxsize=4)  # Two epochs of the labelled split, and two of an unlabelled one.
def _draw_permutation(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
