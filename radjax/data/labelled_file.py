"""The labelled file: `signal`, `label`, and optionally `snr_db`, `length`, `group` and `split`.

The native formats are `.npz` and HDF5, and other formats are mapped to the same arrays. HDF5 rows
are read on demand, so the file may be larger than memory.
"""

import errno
import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from radjax import labels
from radjax.classification.limits import Limits
from radjax.data import labelled_formats
from radjax.data.dataset import SPLITS
from radjax.data.published import decode_label
from radjax.dsp.arrays import merge_iq
from radjax.dsp.excerpt import SignalBand
from radjax.errors import InputError, require, translate_read_errors
from radjax.output import files

# The placeholder for the path of in-memory arrays, in messages and in a stored config.
IN_MEMORY_PATH = "(arrays)"
UNLABELLED = "(unlabelled)"
# The values of `label` that mark an unlabelled row, as text.
_UNLABELLED_VALUES = (UNLABELLED, "-1", "-1.0")
_COLUMNS = ("signal", "label", "snr_db", "length", "group")
_SPLIT_ALIASES = {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "testing": "test",
}
# An additional column with more values per row is not loaded.
_MAX_PARAMETER_SIZE = 16
_HDF5_SUFFIXES = (".h5", ".hdf5")
# The number of samples that are read at once, chosen to stay in the CPU cache during validation.
_BLOCK_SAMPLES = 2**18
# The storage that HDF5 needs for each string in addition to its text.
_STRING_OVERHEAD_BYTES = 48
# An upper bound on the storage that HDF5 needs for the metadata of the columns.
_HEADER_BYTES = 2**16


