"""Finds the time or index columns of a table of samples, and the sample rate that they imply."""

from typing import Any

import numpy as np

# A column with fewer rows may be monotonic by coincidence.
_MIN_ROWS = 16
# From this many columns, each row is a signal and only the first column can be a time axis.
_MAX_COLUMNS = 16
# The number of rows that are read from the start, and again at even spacing from the whole table.
_SAMPLED_ROWS = 4096
# The maximum deviation of a uniform time axis from a straight line, as a fraction of its span.
_MAX_NONLINEARITY = 0.01
# The maximum relative variation in the envelope of a noise-free pulse.
_MAX_RIPPLE = 0.01
# The significant digits of a sample rate. More would only reflect the rounding of the times.
_RATE_DIGITS = 9


def find_time_columns(array: Any) -> list[int]:
    """Returns the indices of the time or index columns of `array` `[rows, columns]`.

    Such a column is non-decreasing, which also holds for rounded times. Any column but the first
    must also be linear. The I or Q of less than half a cycle increases too, but is recognised by
    its constant envelope. At least one column is always left for the samples.
    """
    shape = array.shape
    if len(shape) != 2 or not 1 < shape[1] < shape[0] or shape[0] < _MIN_ROWS:
        return []
    width = shape[1] if shape[1] < _MAX_COLUMNS else 1
    head, sampled = array[:_SAMPLED_ROWS, :width], array[:: _compute_row_stride(array), :width]
    time_columns = [
        index
        for index in range(width)
        if not sampled[:, index].imag.any()
        and np.all(head[1:, index].real >= head[:-1, index].real)
        and _is_increasing(values := sampled[:, index].real.astype(float))
        and (not index or _fit_step(values))
    ]
    if time_columns and shape[1] == 2 and np.ptp(sampled.real.astype(float), axis=0).min() > 0:
        envelope = np.hypot(*sampled.real.astype(float).T)
        has_large_offset = (
            np.ptp(sampled[:, time_columns[0]].real.astype(float)) < _MAX_RIPPLE * envelope.max()
        )
        if np.ptp(envelope) < _MAX_RIPPLE * envelope.max() and not has_large_offset:
            return []
    return time_columns[: shape[1] - 1]


def infer_sample_rate(array: Any, column: int, unit_seconds: float | None = None) -> float | None:
    """Returns the sample rate in Hz if the times in a column are uniformly spaced, or else None.

    Args:
      array: the table `[rows, columns]`.
      column: the index of the time column.
      unit_seconds: the unit of the times, in seconds. If None, the times are assumed to be seconds,
        unless their step is 1 or more, which indicates a count of samples or ticks.
    """
    stride = _compute_row_stride(array)
    step = _fit_step(array[::stride, column : column + 1][:, 0].real.astype(float)) / stride
    if step <= 0 or (unit_seconds is None and step > 1 - _MAX_NONLINEARITY):
        return None
    sample_rate = float(f"{1 / step / (unit_seconds or 1):.{_RATE_DIGITS}g}")
    return sample_rate if 0 < sample_rate < np.inf else None


def is_uniformly_spaced(times: np.ndarray) -> bool:
    """Returns True if 1-D `times` increase in equal steps, apart from rounding."""
    return _fit_step(times) > 0


def _compute_row_stride(array: Any) -> int:
    return -(-array.shape[0] // _SAMPLED_ROWS)


def _is_increasing(values: np.ndarray) -> bool:
    return bool(np.all(values[1:] >= values[:-1]) and values[-1] > values[0])


def _fit_step(values: np.ndarray) -> float:
    """Returns the least-squares slope of 1-D `values`, or 0 unless they increase linearly."""
    with np.errstate(all="ignore"):
        index, values = np.arange(len(values)) - (len(values) - 1) / 2, values - values[0]
        slope = index @ values / (index @ index)
        max_residual = np.abs(values - values.mean() - slope * index).max()
        return (
            float(slope)
            if max_residual < _MAX_NONLINEARITY * values[-1] < np.inf and slope > 0
            else 0.0
        )
