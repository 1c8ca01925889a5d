"""Loads the unlabelled examples of a run, without those that would leak held-out data."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radjax.data import near_duplicates, shared_samples
from radjax.data.augment import augment_split
from radjax.data.dataset import SPLITS, Dataset, Split
from radjax.data.joined_file import JoinedFile
from radjax.data.labelled import build_file_split, get_row_width, scan_file, validate_rows
from radjax.data.labelled_file import LabelledFile
from radjax.data.recording_file import detect_signals
from radjax.data.sources import open_labelled_source
from radjax.errors import require
from radjax.signals.channel import Channel

_log = logging.getLogger(__name__)


def load_unlabelled(dataset: Dataset, data: Mapping[str, Any]) -> tuple[Split | None, str]:
    """Returns the unlabelled examples, if any, and a checksum of those from outside `dataset`.

    They are the training rows of `data.unlabelled_path`. Without that key, they are
    `dataset.unlabelled` and the signals in the unannotated recordings of `data.path`.

    Args:
      data: the `data` section of the config that describes `dataset`.
    """
    dataset_parts, files = [], []
    if path := data.get("unlabelled_path"):
        require(
            not dataset.file or Path(path).resolve() != Path(dataset.file.path).resolve(),
            "data.unlabelled_path is the same as data.path, which includes the test split; remove "
            "the key, and set data.examples_per_class to withhold labels",
        )
        files.append(open_labelled_source(path))
    elif dataset.file and dataset.unlabelled and dataset.unlabelled.row_index is not None:
        dataset_parts.append((dataset.file, dataset.unlabelled.row_index))
    if (source := files[0] if files else dataset.file) and (
        detected := detect_signals(source.path, source.unannotated_paths)
    ):
        files.append(detected)
    if not files:
        return dataset.unlabelled, ""

    limits = dataset.limits
    files = [file.adapt_to_limits(limits) for file in files]
    parts = [*dataset_parts, *((file, _select_usable_rows(file, dataset)) for file in files)]
    require(
        any(len(rows) for _, rows in parts),
        f"every unlabelled example of {files[0].path} is shorter than {limits.min_length} samples, "
        "or is related to a validation or test example; provide other data",
    )
    joined = JoinedFile(parts)
    validate_rows(joined, limits)
    _, checksum = scan_file(joined, None if limits.pools else limits.max_length)
    rows = np.arange(len(joined))
    split = build_file_split(joined, dataset.classes, limits, get_row_width(joined, limits), rows)
    if effects := Channel.of(data.get("augment") or {}).effects:
        split = augment_split(split, effects, limits, data.get("seed", 0) ^ 2)
    return split, checksum


def _select_usable_rows(file: LabelledFile, dataset: Dataset) -> np.ndarray:
    """Returns the training rows of `file` that are long enough and leak no held-out example."""
    rows_by_split = file.tfds_splits if len(file.tfds_splits) > 1 else file.array_splits
    require(
        not rows_by_split or "train" in rows_by_split,
        f"{file.path} has no split named train; prepare it with one",
    )
    rows = rows_by_split.get("train", np.arange(len(file)))
    is_usable = file.length[rows] >= dataset.limits.min_length
    if dataset.file:
        splits = [dataset.get_scored_split(name) for name in SPLITS[1:]]
        held_out_rows = np.concatenate([np.asarray(split.row_index) for split in splits])
        is_usable &= ~_find_related_rows(file, rows, dataset.file, held_out_rows)
    if not is_usable.all():
        _log.warning(
            f"{file.path}: {(~is_usable).sum():,} of {len(rows):,} unlabelled examples are "
            "dropped, because they are too short or are related to validation or test examples"
        )
    return rows[is_usable]


def _find_related_rows(
    file: LabelledFile, rows: np.ndarray, other_file: LabelledFile, other_rows: np.ndarray
) -> np.ndarray:
    """Returns whether each of `rows` shares a recording or samples with any of `other_rows`."""
    # Only recordings have group identifiers that are comparable between files.
    if file.holds_recordings and other_file.holds_recordings:
        return np.isin(file.group[rows], other_file.group[other_rows])
    joined = JoinedFile([(file, rows), (other_file, other_rows)])
    if joined.is_large:
        return np.zeros(len(rows), bool)
    cluster = near_duplicates.find_clusters(joined, np.zeros(len(joined), int))
    edges = cluster[shared_samples.find_overlapping_pairs(joined, cluster)]
    other_clusters = cluster[len(rows) :]
    related_clusters = np.union1d(other_clusters, edges[np.isin(edges[:, ::-1], other_clusters)])
    return np.isin(cluster[: len(rows)], related_clusters)
