"""Selects the examples on which a trained model is evaluated."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from radjax import config, labels
from radjax.classification.classifier import Classifier
from radjax.classification.limits import Limits
from radjax.data.dataset import TRAINING_ONLY_KEYS, Dataset, Split
from radjax.data.examples import IndexedSplit
from radjax.data.labelled import build_file_split, get_row_width, matches_fingerprint
from radjax.data.labelled_file import IN_MEMORY_PATH, LabelledFile
from radjax.data.recorded_scenes import RecordedScenes
from radjax.data.recording_paths import is_pattern, is_recording_source
from radjax.data.sources import LabelledSource, open_labelled_source
from radjax.detection.model import TrainedDetector
from radjax.detection.task import BOX_COLUMNS
from radjax.errors import require

ALL_ROWS = "all"  # This value of `split` selects every row of a file.
_log = logging.getLogger(__name__)


def select_model_split(
    model: Classifier,
    split: str,
    overrides: Mapping[str, Any] | None,
    file: LabelledFile | None = None,
    *,
    is_open_set: bool = False,
) -> Split:
    """Returns a split of the data set that `model` was trained on.

    Args:
      model: the classifier, whose stored `data` config describes the data set.
      split: `train`, `validation` or `test`.
      overrides: changes to that config, by dotted key.
      file: the training data, which replaces the file at `data.path`.
      is_open_set: whether to include held-out examples of the classes that `data.classes` excludes.
    """
    settings = config.load(ConfigDict({"data": model.data}), overrides)
    for key in overrides or ():
        _require_effective_override(key, split, settings)
    if file is None:
        _require_training_data(settings)
    dataset = Dataset.from_config(
        settings, file, is_stored_config=not overrides or bool(model.fingerprint)
    )
    _require_compatible_dataset(model, dataset)
    _require_same_splits(model.fingerprint, dataset, overrides)
    return dataset.get_scored_split(split) if is_open_set else dataset.splits[split]


def select_data_split(
    model: Classifier, data: LabelledSource | IndexedSplit, split: str | None
) -> Split:
    """Returns the `split` of `data`. None selects its test split, or all rows if it has no splits.

    If `data` is the model's training data, it has the same splits as in the training run. The
    classes that the model lacks have labels past its own, and unlabelled rows are omitted.
    """
    if isinstance(data, IndexedSplit):
        _require_compatible_dataset(model, data.dataset)
        return _select_indexed_split(data, split)
    require(
        not model.limits.pulse_model,
        f"the model routes radar pulses to pulse_model={model.limits.pulse_model!r}, so its "
        "network alone cannot score a file; "
        "compare the labels with those of `radjax classify --csv`, or pass another --model",
    )
    file = open_labelled_source(data)
    if split == ALL_ROWS:
        rows = np.arange(len(file))
    elif model.fingerprint and matches_fingerprint(file, model.data, model.fingerprint):
        return select_model_split(model, split or "test", None, file, is_open_set=True)
    else:
        rows = _select_rows(file, split)
    classes = _append_unknown_classes(model, file)
    is_labelled = file.get_class_indices(classes)[rows] != labels.UNLABELLED_INDEX
    require(is_labelled.any(), f"{file.path} has no `label` for the scored rows; label them")
    if not is_labelled.all():
        _log.info(f"{file.path}: {(~is_labelled).sum():,} unlabelled rows are not scored")
    if Path(file.path).name == Path(model.data.get("unlabelled_path", "")).name != "":
        _log.warning(f"the model may have been trained on {file.path}, as data.unlabelled_path")
    file = file.adapt_to_limits(model.limits)
    width = model.get_padded_width(get_row_width(file, model.limits))
    return build_file_split(file, classes, model.limits, width, rows[is_labelled])


def _append_unknown_classes(model: Classifier, file: LabelledFile) -> tuple[str, ...]:
    """Returns the classes of `model`, followed by those that only `file` has."""
    missing_labels = labels.find_missing_labels(model.classes, file.class_labels)
    if len(missing_labels) == len(file.class_labels):
        labels.find_class_indices(model.classes, missing_labels)  # This names the model's classes.
    if unknown_classes := labels.collect_classes(missing_labels, ()):
        _log.warning(
            f"{file.path}: the model lacks the classes {', '.join(unknown_classes)}, which count "
            "only in the open-set metrics"
        )
    return (*model.classes, *unknown_classes)


def select_scenes(
    detector: TrainedDetector,
    data: LabelledSource | IndexedSplit | None,
    split: str | None,
    overrides: Mapping[str, Any] | None,
) -> Split:
    """Returns the `split` of the scenes in `data`, each with its ground-truth boxes.

    If `data` is None, the scenes come from the detector's stored `data` config, with `overrides`
    applied. If `data` is the detector's training recordings, it has the same splits as in training.
    """
    if isinstance(data, IndexedSplit):
        return _select_indexed_split(data, split)
    width = detector.task.window_length
    scenes = RecordedScenes(data) if is_recording_source(data) else None  # type: ignore[arg-type]
    if scenes and (split == ALL_ROWS or scenes.fingerprint != detector.fingerprint):
        require(
            split in (None, ALL_ROWS),
            f"--split={split} cannot select from {scenes.path}, which is not the model's training "
            "data; omit --split to score every recording",
        )
        return scenes.build_split(np.arange(len(scenes.groups)), width)
    if data is None or scenes:
        settings = config.load(ConfigDict({"data": detector.data}), overrides)
        if scenes is None:
            _require_training_data(settings)
        dataset = Dataset.from_config(settings, scenes)
        _require_same_splits(detector.fingerprint, dataset, overrides)
        return dataset.splits[split or "test"]
    file = open_labelled_source(data)
    require(
        set(BOX_COLUMNS) <= file.parameters.keys() and file.width <= width,
        f"{file.path} needs the arrays {', '.join(BOX_COLUMNS)}, and scenes of up to {width:,} IQ "
        "samples; `radjax generate --config=scenes` writes such a file",
    )
    rows = np.arange(len(file)) if split == ALL_ROWS else _select_rows(file, split)
    return build_file_split(
        file, detector.task.classes, Limits(1, width, "iq", pools=True), width, rows
    )


def _require_training_data(settings: ConfigDict) -> None:
    path = settings.data.get("path")
    require(
        # The data set raises a more specific error for in-memory arrays.
        not path or path == IN_MEMORY_PATH or Path(path).exists() or is_pattern(Path(path)),
        f"the model's training data {path} was not found; pass it, or other labelled data, "
        "as the file to evaluate",
    )


def _require_same_splits(
    fingerprint: str, dataset: Dataset, overrides: Mapping[str, Any] | None
) -> None:
    """Raises `InputError` unless `dataset` is split like the training data with `fingerprint`."""
    is_same_split = set(overrides or ()) <= {"data.path", "data.snr_range_db"}
    require(
        dataset.fingerprint == fingerprint and (is_same_split or not fingerprint),
        "the data file or its split settings differ from those that the model was trained with, "
        "so training rows could be scored; pass a labelled file of other examples",
    )


def _select_indexed_split(data: IndexedSplit, split: str | None) -> Split:
    require(
        split in (None, ALL_ROWS, data.split_name),
        f"split={split!r} cannot select from a {data.split_name} split; pass it to `dataset`",
    )
    return data.split


def _select_rows(file: LabelledFile, split: str | None) -> np.ndarray:
    """Returns the row indices of a `split` that the file itself defines."""
    rows_by_split = file.tfds_splits or file.array_splits
    if split is None and len(rows_by_split) < 2:
        return np.arange(len(file))
    require(
        rows_by_split,
        f"--split={split} cannot select rows of {file.path}, which has no `split` array and is not "
        "the model's training data; omit --split to score every row",
    )
    split = split or "test"
    require(
        split in rows_by_split,
        f"{file.path} has only {', '.join(rows_by_split)}; pass one as --split, or all",
    )
    return rows_by_split[split]


def _require_effective_override(key: str, split: str, settings: ConfigDict) -> None:
    """Raises `InputError` if an override of `key` cannot change the examples of `split`."""
    match key.split("."):
        case ["data", name, *_] if name in TRAINING_ONLY_KEYS:
            require(
                split == "train",
                f"{key} acts on the training split alone; to add channel effects to the {split} "
                "split of a simulator, set data.channel",
            )
        case ["data", "examples", name]:
            require(name == split, f"{key} does not change the {split} split; pass --split={name}")
        case ["data", "channel", effect, name] if name != "share" and split != "train":
            require(
                settings.data.channel[effect].get("share", 1),
                f"{key} has no effect while data.channel.{effect}.share is 0; set that too",
            )


def _require_compatible_dataset(model: Classifier, dataset: Dataset) -> None:
    require(
        dataset.classes == model.network.task.classes
        and dataset.limits.max_length <= model.max_length
        and model.limits.samples in ("any", dataset.limits.samples),
        "the data has other classes, lengths or sample types than the model: it has "
        f"{len(dataset.classes)} classes, max_length={dataset.limits.max_length} and "
        f"samples={dataset.limits.samples!r}, and the model has {len(model.network.task.classes)}, "
        f"{model.max_length} and {model.limits.samples!r}; "
        "write it with `radjax generate` and evaluate that file or, in Python, a slice of it",
    )
