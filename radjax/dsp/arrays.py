"""Interprets the shape and dtype of a user's array as real or IQ signals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radjax.dsp import time_axis
from radjax.dsp.padding import find_unpadded_span
from radjax.errors import InputError, require

# The lower-case pairs of column or variable names that denote I and Q.
IQ_NAMES = (
    *(("i", "q"), ("re", "im"), ("real", "imag"), ("real", "imaginary")),
    *(("idata", "qdata"), ("inphase", "quadrature"), ("r", "i")),
)
# An axis with fewer samples is too short for a pulse, or for a reliable correlation estimate.
_MIN_PULSE_LENGTH = 16
# The maximum number of square tiles of an array in which the correlation is measured.
_MAX_TILES = 64
# The excess correlation over noise that indicates a signal. An SNR of about 0 dB reaches it.
_MIN_CORRELATION = 0.3
# The margin that the correlation along columns needs: in standard deviations above
# `_MIN_CORRELATION`, and as a ratio to the correlation along rows.
_CORRELATION_MARGIN = 4


@dataclass(frozen=True)
class LazyArray:
    """An array whose slices are computed on demand, by `read_slice(index)`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read_slice: Callable[[Any], np.ndarray]
    has_offset: bool = False  # True if it is complex and built from unsigned I and Q.

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.read_slice(index)


def to_sample_array(array: ArrayLike) -> np.ndarray:
    """Returns a user's samples as a non-empty numeric NumPy array of the same shape."""
    try:
        array = np.asarray(array)
    except ValueError as error:
        raise InputError(
            "the rows of the array differ in length; pass a list of 1-D arrays"
        ) from error
    require_samples(array)
    return array


def to_pulse_rows(array: ArrayLike) -> np.ndarray:
    """Returns an unlabelled array as real or complex rows `[n, samples]`.

    Time and index columns are removed, and `infer_array_layout` decides how the other axes are
    read.
    """
    array = to_sample_array(array)
    array = (
        np.delete(array, time_columns, axis=1)
        if (time_columns := time_axis.find_time_columns(array))
        else array
    )
    layout = infer_array_layout(array)
    return merge_iq({"single": array.reshape(1, -1), "iq": array[None]}.get(layout, array))


def require_samples(array: Any) -> None:
    """Raises `InputError` if `array` is empty or not numeric."""
    _require_numbers(array)
    shape = tuple(array.shape)
    require(shape and math.prod(shape), f"an array of shape {shape} holds no samples")


def infer_array_layout(
    array: Any, requested_layout: str | None = None, *, suggest_flags: bool = False
) -> str:
    """Returns the layout of `array`: "single", "iq", "rows" or "columns".

    "single" is one recording, and "iq" is a recording with separate I and Q. In "rows" and
    "columns", each row or column is a pulse. By default, an array with one row or one column is
    "single", a real `[samples, 2]` array is "iq", and any other is "rows".

    Args:
      array: a NumPy array or a `LazyArray` array, of any shape.
      requested_layout: a layout that overrides the default.
      suggest_flags: whether an error suggests the `--layout` flag rather than a Python expression.

    Raises:
      InputError: if `requested_layout` is "iq" but the shape has no pairs. Without a requested
        layout, if the array is real `[2, samples]` or its signals appear to lie along its columns.
    """
    shape = tuple(array.shape)
    has_two_channels = array.dtype.kind != "c" and len(shape) == 2 and 2 in shape
    # A table too narrow for rows of pulses may hold the I and Q columns of several receivers.
    is_narrow = (
        array.dtype.kind != "c" and len(shape) == 2 and shape[1] < min(_MIN_PULSE_LENGTH, shape[0])
    )
    has_column_pairs = is_narrow and shape[1] % 2 == 0
    if requested_layout == "iq" and len(shape) == 2:
        require(
            has_two_channels or has_column_pairs,
            f"--layout=iq needs real [2, n], or columns in pairs, not {array.dtype} {shape}",
        )
    if math.prod(shape) in shape and (len(shape) == 1 or requested_layout != "rows"):
        return "single"
    if len(shape) != 2:
        return "rows"
    if requested_layout:
        return requested_layout
    if has_two_channels and shape[1] == 2:
        return "iq"
    if has_two_channels:
        remedy = "`x[0] + 1j * x[1]` for one pulse, or `list(x)` for two"
        remedy = "--layout=iq or --layout=rows" if suggest_flags else remedy
        raise InputError(
            f"a real array of shape {shape} may be I and Q, or two pulses; pass {remedy}"
        )
    remedy = "--layout=columns, or --layout=rows" if suggest_flags else "`x.T`, or `list(x)`"
    if has_column_pairs and suggest_flags:
        remedy = f"--layout=iq if they are I, Q, I, Q, or else {remedy}"
    require(
        not _has_signals_in_columns(array),
        f"the signals in an array of shape {shape} appear to lie along its columns; "
        f"pass {remedy} if each row is a pulse",
    )
    return "rows"


