"""A temporary file of sample arrays, which gives random access to sequentially read recordings."""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from radjax.errors import InputError


class Extent(NamedTuple):
    """The location of one array in a `SampleStore`."""

    byte_offset: int
    length: int  # in samples
    dtype: np.dtype


class SampleStore:
    """Stores 1-D arrays as float32 or complex64. Its file is deleted with the object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._byte_count, self._lock = 0, threading.Lock()
        weakref.finalize(self, self._file.close)

    def append_blocks(self, blocks: Iterable[np.ndarray]) -> Extent:
        """Stores the concatenation of `blocks`, which are all real or all complex."""
        byte_offset = self._byte_count
        dtype: np.dtype = np.dtype(np.float32)
        for block in blocks:
            dtype = np.dtype(np.complex64 if np.iscomplexobj(block) else np.float32)
            try:
                self._file.seek(self._byte_count)
                self._byte_count += self._file.write(block.astype(dtype).tobytes())
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"cannot write samples to {tempfile.gettempdir()} ({error.strerror}); set "
                    "TMPDIR to a directory with more free space"
                ) from error
        return Extent(byte_offset, (self._byte_count - byte_offset) // dtype.itemsize, dtype)

    def read_samples(self, extent: Extent, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Returns the samples `start:stop` of the array at `extent`, as a read-only array."""
        count = (extent.length if stop is None else min(stop, extent.length)) - start
        with self._lock:
            self._file.seek(extent.byte_offset + start * extent.dtype.itemsize)
            return np.frombuffer(self._file.read(count * extent.dtype.itemsize), extent.dtype)
