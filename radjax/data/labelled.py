"""Builds a data set from a user's labelled file."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from radjax import labels, registry
from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.data import near_duplicates, shared_samples
from radjax.data.augment import augment_split
from radjax.data.dataset import SPLITS, Dataset, Split, render_unchanged
from radjax.data.labelled_file import IN_MEMORY_PATH, UNLABELLED, LabelledFile
from radjax.data.sources import open_labelled_source
from radjax.data.stratify import split_stratified, validate_split_settings
from radjax.dsp.excerpt import EXCERPT_LENGTH
from radjax.dsp.padding import find_unpadded_span
from radjax.dsp.scale import scale_to_unit_peak
from radjax.errors import InputError, require
from radjax.signals.channel import Channel

# A stored run or model records the version that split its file. Versions 0 and 1 ignore the `split`
# array, find exact overlaps only, and treat -1 as a class. Version 0 marks a config that had no
# `split_by`.
SPLIT_VERSION = 2
# The maximum frame length, in samples. A batch of longer frames needs gigabytes of memory.
_MAX_FRAME_LENGTH = 8192
# The number of rows that are scanned in a large published file, so that training starts quickly.
_SCANNED_ROW_COUNT = 1024
# The smallest valid `max_length`, in samples. A pulse that is shortened further loses its
# modulation.
_MAX_LENGTH_LOWER_BOUND = 32
# A model accepts pulses of half this many samples, even if all its training pulses are longer.
_SHORT_PULSE_LENGTH = 64
# The frames into which the signals of recordings are cut by default, as `comms` cuts a burst.
RECORDED_FRAME_LIMITS = Limits(1, 128, "iq", pools=True, samples_per_symbol=8.0)
_log = logging.getLogger(__name__)


@registry.datasets.register("labelled")
def build_labelled_dataset(
    *,
    path: str | LabelledFile,
    seed: int,
    validation_share: float,
    test_share: float,
    max_length: int | None,
    augment: Mapping[str, Mapping[str, Any]],
    excerpts: bool = False,
    split_by: str = "samples",
    split_version: int = SPLIT_VERSION,
    frame_limits: Limits = RECORDED_FRAME_LIMITS,
) -> Dataset:
    """Returns the data set of a labelled file or recordings, split by class and SNR.

    Args:
      validation_share: the fraction of the rows in the validation split.
      test_share: the fraction of the rows in the test split.
      max_length: if the rows are pulses, the number of samples to which longer ones are shortened.
        None means that they are radio frames, which are used whole.
      augment: the channel effects that are applied to the training split.
      excerpts: whether the rows are radio signals of any rate and length, which are resampled by
        their bandwidth. Each epoch then uses the next excerpt of each row.
      split_by: "samples" keeps near duplicates and overlapping rows in one split. "rows" assigns
        rows at random, as published scores do.
      split_version: an older `SPLIT_VERSION` reproduces the splits of a stored run.
      frame_limits: if `max_length` is None, the frames into which recorded signals are cut. Each
        epoch then uses the next frame of each signal.
    """
    require(path, "data.path is not set; pass --config.data.path=FILE")
    require(
        max_length is None or (type(max_length) is int and max_length >= _MAX_LENGTH_LOWER_BOUND),
        f"data.max_length must be {_MAX_LENGTH_LOWER_BOUND} or more, or None for radio frames, "
        f"not {max_length!r}",
    )
    require(
        path != IN_MEMORY_PATH,
        "this config's data were arrays in memory; pass them again, or a labelled file",
    )
    file = path if isinstance(path, LabelledFile) else open_labelled_source(path)
    require(
        not excerpts or max_length == EXCERPT_LENGTH,
        f"data.max_length must be {EXCERPT_LENGTH} for excerpts, not {max_length}",
    )
    registered_labels = (
        (registry.transmissions if excerpts else registry.waveforms).names() if max_length else ()
    )
    class_labels = file.class_labels if split_version > 1 else file.distinct_labels
    classes = labels.collect_classes(class_labels or [UNLABELLED], registered_labels)
    require(
        len(classes) > 1 or classes == (UNLABELLED,),
        f"{file.path} holds only {classes[0]}; provide two or more classes",
    )
    rows_by_split = split_rows(
        file, classes, seed, validation_share, test_share, split_by, split_version
    )
    limits, fingerprint = scan_file(file, max_length, split_version)
    if split_version > 1:  # so that a run detects a changed split, whatever its cause
        checksum = zlib.crc32(repr([rows_by_split[name].tolist() for name in SPLITS]).encode())
        fingerprint += f"-{checksum:08x}"
    if excerpts:
        limits = replace(limits, samples="any", shortens=False, excerpts=True)
    if cuts_frames := file.holds_recordings and limits.pools:
        limits = replace(frame_limits, min_length=min(limits.min_length, frame_limits.max_length))
    file = file.adapt_to_limits(limits)
    width = get_row_width(file, limits)
    splits = {
        name: build_file_split(file, classes, limits, width, rows_by_split[name]) for name in SPLITS
    }
    splits["train"] = replace(splits["train"], varies_by_epoch=excerpts or cuts_frames)
    if effects := Channel.of(augment).effects:
        splits["train"] = augment_split(splits["train"], effects, limits, seed)
    return Dataset(classes, limits, splits, fingerprint, file=file)


def get_row_width(file: LabelledFile, limits: Limits) -> int:
    """Returns the number of samples that holds any row of `file` after preprocessing."""
    return limits.max_length if limits.excerpts else min(file.width, limits.max_length)


def matches_fingerprint(file: LabelledFile, data: Mapping[str, Any], fingerprint: str) -> bool:
    """Returns True if `file` has the content of the data set with this `data` and `fingerprint`."""
    try:
        _, checksum = scan_file(
            file, data.get("max_length"), data.get("split_version", SPLIT_VERSION)
        )
    except InputError:  # The file of that data set passed the same checks.
        return False
    return checksum == fingerprint.partition("-")[0]


def _get_given_splits(file: LabelledFile, split_version: int) -> dict[str, np.ndarray]:
    """Returns the splits that the file defines. The only split of a TFDS directory is not one."""
    if len(file.tfds_splits) > 1:
        return file.tfds_splits
    return file.array_splits if split_version > 1 else {}


def split_rows(
    file: LabelledFile,
    classes: Sequence[str],
    seed: int,
    validation_share: float,
    test_share: float,
    split_by: str,
    split_version: int = SPLIT_VERSION,
) -> dict[str, np.ndarray]:
    """Returns the row indices of each split, by split name.

    Splits that the file does not define are drawn from its labelled training rows. Its unlabelled
    training rows stay in that split, unless they are related to a drawn row. See
    `build_labelled_dataset` for the arguments.
    """
    validate_split_settings(seed, validation_share, test_share)
    require(
        split_by in ("samples", "rows"), f"data.split_by must be samples or rows, not {split_by!r}"
    )
    require(
        split_version in range(SPLIT_VERSION + 1),
        f"data.split_version must be from 0 to {SPLIT_VERSION}, not {split_version!r}",
    )
    rows_by_split = dict(_get_given_splits(file, split_version) or {"train": np.arange(len(file))})
    label = file.get_class_indices(classes)
    require("train" in rows_by_split, f"{file.path} has no split named train; prepare it with one")
    if unused := sorted(set(rows_by_split) - set(SPLITS)):
        _log.warning("%s: the splits %s are not used", file.path, unused)
    fractions = {"validation": validation_share, "test": test_share}
    missing_splits = [name for name in fractions if name not in rows_by_split]
    is_labelled = label != labels.UNLABELLED_INDEX
    unlabelled_rows = rows_by_split["train"][~is_labelled[rows_by_split["train"]]]
    rows_by_split = {name: rows[is_labelled[rows]] for name, rows in rows_by_split.items()}
    rows = rows_by_split["train"]
    require(len(rows), f"{file.path} has no labelled row in its train split; label some")
    # The search for related rows treats the unlabelled ones as one more class.
    stratum = np.where(is_labelled, label, len(classes))
    remaining_fraction = 1 - sum(fractions[name] for name in fractions if name in rows_by_split)
    # Skip the leakage search for a large published file, because it would read the whole file at
    # every start. Recordings are grouped already, and filtering makes their carriers look alike.
    pairs, cluster = np.zeros((0, 2), int), np.arange(len(file))
    if split_by == "samples" and missing_splits and not (file.is_large or file.holds_recordings):
        if split_version > 1:
            cluster = near_duplicates.find_clusters(file, stratum)
        pairs = shared_samples.find_overlapping_pairs(file, cluster, exact=split_version < 2)
    matched_rows = np.union1d(pairs, np.flatnonzero(np.bincount(cluster)[cluster] > 1))
    group = (
        shared_samples.assign_groups(file, stratum, pairs, cluster)
        if len(matched_rows)
        else file.group
    )
    positions = split_stratified(
        label[rows],
        file.snr_db[rows],
        group[rows],
        tuple(fractions[name] / remaining_fraction for name in missing_splits),
        seed,
    )
    assigned_rows = {
        name: rows[split_positions]
        for name, split_positions in zip(("train", *missing_splits), positions, strict=True)
    }
    if len(unlabelled_rows):
        held_out_groups = group[np.setdiff1d(rows, assigned_rows["train"])]
        unrelated_rows = unlabelled_rows[~np.isin(group[unlabelled_rows], held_out_groups)]
        assigned_rows["train"] = np.union1d(assigned_rows["train"], unrelated_rows)
    rows_by_split |= shared_samples.drop_leaking_rows(assigned_rows, pairs, cluster)
    if len(matched_rows):
        class_clusters = (cluster[rows][label[rows] == i] for i in np.unique(label[rows]))
        require(
            all(map(len, rows_by_split.values()))
            and set(label[rows]) <= set(label[rows_by_split["train"]])
            and not any(
                len(clusters) >= len(SPLITS) and np.ptp(clusters) == 0
                for clusters in class_clusters
            ),
            f"the rows of {file.path} share too many samples for a split without leakage; add "
            "recordings, or accept an inflated score with --config.data.split_by=rows",
        )
        kept_count = sum(len(rows_by_split[name]) for name in assigned_rows)
        dropped = len(rows) + len(unlabelled_rows) - kept_count
        _log.info(
            f"{file.path}: {len(matched_rows):,} rows duplicate or overlap others, and stay in "
            f"their split; {dropped:,} rows that cross a split boundary are dropped"
        )
    unit = "recordings of different sources" if file.holds_recordings else "pulses or groups"
    require(
        all(len(rows_by_split[name]) for name in SPLITS),
        f"{file.path} is too small to split; provide three or more {unit} of a class",
    )
    for name in SPLITS:
        absent_indices = np.setdiff1d(label[is_labelled], label[rows_by_split[name]])
        if absent := [classes[i] for i in absent_indices]:
            _log.warning("too few %s of %s to have any in the %s split", unit, absent, name)
    return rows_by_split


def build_file_split(
    file: LabelledFile, classes: Sequence[str], limits: Limits, width: int, rows: np.ndarray
) -> Split:
    """Returns a `Split` of the given rows of `file`, preprocessed for a model.

    Args:
      classes: the model's classes, into which the labels are indices.
      limits: the inputs that the model accepts.
      width: the number of samples to which each row is padded.
      rows: `[examples]` row indices.
    """
    label = file.get_class_indices(classes)

    def fetch(index: np.ndarray) -> Batch:
        file_rows = rows[index % len(rows)]
        samples = file.read(file_rows)[:, : file.length[file_rows].max()]
        trimmed, length = _validate_and_trim(file, limits, file_rows, samples)
        signal: np.ndarray = np.zeros((len(file_rows), width), limits.dtype)
        head = trimmed[:, :width]
        signal[:, : head.shape[1]] = head if np.iscomplexobj(signal) else head.real
        for i in np.flatnonzero((length > limits.max_length) | limits.excerpts):
            name, hint = file.describe_row(file_rows[i]), file.get_band_hint(file_rows[i])
            segments = limits.prepare_segments(trimmed[i], name, hint)
            pulse = segments[(len(segments) // 2 + index[i] // len(rows)) % len(segments)]
            signal[i], length[i] = np.pad(pulse, (0, width - len(pulse))), len(pulse)
        truth = {name: column[file_rows] for name, column in file.parameters.items()}
        return Batch(signal, length.astype(np.int32), label[file_rows], truth)

    return Split(label[rows], file.snr_db[rows], fetch, render_unchanged, row_index=rows)


def validate_rows(file: LabelledFile, limits: Limits) -> None:
    """Raises `InputError` if a model with `limits` cannot accept a row that `scan_file` reads."""
    for rows in _select_scanned_blocks(file):
        _validate_and_trim(file, limits, rows, file.read(rows))


def _select_scanned_blocks(file: LabelledFile) -> list[np.ndarray]:
    count = min(len(file), _SCANNED_ROW_COUNT) if file.is_large else len(file)
    return file.split_into_blocks(np.linspace(0, len(file) - 1, count).round().astype(int))


def _validate_and_trim(
    file: LabelledFile, limits: Limits, rows: np.ndarray, signal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `signal` without leading padding and at unit peak, and the row lengths `[rows]`.

    Args:
      rows: `[rows]` indices in `file`.
      signal: `[rows, width]` samples of those rows.
    """
    length = file.length[rows]
    if limits.pools:  # A frame is part of a stream, so its zeros are samples, not padding.
        require(
            length.max() <= limits.max_length or file.holds_recordings,
            f"{file.describe_row(rows[length.argmax()])} has {length.max():,} samples, but "
            f"this model's frames have {limits.max_length:,}; split the rows into frames, or train "
            "on them with --config=radioml",
        )
    else:
        start, stop = find_unpadded_span(signal)
        length = stop - start
        if start.any():
            shifted = (start[:, None] + np.arange(signal.shape[1])) % signal.shape[1]
            signal = np.take_along_axis(signal, shifted, 1)
    # If any row is invalid, so is a row with the minimum or maximum of one of these statistics.
    statistics = np.stack([np.isfinite(signal).all(1), length, signal.imag.any(1)])
    validate_row = (
        limits.validate_samples if limits.pools or limits.excerpts else limits.prepare_segments
    )
    for i in np.union1d(statistics.argmin(1), statistics.argmax(1)):
        validate_row(signal[i, : length[i]], file.describe_row(rows[i]))
    return scale_to_unit_peak(signal), length


