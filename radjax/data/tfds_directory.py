"""Reads a prepared TensorFlow Datasets directory as the arrays of a labelled file."""

import json
import math
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from radjax.errors import JSON_ERRORS, require, translate_read_errors
from radjax.output.progress import create_progress_bar

_INFO_FILE_NAME = "dataset_info.json"
_COLUMNS = ("label", "snr_db", "length", "group")
# The number of samples that are decoded at once.
_BLOCK_SAMPLES = 2**20
# The arguments of `translate_read_errors`. TFDS and its dependencies raise many exception types.
_TFDS_READING_ARGS = ("a TFDS data set", (Exception,))


def read_records(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns the arrays `[rows, ...]` of all splits by column name, and each split's row indices.

    Decoding is slower than training, so the records are decoded once, into a temporary file.
    """
    builder = _load_builder(path)
    with translate_read_errors(path, *_TFDS_READING_ARGS):
        features, sources = builder.info.features, builder.as_data_source()
        row_count = sum(map(len, sources.values()))
    require(row_count, f"{path} holds no examples; prepare it again")
    columns: dict[str, list] = defaultdict(list)
    splits, shape, dtype = {}, features["signal"].shape, features["signal"].np_dtype
    block_size = max(1, _BLOCK_SAMPLES // max(1, math.prod(shape)))
    with (
        tempfile.TemporaryFile() as temporary_file,
        create_progress_bar("reading", total=row_count, unit="rows") as progress_bar,
    ):
        for split, source in sorted(sources.items()):
            splits[split] = len(columns["label"]) + np.arange(len(source))
            for start in range(0, len(source), block_size):
                with translate_read_errors(path, *_TFDS_READING_ARGS):
                    records = source.__getitems__(range(len(source))[start : start + block_size])
                temporary_file.write(np.stack([record["signal"] for record in records]).tobytes())
                for name in set(_COLUMNS) & set(features.keys()):
                    columns[name] += [record[name] for record in records]
                progress_bar.update(len(records))
        temporary_file.flush()
        signal = np.memmap(temporary_file, dtype, "r", shape=(row_count, *shape))
    arrays = {name: np.array(values) for name, values in columns.items()}
    if names := getattr(features["label"], "names", None):
        arrays["label"] = np.array([*names, "-1"])[arrays["label"]]  # TFDS's -1 is unlabelled too.
    return arrays | {"signal": signal}, splits


def find_data_sets(path: Path) -> list[Path]:
    """Returns the directories of the prepared TFDS data sets in the directory `path`."""
    return [info.parent for depth in range(4) for info in path.glob("*/" * depth + _INFO_FILE_NAME)]


def _load_builder(path: Path) -> Any:
    directories = find_data_sets(path)
    require(
        directories, f"{path} is a directory without a prepared TFDS data set; pass a labelled file"
    )
    require(
        len(directories) == 1,
        f"{path} holds {len(directories)} data sets; name one, such as {directories[0]}",
    )
    for name in (_INFO_FILE_NAME, "features.json"):
        _require_builtin_features(path, (directories[0] / name).read_bytes())
    import tensorflow_datasets as tfds

    with translate_read_errors(path, *_TFDS_READING_ARGS):
        builder = tfds.builder_from_directory(directories[0])
    features = builder.info.features
    require(
        {"signal", "label"} <= set(features.keys()) and None not in features["signal"].shape,
        f"{path} needs the features `label` and `signal`, of a fixed shape; prepare it with both",
    )
    require(
        tfds.core.FileFormat.ARRAY_RECORD in builder.info.available_file_formats(),
        f"{path} needs TensorFlow to be read; prepare it with file_format='array_record'",
    )
    return builder


def _require_builtin_features(path: Path, description: str | bytes) -> None:
    """Raises `InputError` for a custom feature in `description`, whose module TFDS would import."""

    def check_entry(entry: dict[str, Any]) -> None:
        for key, value in entry.items():
            if key in ("json", "content") and isinstance(value, str):
                _require_builtin_features(path, value)
            require(
                key not in ("pythonClassName", "python_class_name", "type")
                or str(value).startswith("tensorflow_datasets.core.features."),
                f"{path} has a custom feature, whose code would run; use only TFDS's features",
            )

    with translate_read_errors(path, "a TFDS data set", JSON_ERRORS):
        json.loads(description, object_hook=check_entry)