class LabelledFile:
    """An open labelled file. `label`, `snr_db`, `group` and `length` have one entry per row."""

    # Whether the rows are signals of any length from recordings, which are cut to fit a model.
    holds_recordings = False
    unannotated_paths: tuple[Path, ...] = ()  # The recordings that contribute no rows.

    def __init__(
        self,
        source: str | Path | Mapping[str, Any],
        content: labelled_formats.FileContent | None = None,
    ) -> None:
        """Opens a file, or wraps a dict of its arrays. Given `content`, `source` only names it."""
        self.path = path = IN_MEMORY_PATH if isinstance(source, Mapping) else source
        if isinstance(source, Mapping):
            require(
                "signal" in source,
                f"{path} include none named `signal`; pass the pulses under that key",
            )
            content = labelled_formats.FileContent({k: np.asarray(x) for k, x in source.items()})
        elif content is None:
            with translate_read_errors(path, "a labelled file"):
                content = labelled_formats.load_content(Path(source))
        arrays, self.is_large, tfds_splits = content
        self.tfds_splits = dict(tfds_splits or {})
        self._arrays = arrays
        self._signal = arrays["signal"]
        require(
            len(self._signal.shape) >= 2 and all(self._signal.shape),
            f"{path}: `signal` has shape {self._signal.shape}; save one pulse per row",
        )
        first_row = merge_iq(self._signal[:1])
        self.width, self.dtype = first_row.shape[1], first_row.dtype
        self.label = _decode_column(self._read_column(arrays, "label", UNLABELLED))
        distinct_labels, self._label_index = np.unique(self.label, return_inverse=True)
        self.distinct_labels: list[str] = distinct_labels.tolist()
        self.class_labels = [x for x in self.distinct_labels if x not in _UNLABELLED_VALUES]
        snr_db = self._read_column(arrays, "snr_db", np.nan)
        with translate_read_errors(
            path, "a labelled file with numbers in `snr_db`", (ValueError, TypeError)
        ):
            self.snr_db = snr_db.astype(np.float32)
        self.group = _decode_column(self._read_column(arrays, "group", np.arange(len(self))))
        length = self._read_column(arrays, "length", self.width)
        require(
            length.dtype.kind in "iuf"
            and np.all((length >= 1) & (length <= self.width) & (length % 1 == 0)),
            f"{path}: `length` must hold whole numbers from 1 to {self.width}; correct it",
        )
        self.length = length.astype(np.int32)

    def __len__(self) -> int:
        return self._signal.shape[0]

    @cached_property
    def parameters(self) -> dict[str, np.ndarray]:
        """The additional small numeric columns, such as `bandwidth`, and the boxes of a scene."""
        return {
            name: np.asarray(column[()]).astype(column.dtype.newbyteorder("="))
            for name, column in self._arrays.items()
            if name not in _COLUMNS
            and column.shape[:1] == (len(self),)
            and column.dtype.kind in "biuf"
            and column.dtype.itemsize <= 8
            and (math.prod(column.shape[1:]) <= _MAX_PARAMETER_SIZE or name.startswith("box_"))
        }

    @cached_property
    def array_splits(self) -> dict[str, np.ndarray]:
        """The row indices of each split that the `split` array names. Empty without that array."""
        if "split" not in self._arrays:
            return {}
        values, value_index = np.unique(
            _decode_column(self._read_column(self._arrays, "split")), return_inverse=True
        )
        names = [value.strip().lower() for value in values.tolist()]
        names = [_SPLIT_ALIASES.get(name, name) for name in names]
        for name in names:
            require(
                name in SPLITS,
                f"{self.path}: `split` holds {name!r}; store train, validation or test for each "
                "row, or rename the array",
            )
        row_split = np.array(names)[value_index]
        return {name: np.flatnonzero(row_split == name) for name in SPLITS if name in names}

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Returns the real or complex samples `[rows, width]`, zero after each row's `length`."""
        # HDF5 requires ascending indices without duplicates.
        ascending, inverse_index = np.unique(rows, return_inverse=True)
        is_contiguous = ascending[-1] - ascending[0] < len(ascending)
        stored = self._signal[
            slice(ascending[0], ascending[-1] + 1) if is_contiguous else ascending
        ]
        signal = merge_iq(stored[inverse_index])
        if self.length[rows].min() < self.width:
            signal[np.arange(self.width) >= self.length[rows, None]] = 0
        return signal

    def split_into_blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """Returns the 1-D indices `rows` in blocks of an efficient size for `read`."""
        block_size = max(1, _BLOCK_SAMPLES // self.width)
        return np.split(rows, range(block_size, len(rows), block_size))

    def get_class_indices(self, classes: Sequence[str]) -> np.ndarray:
        """Returns each row's index in `classes`, or raises `InputError` for an unknown label.

        An unlabelled row has the index -1, unless `UNLABELLED` is the only class.
        """
        # A model of an earlier release may have a class named "-1".
        names = [x for x in self.distinct_labels if x not in _UNLABELLED_VALUES or x in classes]
        index_by_name = dict(zip(names, labels.find_class_indices(classes, names), strict=True))
        default = 0 if tuple(classes) == (UNLABELLED,) else labels.UNLABELLED_INDEX
        indices = [index_by_name.get(name, default) for name in self.distinct_labels]
        return np.array(indices, np.int32)[self._label_index]

    def adapt_to_limits(self, limits: Limits) -> "LabelledFile":
        """Returns the same rows, at the sample rate at which a model with `limits` takes them."""
        return self

    def get_band_hint(self, row: int) -> SignalBand | None:
        """Returns the band of the signal in row index `row`, if that is known."""
        return None

    def describe_row(self, row: int) -> str:
        """Returns a description of row index `row` for an error message."""
        return f"row {row} of {self.path}"

    def _read_column(self, arrays: Mapping[str, Any], name: str, default: Any = None) -> np.ndarray:
        if name not in arrays:
            return np.broadcast_to(default, len(self))
        column = np.asarray(arrays[name][()])
        require(
            name != "label" or column.dtype.kind != "f" or not np.isnan(column).any(),
            f"{self.path}: some labels are NaN; label those rows, or remove them",
        )
        require(
            column.size == len(self),
            f"{self.path}: `{name}` has shape {column.shape}, but there are {len(self)} pulses; "
            "provide one value for each",
        )
        return column.ravel()


def make_signal_placeholder(length: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns a `signal` array without storage, for a subclass that reads rows of `length`."""
    return np.broadcast_to(np.zeros((), dtype), (len(length), length.max()))


def _decode_column(column: np.ndarray) -> np.ndarray:
    return np.array([decode_label(value) for value in column.tolist()])


def write_labelled_file(
    path: Path, row_count: int, blocks: Iterable[Mapping[str, np.ndarray]]
) -> None:
    """Writes a labelled file of `row_count` rows in constant memory.

    Args:
      path: the output file, which must end in .npz, .h5 or .hdf5.
      blocks: consecutive blocks of rows, each a dict from column name to an array `[rows, ...]`.
    """
    if path.suffix not in (".npz", *_HDF5_SUFFIXES):
        raise InputError(f"cannot infer the format of {path}; end its name in .npz, .h5 or .hdf5")
    try:
        with files.write_atomically(path) as temporary_path:
            hdf5_path = (
                temporary_path
                if path.suffix in _HDF5_SUFFIXES
                else temporary_path.with_suffix(".h5")
            )
            _write_hdf5(hdf5_path, row_count, iter(blocks))
            if hdf5_path != temporary_path:
                _convert_to_npz(hdf5_path, temporary_path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"there is not enough space for {path} ({os.strerror(error.errno)}); "
            "free some disk space, or lower --count"
        ) from error


def _write_hdf5(path: Path, row_count: int, blocks: Iterator[Mapping[str, np.ndarray]]) -> None:
    """Writes `blocks` to `path`, reserving the space first because a failed write crashes HDF5."""
    first_block = next(blocks)
    row_bytes = sum(
        array[:1].nbytes + _STRING_OVERHEAD_BYTES * (array.dtype.kind == "U")
        for array in first_block.values()
    )
    with h5py.File(empty := io.BytesIO(), "w") as file:
        file[labelled_formats.FORMAT_NAME], offset = labelled_formats.FORMAT, 0
    path.write_bytes(empty.getvalue())
    files.preallocate_file(path, _HEADER_BYTES + row_count * row_bytes)
    with h5py.File(path, "r+") as file:  # HDF5 releases the unused space on closing.
        for block in chain([first_block], blocks):
            for name, rows in block.items():
                dtype = h5py.string_dtype() if rows.dtype.kind == "U" else rows.dtype
                column = file.require_dataset(name, (row_count, *rows.shape[1:]), dtype)
                column[offset : offset + len(rows)] = rows.astype(dtype, copy=False)
            offset += len(rows)


def _convert_to_npz(hdf5_path: Path, path: Path) -> None:
    with h5py.File(hdf5_path) as file:
        columns = {name: file[name][()] for name in file if name != "signal"}
        text_columns = [name for name in columns if h5py.check_string_dtype(file[name].dtype)]
        stored = file["signal"]
        signal = np.memmap(hdf5_path, stored.dtype, "r", stored.id.get_offset(), stored.shape)
    columns |= {
        name: _decode_column(columns[name].ravel()).reshape(columns[name].shape)
        for name in text_columns
    }
    np.savez(path, signal=signal, **columns)