def merge_iq(array: ArrayLike) -> np.ndarray:
    """Returns `array` as floating-point rows `[n, samples]`, without the offset of unsigned types.

    Args:
      array: real or complex `[n, samples]`, or real I and Q as `[n, 2, samples]` or `[n, samples,
        2]`.
    """
    array = np.asarray(array)
    _require_numbers(array)
    if array.ndim == 2:
        rows = array.astype(np.result_type(array.dtype, np.float32), copy=False)
    else:
        require(
            array.ndim == 3 and array.dtype.kind != "c" and 2 in array.shape[1:],
            f"cannot read {array.dtype} of shape {array.shape} as pulses; use [n, samples], "
            "or real I and Q as [n, 2, samples] or [n, samples, 2]",
        )
        i, q = np.moveaxis(array, 1 if array.shape[1] == 2 else 2, 0)
        rows = np.empty(i.shape, np.result_type(array.dtype, np.complex64))
        rows.real, rows.imag = i, q
    return remove_row_means(rows) if array.dtype.kind == "u" else rows


def remove_row_means(rows: np.ndarray) -> np.ndarray:
    """Returns `rows` `[n, samples]` with the mean of each row subtracted. Padding stays zero.

    The dtype does not determine the offset: 12-bit samples stored in 16 bits are centred on 2**11.
    """
    start, stop = find_unpadded_span(rows)
    sample_index = np.arange(rows.shape[1])
    is_unpadded = (start[:, None] <= sample_index) & (sample_index < stop[:, None])
    means = rows.sum(axis=1, dtype=np.result_type(rows, float)) / is_unpadded.sum(axis=1).clip(1)
    return np.where(is_unpadded, rows - means[:, None].astype(rows.dtype), 0)


def _has_signals_in_columns(array: Any) -> bool:
    """Returns True if adjacent samples are correlated along the columns and not along the rows."""
    width = min(*array.shape, 2 * _MIN_PULSE_LENGTH)
    if width < _MIN_PULSE_LENGTH:
        # The test is then only whether the rows are too short for a pulse.
        return array.shape[1] < min(_MIN_PULSE_LENGTH, array.shape[0])
    tile_count = min(array.shape[0] // width, _MAX_TILES)
    tile_starts = np.linspace(0, array.shape[0] - width, tile_count, dtype=int)
    first_column = (array.shape[1] - width) // 2
    tiles = np.stack(
        [array[start : start + width, first_column : first_column + width] for start in tile_starts]
    )
    tiles = np.nan_to_num(tiles.astype(complex), posinf=0, neginf=0)
    column_correlation = _compute_excess_correlation(tiles.swapaxes(1, 2))
    row_correlation = _compute_excess_correlation(tiles)
    return column_correlation > max(
        _MIN_CORRELATION + _CORRELATION_MARGIN / (tile_count * width) ** 0.5,
        _CORRELATION_MARGIN * row_correlation,
    )


def _compute_excess_correlation(sequences: np.ndarray) -> float:
    """Returns the mean squared autocorrelation of the last axis at lags 1 to 4.

    The result is divided by the value expected for white noise, and 1 is subtracted.
    """
    # A pulse that repeats in every row is constant along each column, so remove the mean.
    sequences = sequences - sequences.mean(axis=-1, keepdims=True)
    sequences = sequences / (np.abs(sequences).max() or 1)
    products = (sequences[..., lag:] * sequences[..., :-lag].conj() for lag in range(1, 5))
    ratios = [abs(p.sum(axis=-1)) ** 2 / (np.sum(abs(p) ** 2, axis=-1) + 1e-40) for p in products]
    return float(np.mean(ratios)) - 1


def _require_numbers(array: Any) -> None:
    require(
        array.dtype.kind in "iufc",
        f"the samples are of type {array.dtype}; pass real or complex numbers",
    )
