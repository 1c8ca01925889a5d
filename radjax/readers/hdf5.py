"""Reader for HDF5 files, whose datasets are loaded lazily, one slice at a time."""

import subprocess
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from radjax.dsp.arrays import LazyArray
from radjax.errors import InputError, require, translate_read_errors
from radjax.readers import settings

_H5PY_ERRORS = (KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
_MAX_COMPRESSION_RATIO = 2**11  # This is twice the highest ratio that gzip can achieve.
# A dataset up to this size is quick to read even if its storage was never allocated.
_MAX_UNCHECKED_BYTES = 2**24
# The base timeout of the subprocess that test-reads strings. The same duration is added for each
# million strings.
_PROBE_TIMEOUT_S = 30.0
_PROBE_SCRIPT = "import h5py, sys; h5py.File(sys.argv[1], locking=False)[sys.argv[2]][()]"


def load(path: Path, attributes: Collection[str] = ()) -> dict[str, Any]:
    """Returns the datasets of the HDF5 file at `path` as `LazyArray` arrays, keyed by name.

    The file stays open while any of the arrays is referenced. A single-valued attribute is
    included, under the key `dataset/attribute`, if it is a known setting or is listed in
    `attributes`.
    """
    with translate_read_errors(path, "HDF5", _H5PY_ERRORS):
        file = h5py.File(path)
        names = list(file)  # This includes links, which `visit` does not follow.
        file.visit(names.append)
        datasets = {
            name: item for name in names if isinstance(item := file.get(name), h5py.Dataset)
        }
        shapes_and_dtypes = {name: (item.shape, item.dtype) for name, item in datasets.items()}
        all_attributes = [
            (name, key) for name in ("", *datasets) for key in (datasets.get(name) or file).attrs
        ]
    selected_attributes = [
        (name, key)
        for name, key in all_attributes
        if isinstance(key, str) and (key in attributes or settings.normalize_name(key))
    ]
    values = {}
    with translate_read_errors(path, "HDF5", _H5PY_ERRORS):
        for name, attribute in selected_attributes:
            dataset_attributes = (datasets.get(name) or file).attrs
            # These types are not stored in the global heap, which may be corrupt.
            if dataset_attributes.get_id(attribute).dtype.kind in "iufS":
                values[f"{name}/{attribute}"] = np.asarray(dataset_attributes[attribute])
    return {name: value for name, value in values.items() if value.size == 1} | {
        name: LazyArray(shape, dtype, partial(_read_slice, path, datasets[name], name))
        for name, (shape, dtype) in shapes_and_dtypes.items()
        # h5py returns a name that is not UTF-8 as bytes.
        if shape is not None and isinstance(name, str)
    }


def _read_slice(path: Path, dataset: h5py.Dataset, name: str, index: Any) -> np.ndarray:
    # HDF5 returns fill values for unallocated storage, so a tiny file can declare a dataset that
    # would take years to read.
    require(
        dataset.nbytes <= _MAX_UNCHECKED_BYTES + _MAX_COMPRESSION_RATIO * path.stat().st_size
        or dataset.is_virtual,
        f"{path}: `{name}` has shape {dataset.shape}, but almost none of its data is stored",
    )
    # Variable-length strings are stored in the global heap. HDF5 crashes or hangs if the heap is
    # corrupt, so a subprocess reads them first.
    if dataset.dtype.hasobject:
        command = [sys.executable, "-P", "-c", _PROBE_SCRIPT, str(path), name]
        timeout_s = _PROBE_TIMEOUT_S * (1 + dataset.size / 1e6)
        try:
            subprocess.run(command, capture_output=True, timeout=timeout_s, check=True)
        except subprocess.SubprocessError:
            raise InputError(
                f"{path}: the strings in {name!r} are corrupt; copy the file again"
            ) from None
    with translate_read_errors(path, "HDF5", _H5PY_ERRORS):
        return np.asarray(dataset[index])
