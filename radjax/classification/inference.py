"""Compiles a function of a network once, and runs it in batches over any number of rows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import devices
from radjax.classification.limits import Limits
from radjax.classification.network import Variables
from radjax.dsp.padding import stack_zero_padded
from radjax.dsp.scale import scale_to_unit_peak
from radjax.frontends.frontend import pad_with_zeros

# A sequence of 1-D pulses of any lengths, or an array `[n, samples]`.
Rows = Sequence[np.ndarray] | np.ndarray

# Up to this width in samples, a CPU is faster when it processes several examples at once.
_MAX_NARROW_WIDTH = 4096
# The batch size per CPU device for a network of at most `_MAX_NARROW_WIDTH` samples.
_NARROW_ROWS_PER_DEVICE = 4
# The number of rows from which a larger batch saves more time than its compilation costs.
LARGE_BATCH_MIN_ROWS = 128
# The batch size per CPU device when there are at least `LARGE_BATCH_MIN_ROWS` rows.
_LARGE_BATCH_ROWS_PER_DEVICE = 8
# The number of threads that copy to an accelerator, since one core cannot saturate its bus.
_COPY_THREAD_COUNT = 4
_pad_on_device = jax.jit(pad_with_zeros, static_argnums=1)


class Inference:
    """Runs `function(variables, signal, length)`, with each row padded to one of `widths`."""

    def __init__(
        self, function: Callable, variables: Variables, limits: Limits, widths: Sequence[int]
    ) -> None:
        def validate_and_run(variables: Variables, batch: tuple[jax.Array, ...]) -> jax.Array:
            signal, length, is_checked = batch
            trimmed_length, is_valid = limits.validate_on_device(signal, length)
            results = function(variables, signal, jnp.where(is_checked, length, trimmed_length))
            return jnp.where((is_checked | is_valid)[:, None], results, jnp.nan)

        self._compiled = partial(
            devices.compile_data_parallel(validate_and_run), devices.replicate_tree(variables)
        )
        self._dtype, self._widths = limits.dtype, np.array(widths)
        if devices.is_on_accelerator() or limits.pools:
            self._batch_size = devices.get_inference_batch_size()
        else:
            is_narrow = widths[-1] <= _MAX_NARROW_WIDTH
            self._batch_size = devices.get_local_device_count() * (
                _NARROW_ROWS_PER_DEVICE if is_narrow else 1
            )

    def run_checked(self, segments: Sequence[np.ndarray]) -> np.ndarray:
        """Returns the results `[n, outputs]` for `segments` from `Limits.prepare_segments`."""
        return self._run_grouped_by_width(segments, are_checked=True)

    def run_unchecked(self, rows: Rows) -> np.ndarray:
        """Returns the results `[n, outputs]` for `rows` that pass `Limits.accepts_unmodified`.

        The result is NaN for a row that needs preprocessing by `Limits.prepare_segments`.
        """
        if (
            isinstance(rows, np.ndarray)
            and devices.is_on_accelerator()
            and len(rows) >= self._batch_size
        ):
            return self._run_full_batches(rows)
        return self._run_grouped_by_width(rows, are_checked=False)

    def _run_grouped_by_width(self, rows: Rows, *, are_checked: bool) -> np.ndarray:
        def dispatch_batch(width: int, indices: np.ndarray) -> Any:
            selected = [scale_to_unit_peak(rows[i]) if are_checked else rows[i] for i in indices]
            is_checked = np.full(len(indices), are_checked)
            return self._compiled((*stack_zero_padded(selected, width, self._dtype), is_checked))

        widths = self._widths[np.searchsorted(self._widths, [len(row) for row in rows])]
        groups = {width: np.flatnonzero(widths == width) for width in np.unique(widths)}
        results = [
            devices.iterate_batch_results(
                partial(dispatch_batch, width), indices, self._choose_batch_size(len(indices))
            )
            for width, indices in groups.items()
        ]
        return np.concatenate([*chain(*results)])[np.argsort(np.argsort(widths, stable=True))]

    def _choose_batch_size(self, row_count: int) -> int:
        is_one_per_device = self._batch_size == devices.get_local_device_count()
        return self._batch_size * (
            _LARGE_BATCH_ROWS_PER_DEVICE
            if is_one_per_device and row_count >= LARGE_BATCH_MIN_ROWS
            else 1
        )

    def _run_full_batches(self, rows: np.ndarray) -> np.ndarray:
        """Runs `rows` with padding on the device, because host copies limit an accelerator."""
        (row_count, sample_count), batch_size = rows.shape, self._batch_size
        width = int(self._widths[np.searchsorted(self._widths, sample_count)])
        lengths_and_flags = np.full(batch_size, sample_count, np.int32), np.zeros(batch_size, bool)

        def run_batch(first_row: int) -> np.ndarray:
            # The last batch overlaps the previous one.
            start = min(first_row, row_count - batch_size)
            with np.errstate(over="ignore"):  # Overflow gives infinity, as in `stack_zero_padded`.
                batch: np.ndarray = rows[start : start + batch_size].astype(self._dtype, copy=False)
            results = self._compiled((_pad_on_device(batch, width), *lengths_and_flags))
            return devices.gather_device_results(results)[first_row - start :]

        with ThreadPoolExecutor(_COPY_THREAD_COUNT) as pool:
            return np.concatenate([*pool.map(run_batch, range(0, row_count, batch_size))])