def scan_file(
    file: LabelledFile, max_length: int | None, split_version: int = SPLIT_VERSION
) -> tuple[Limits, str]:
    """Validates the rows of `file` in one pass, and returns their limits and its fingerprint.

    See `build_labelled_dataset` for `max_length` and `split_version`.
    """
    require(
        max_length or file.width <= _MAX_FRAME_LENGTH or file.holds_recordings,
        f"{file.path} has rows of {file.width:,} samples, but a frame has {_MAX_FRAME_LENGTH:,} at "
        "most; split them into frames or, for radar pulses, use --config=own_data",
    )
    limits = Limits(1, max_length or file.width, "any", bool(max_length), pools=not max_length)
    crc = zlib.crc32(repr([c.tolist() for c in (file.label, file.group, file.snr_db)]).encode())
    for name, rows in _get_given_splits(file, split_version).items():
        crc = zlib.crc32(f"{name} {len(rows)}".encode(), crc)
    is_iq: set[bool] = set()
    min_row_length = min(_SHORT_PULSE_LENGTH, int(file.length.min()))
    for rows in _select_scanned_blocks(file):
        signal = file.read(rows)
        crc = zlib.crc32(signal[np.arange(file.width) < file.length[rows, None]].tobytes(), crc)
        signal, length = _validate_and_trim(file, limits, rows, signal)
        is_iq.update([np.iscomplexobj(signal)] if limits.pools else np.unique(signal.imag.any(1)))
        min_row_length = min(min_row_length, int(length.min()))
    samples: Any = "any" if len(is_iq) > 1 else "iq" if is_iq.pop() else "real"
    # The front end's zoomed views do not depend on the pulse length, so the model also accepts
    # pulses shorter than those in the file.
    min_length = int(file.length.min()) if limits.pools else max(1, min_row_length // 2)
    return replace(limits, min_length=min_length, samples=samples), f"{crc:08x}"
