"""Restricts any data set to some classes, a range of SNRs, or a few labelled examples per class.

The restrictions apply after the data is split, so they never move an example to another split.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from radjax import labels
from radjax.config import require_count
from radjax.errors import require

if TYPE_CHECKING:
    from radjax.data.dataset import Dataset, Split


def select_snr_range(dataset: "Dataset", snr_range_db: Sequence[float]) -> "Dataset":
    """Returns `dataset` with only the examples whose SNR lies in the inclusive `snr_range_db`.

    Unlabelled examples of unknown SNR are kept. An empty range keeps every example.
    """
    if snr_range_db == ():
        return dataset
    require(
        np.shape(snr_range_db) == (2,)
        and all(isinstance(bound, Real) for bound in snr_range_db)
        and snr_range_db[0] <= snr_range_db[1],
        f"data.snr_range_db must be LOW,HIGH in dB, such as 0,18, got {snr_range_db!r}",
    )
    (low, high), splits = snr_range_db, {}
    for name, split in dataset.splits.items():
        is_labelled, snr_db = split.label != labels.UNLABELLED_INDEX, split.snr_db
        is_in_range = (np.float32(low) <= snr_db) & (snr_db <= np.float32(high))
        require(
            not np.isnan(snr_db).all(), "data.snr_range_db needs data with `snr_db`; remove the key"
        )
        require(
            (is_in_range & is_labelled).any(),
            f"data.snr_range_db={snr_range_db} leaves no example in the {name} split, whose SNRs "
            f"are {np.nanmin(snr_db):g} to {np.nanmax(snr_db):g} dB; widen the range",
        )
        splits[name] = split.select_examples(is_in_range | (np.isnan(snr_db) & ~is_labelled))
    return replace(dataset, splits=splits)


def select_classes(dataset: "Dataset", names: Sequence[str]) -> "Dataset":
    """Returns `dataset` with only the classes `names`, or with all of them if `names` is empty.

    The held-out examples of the other classes remain in `open_set_splits`.
    """
    if not names:
        return dataset
    require(isinstance(names, tuple | list), f"data.classes must be a tuple, got {names!r}")
    names = [str(name) for name in names]
    missing = labels.find_missing_labels(dataset.classes, names)
    require(
        not missing,
        f"data.classes names {', '.join(missing)}, which the data lacks; choose among "
        f"{', '.join(dataset.classes)}",
    )
    kept = sorted(set(labels.find_class_indices(dataset.classes, names)))
    require(len(kept) > 1, f"data.classes must name two or more classes, got {names}")
    excluded = [i for i in range(len(dataset.classes)) if i not in kept]
    # The last entry maps the index of an unlabelled example, -1, to itself.
    new_indices = np.append(np.argsort(kept + excluded), labels.UNLABELLED_INDEX)
    reordered = {name: split.map_labels(new_indices) for name, split in dataset.splits.items()}
    splits = {
        name: split.select_examples(split.label < len(kept)) for name, split in reordered.items()
    }
    for name, split in splits.items():
        require(
            (split.label >= 0).any(),
            f"data.classes={names} leaves no example in the {name} split; add classes or data",
        )
    return replace(
        dataset,
        classes=tuple(dataset.classes[i] for i in kept),
        splits=splits,
        open_set_splits={name: split for name, split in reordered.items() if name != "train"},
    )


def separate_unlabelled(dataset: "Dataset") -> "Dataset":
    """Returns `dataset` with its unlabelled training examples moved to `unlabelled`."""
    train = dataset.splits["train"]
    is_unlabelled = train.label == labels.UNLABELLED_INDEX
    if not is_unlabelled.any():
        return dataset
    return replace(
        dataset,
        splits={**dataset.splits, "train": train.select_examples(~is_unlabelled)},
        unlabelled=train.select_examples(is_unlabelled),
    )


def select_examples_per_class(
    dataset: "Dataset", count: int, seed: int, *, has_fixed_examples: bool
) -> "Dataset":
    """Returns `dataset` with `count` random training examples of each class.

    The whole training split becomes `unlabelled`. With one `seed`, the examples of a smaller
    `count` are among those of a larger one.

    Args:
      has_fixed_examples: whether a later epoch only augments the same examples anew. If False, the
        selected examples are repeated exactly, because a later epoch could have new ones.
    """
    require_count("data.examples_per_class", count)
    train: Split = dataset.splits["train"]
    shuffled = np.random.default_rng(seed).permutation(len(train))
    is_selected = np.zeros(len(train), bool)
    for class_index, name in enumerate(dataset.classes):
        members = shuffled[train.label[shuffled] == class_index]
        require(
            len(members) >= count,
            f"data.examples_per_class is {count}, but the training split has {len(members)} of "
            f"{name}; lower it, or exclude that class with data.classes",
        )
        is_selected[members[:count]] = True
    varies_by_epoch = train.varies_by_epoch and has_fixed_examples
    selected = replace(train.select_examples(is_selected), varies_by_epoch=varies_by_epoch)
    return replace(dataset, splits={**dataset.splits, "train": selected}, unlabelled=train)
