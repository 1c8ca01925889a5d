"""Conversion of an array to recordings: one in total, or one per row, column or IQ pair."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radjax.dsp import time_axis
from radjax.dsp.arrays import (
    LazyArray,
    infer_array_layout,
    merge_iq,
    remove_row_means,
    require_samples,
)
from radjax.errors import require
from radjax.readers import plausibility, quadrature
from radjax.readers.recording import BLOCK_LENGTH, Recording

LAYOUTS = ("rows", "columns", "iq")
MAX_ROW_VALUES = 2**26  # The size of a row is limited because each row is loaded into memory.
_MAX_ROWS_WITH_TIME = 9  # This allows one row of time and eight oscilloscope channels.

_log = logging.getLogger(__name__)


def read_recordings(
    path: Path | str, array: Any, layout: str | None, **fields: Any
) -> Iterator[Recording]:
    """Returns an iterator over the recordings in an unlabelled array.

    Time and index columns are excluded. A time column, in seconds, sets the sample rate if `fields`
    has none.

    Args:
      path: the name of the source, for log messages.
      array: a real or complex NumPy or `LazyArray` array, which is read one slice at a time.
      layout: one of `LAYOUTS`, or None to infer the layout from the shape.
      **fields: further fields of `Recording`.
    """
    require_samples(array)
    if not layout and _starts_with_time(array):
        array = _transpose_lazily(array)
        require(
            array.shape[1] == 2,
            f"the first row is time, so the other {array.shape[1] - 1} rows may be I and Q, or "
            "separate signals; save the array transposed, or without that row",
        )
    is_iq = layout == "iq" and array.shape[1:] == (2,)
    if not is_iq and (axis_columns := time_axis.find_time_columns(array)):
        rates = [
            rate for axis in axis_columns if (rate := time_axis.infer_sample_rate(array, axis))
        ]
        # Each channel has its own time column.
        if len(rates) > 1 and 2 * len(rates) == array.shape[1]:
            layout = layout or "columns"
        if len(set(rates)) == 1 and not fields.get("sample_rate"):
            _log.info(
                f"{path}: interpreting a column as time in seconds, so the sample rate is "
                f"{rates[0]:g} Hz"
            )
            fields["sample_rate"] = rates[0]
        array = _select_columns(
            array, [index for index in range(array.shape[1]) if index not in axis_columns]
        )
        if not layout and array.shape[1] == 2 and array.dtype.kind != "c":
            require(
                not quadrature.are_separate_real_signals(array[:BLOCK_LENGTH]),
                "the two columns of samples look like separate real signals; pass "
                "--layout=columns, or --layout=iq if they are I and Q",
            )
    return split_by_layout(array, layout, **fields)


def split_by_layout(array: Any, layout: str | None, **fields: Any) -> Iterator[Recording]:
    """Yields the recordings in `array`, which has no time or index column.

    The parameters are those of `read_recordings`.
    """
    require_samples(array)
    layout = infer_array_layout(array, layout, suggest_flags=True)
    if layout in ("rows", "columns"):
        yield from split_by_row(array, layout, **fields)
    elif layout == "iq" and (channel_count := min(array.shape) // 2) > 1:
        for channel in range(channel_count):
            pair = _select_columns(array, [2 * channel, 2 * channel + 1])
            yield _read_single_recording(
                pair, is_iq=True, channel=channel, sibling_count=channel_count, **fields
            )
    else:
        yield _read_single_recording(array, is_iq=layout == "iq", **fields)


def split_by_row(
    array: Any, layout: str | None, lengths: np.ndarray | None = None, **fields: Any
) -> Iterator[Recording]:
    """Yields a recording for each row of `array`, or for each column if `layout` is "columns".

    Args:
      array: `[rows, samples]`, or real I and Q as `[rows, 2, samples]` or `[rows, samples, 2]`.
      layout: "columns" to transpose a 2-D array. Any other value selects rows.
      lengths: the `[rows]` number of valid samples in each row, or None to use whole rows.
      **fields: further fields of `Recording`.
    """
    require_samples(array)
    axis = int(layout == "columns" and len(array.shape) == 2)
    row_count = array.shape[axis]
    values_per_row = math.prod(array.shape) // row_count
    require(
        values_per_row <= MAX_ROW_VALUES,
        f"each row has {values_per_row:,} values, over the limit of {MAX_ROW_VALUES:,}; save each "
        "row as a 1-D array",
    )
    require(
        lengths is None or len(lengths) == row_count,
        f"`length` must have one entry for each of the {row_count} rows, got "
        f"{0 if lengths is None else len(lengths)}",
    )
    rows_per_block = max(1, BLOCK_LENGTH // values_per_row)
    for first_row in range(0, row_count, rows_per_block):
        block = (
            array[:, first_row : first_row + rows_per_block].T
            if axis
            else array[first_row : first_row + rows_per_block]
        )
        for row, samples in enumerate(_convert_to_samples(block, array), first_row):
            length = len(samples) if lengths is None else lengths[row]
            require(
                1 <= length <= len(samples),
                f"row {row} has a `length` of {length}; it must be 1 to {len(samples)}",
            )
            yield Recording.from_array(
                samples[: int(length)], row=row, sibling_count=row_count, **fields
            )


def read_column(array: Any, row_slice: slice, column_index: int, **fields: Any) -> Recording:
    """Returns a recording of `array[row_slice, column_index]`, which is read block by block.

    `array` is `[samples, channels]`, and `fields` are further fields of `Recording`.
    """

    def read_block(start: int, stop: int) -> np.ndarray:
        block = array[row_slice.start + start : row_slice.start + stop, column_index]
        return _convert_to_samples(block[None], array)[0]

    return Recording.from_block_reader(read_block, row_slice.stop - row_slice.start, **fields)


def _select_columns(array: Any, columns: Sequence[int]) -> LazyArray:
    """Returns a lazy view of the given `columns` of the 2-D `array`."""

    def read_slice(index: Any) -> np.ndarray:
        row_index, column_index = (*np.index_exp[index], slice(None))[:2]
        source_columns = np.array(columns[column_index])
        return array[row_index, source_columns.min() : source_columns.max() + 1][
            :, source_columns - source_columns.min()
        ]

    return LazyArray((array.shape[0], len(columns)), array.dtype, read_slice)


def _transpose_lazily(array: Any) -> LazyArray:
    def read_slice(index: Any) -> np.ndarray:
        return array[(*np.index_exp[index], slice(None))[1::-1]].T

    return LazyArray(array.shape[::-1], array.dtype, read_slice)


def _starts_with_time(array: Any) -> bool:
    """Returns True if `array` has few rows and the first is time, as in `np.array([t, x])`."""
    if len(array.shape) != 2 or not 1 < array.shape[0] <= _MAX_ROWS_WITH_TIME:
        return False
    transposed = _transpose_lazily(array)
    return (
        0 in time_axis.find_time_columns(transposed)
        and time_axis.infer_sample_rate(transposed, 0, 1.0) is not None
    )


def _read_single_recording(array: Any, *, is_iq: bool, **fields: Any) -> Recording:
    sample_axis = int(np.argmax(array.shape))

    def read_block(start: int, stop: int) -> np.ndarray:
        block = array[(slice(None),) * sample_axis + (slice(start, stop),)]
        block = np.moveaxis(block, sample_axis, -1).reshape(1 + is_iq, -1)
        if not start and block.dtype.kind in "iu":
            plausibility.check_datatype(
                block.T, is_iq=is_iq, remedy_template="view the array as that type"
            )
        return _convert_to_samples(block[None] if is_iq else block, array)[0]

    return Recording.from_block_reader(read_block, array.shape[sample_axis], **fields)


def _convert_to_samples(block: np.ndarray, array: Any) -> np.ndarray:
    """Returns a `block` of `array` as float `[rows, samples]`, without any unsigned offset."""
    return (
        remove_row_means(block)
        if isinstance(array, LazyArray) and array.has_offset
        else merge_iq(block)
    )
