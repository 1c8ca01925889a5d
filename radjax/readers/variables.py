"""Selection of the samples and the settings among the named arrays of a file."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radjax.dsp.arrays import IQ_NAMES, LazyArray
from radjax.errors import require
from radjax.readers import array_layouts, settings
from radjax.readers.recording import Recording

# An array with fewer values than this is not selected as samples if a larger array exists.
_MIN_SAMPLE_COUNT = 16
_MAX_LISTED_NAMES = 12  # An error message lists at most this many array names.


def read_recordings(
    path: Path | str, arrays: Mapping[str, Any], variable: str | None, layout: str | None
) -> Iterator[Recording]:
    """Yields the recordings in the array that holds the samples.

    Args:
      path: the name of the source, for log messages.
      arrays: NumPy or `LazyArray` arrays, keyed by name.
      variable: the array to read, or the I and Q arrays as "I,Q". If None, the array is Keysight's
        `Y`, an I and Q pair, `signal`, or the only array that is large enough.
      layout: "rows", "columns" or "iq", or None to infer the layout.
    """
    merged = {name: merge_iq_fields(array) for name, array in arrays.items()}
    numeric_arrays = {name: array for name, array in merged.items() if array.dtype.kind in "iufc"}
    sizes = {name: math.prod(array.shape) for name, array in numeric_arrays.items()}
    names = [name for name in sizes if sizes[name] >= _MIN_SAMPLE_COUNT] or [
        name for name in sizes if sizes[name] > 1
    ]
    require(names, "the file holds no array of numbers; save the samples as a plain numeric array")
    name_list = ", ".join(names[:_MAX_LISTED_NAMES]) + ", ..." * (len(names) > _MAX_LISTED_NAMES)

    # Keysight's 89600 calls its samples Y, or Y1, Y2 and so on where it has several channels.
    channel_names = [name for name in sorted(names) if re.fullmatch(r"Y\d?", name)]
    if not variable and "XDelta" in numeric_arrays and channel_names:
        for channel, name in enumerate(channel_names):
            for recording in read_recordings(path, arrays, name, layout):
                yield replace(recording, channel=channel) if len(channel_names) > 1 else recording
        return
    if variable:
        variable = variable.lstrip("/")  # An absolute HDF5 path starts with "/".
        selected_names = [variable] if variable in numeric_arrays else variable.split(",", 1)
    else:
        iq_names = _find_iq_names(names) if len(names) == 2 else None
        selected_names = iq_names or (["signal"] if "signal" in numeric_arrays else names)
        require(
            iq_names or len(selected_names) == 1,
            f"the file holds several arrays ({name_list}); pass --variable=NAME",
        )
    require(
        all(name in numeric_arrays for name in selected_names),
        f"the file has no numeric array {variable!r}; pass --variable as one of {name_list}",
    )
    array = (
        numeric_arrays[selected_names[0]]
        if len(selected_names) == 1
        else _combine_iq(*(numeric_arrays[name] for name in selected_names))
    )

    named_settings = [
        (name, float(np.real(numeric_arrays[name][()]).item()))
        for name in numeric_arrays
        if sizes[name] == 1 and settings.normalize_name(name)
        if (parent_name := name.rpartition("/")[0]) in selected_names
        or parent_name not in numeric_arrays
    ]
    fields = settings.get_recording_fields(
        named_settings, is_iq=array.dtype.kind == "c" or 2 in array.shape
    )
    if selected_names == ["signal"] and len(array.shape) > 1 and {"label", "length"} & set(arrays):
        lengths = (
            np.ravel(numeric_arrays["length"][()]).real if "length" in numeric_arrays else None
        )
        yield from array_layouts.split_by_row(
            array, layout, lengths, is_single_pulse=True, **fields
        )
    else:
        yield from array_layouts.read_recordings(path, array, layout, **fields)


def _find_iq_names(names: Iterable[str]) -> list[str] | None:
    names_by_lower_case = {name.lower(): name for name in names}
    pairs = (
        [names_by_lower_case[i], names_by_lower_case[q]]
        for i, q in IQ_NAMES
        if i in names_by_lower_case and q in names_by_lower_case
    )
    return next(pairs, None)


def _combine_iq(i: Any, q: Any) -> LazyArray:
    require(
        i.shape == q.shape,
        f"I has shape {i.shape} and Q has shape {q.shape}; pass two arrays of the same shape",
    )
    return LazyArray(
        i.shape, np.dtype(complex), lambda index: i[index] + 1j * q[index], i.dtype.kind == "u"
    )


def merge_iq_fields(array: Any) -> Any:
    """Returns a structured array with I and Q fields as a complex `LazyArray` of equal shape.

    Any other `array` is returned unchanged.
    """
    iq_names = _find_iq_names(array.dtype.names or ())
    if not iq_names or any(array.dtype[name].kind not in "iuf" for name in iq_names):
        return array

    def select_field(name: str) -> LazyArray:
        return LazyArray(array.shape, array.dtype[name], lambda index: array[index][name])

    return _combine_iq(*map(select_field, iq_names))
