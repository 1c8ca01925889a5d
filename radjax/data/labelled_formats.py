"""Reads each supported labelled file format into arrays with radjax's column names."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from radjax.data import array_pickle, published, tfds_directory
from radjax.errors import InputError, require, require_format
from radjax.readers import hdf5, npy

# The version of the labelled file format. It is also assumed for a file that states none.
FORMAT = 1
FORMAT_NAME = "radjax_format"


class FileContent(NamedTuple):
    """The arrays of a labelled file: `signal`, `label` and the optional ones."""

    arrays: Mapping[str, Any]
    is_large: bool = False  # a published data set of gigabytes, which is not fully scanned
    splits: Mapping[str, np.ndarray] | None = None  # the rows of each split of a TFDS directory


def load_content(path: Path) -> FileContent:
    """Returns the content of the labelled file or TFDS directory at `path`.

    The format is detected from the content, because RadioML pickles end in either .pkl or .dat.
    """
    if path.is_dir():
        records, splits = tfds_directory.read_records(path)
        return FileContent(records, splits=splits)
    if h5py.is_hdf5(path):
        arrays = hdf5.load(path)
    elif array_pickle.is_pickle(path):
        return FileContent(published.read_radioml_pickle(path))
    else:
        require(
            zipfile.is_zipfile(path),
            f"{path} cannot be read as a labelled file, which is .npz, HDF5 or a RadioML pickle; "
            "unpack it if it is an archive, or copy it again",
        )
        arrays = npy.load_archive(path)
    if FORMAT_NAME in arrays:
        stored = np.ravel(arrays[FORMAT_NAME][()])
        is_number = stored.size == 1 and stored.dtype.kind in "iuf"
        require(
            is_number,
            f"{path}: `{FORMAT_NAME}` is {stored.dtype} of size {stored.size}, not one number; "
            "copy the file again",
        )
        require_format(path, "labelled file", stored[0], FORMAT)
    if {"signal", "label"} <= set(arrays):
        return FileContent(arrays)
    if {"X", "Y", "Z"} <= set(arrays):
        return FileContent(published.read_radioml_2018(path, arrays), is_large=True)
    if {"iq", "labels"} <= set(arrays):
        return FileContent(published.read_radchar(path, arrays), is_large=True)
    if "signal" in arrays:  # The rows are unlabelled.
        return FileContent(arrays)
    raise InputError(f"{path} has no arrays named `signal` and `label`; save it with both")
