"""Readers for NumPy `.npy` arrays and `.npz` archives."""

import zipfile
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from radjax.dsp.arrays import LazyArray
from radjax.errors import InputError, require, translate_read_errors
from radjax.readers import archives

# Decompression may add at most this many bytes to an archive, which is loaded into memory.
MAX_EXPANSION_BYTES = 2**31
# A `.npy` header is a Python literal that can declare any dtype and size, so many errors occur.
_NUMPY_ERRORS = (
    ValueError,
    TypeError,
    SyntaxError,
    TokenError,
    OverflowError,
    MemoryError,
    EOFError,
)


def load(path: Path) -> dict[str, Any]:
    """Returns the array of the `.npy` file at `path` as a `LazyArray` array under the key "".

    The file is memory-mapped again for each read, so that resident pages do not accumulate.
    """
    with translate_read_errors(path, "a NumPy array", _NUMPY_ERRORS):
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            require("file size" not in str(error), "the file is truncated; copy it again")
            raise
    return {
        "": LazyArray(array.shape, array.dtype, lambda index: np.array(np.load(path, "r")[index]))
    }


def load_archive(path: Path) -> dict[str, Any]:
    """Returns the arrays of the `.npz` file at `path`, loaded into memory and keyed by name."""
    translate_errors = partial(
        translate_read_errors, path, "a NumPy archive", (*archives.ARCHIVE_ERRORS, *_NUMPY_ERRORS)
    )
    with translate_errors():
        archive = zipfile.ZipFile(path)
    with archive:
        require(
            sum(entry.file_size for entry in archive.infolist())
            <= path.stat().st_size + MAX_EXPANSION_BYTES,
            f"{path} grows by over 2 GiB when decompressed into memory; save it as HDF5",
        )
        arrays: dict[str, Any] = {}
        for name in (name[:-4] for name in archive.namelist() if name.endswith(".npy")):
            with translate_errors(), archive.open(f"{name}.npy") as file:
                is_pickled = b"'|O'" in file.peek(128)[:128]  # type: ignore[attr-defined]
                arrays[name] = (
                    _make_pickle_placeholder(path, name)
                    if is_pickled
                    else np.lib.format.read_array(file)
                )
    return arrays


def _make_pickle_placeholder(path: Path, name: str) -> LazyArray:
    """Returns a placeholder for an object array, which raises `InputError` when it is indexed.

    Such arrays, for example labels from pandas, are not loaded because unpickling can run code.
    """

    def raise_input_error(index: Any) -> np.ndarray:
        raise InputError(f"{path}: `{name}` holds Python objects; save it as str or as numbers")

    return LazyArray((), np.dtype(object), raise_input_error)
