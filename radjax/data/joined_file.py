"""A labelled file that consists of selected rows of other files, without their labels."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from radjax.data.labelled_file import LabelledFile, make_signal_placeholder
from radjax.data.labelled_formats import FileContent
from radjax.dsp.excerpt import SignalBand


class JoinedFile(LabelledFile):
    """The concatenation of `parts`, each a file and row indices in it, which is read on demand."""

    def __init__(self, parts: Sequence[tuple[LabelledFile, np.ndarray]]) -> None:
        self._files = [file for file, _ in parts]
        self._file_index = np.repeat(range(len(parts)), [len(rows) for _, rows in parts])
        self._source_row = np.concatenate([rows for _, rows in parts])
        length = np.concatenate([file.length[rows] for file, rows in parts])
        dtype = reduce(np.promote_types, (file.dtype for file in self._files))
        arrays = {"signal": make_signal_placeholder(length, dtype), "length": length}
        is_large = any(file.is_large for file in self._files)
        super().__init__(self._files[-1].path, FileContent(arrays, is_large))
        self.holds_recordings = any(file.holds_recordings for file in self._files)

    def read(self, rows: np.ndarray) -> np.ndarray:
        signal = np.zeros((len(rows), self.width), self.dtype)
        for file_index in np.unique(self._file_index[rows]):
            is_in_file = self._file_index[rows] == file_index
            source_rows = self._source_row[rows[is_in_file]]
            width = self.length[rows[is_in_file]].max()
            signal[is_in_file, :width] = self._files[file_index].read(source_rows)[:, :width]
        return signal

    def describe_row(self, row: int) -> str:
        return self._files[self._file_index[row]].describe_row(self._source_row[row])

    def get_band_hint(self, row: int) -> SignalBand | None:
        return self._files[self._file_index[row]].get_band_hint(self._source_row[row])
