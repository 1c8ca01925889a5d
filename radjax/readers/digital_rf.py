"""Reader for a single HDF5 file of a Digital RF channel.

The `digital_rf` library is not used because it opens only a channel's complete directory tree.
"""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radjax.errors import require
from radjax.readers import array_layouts
from radjax.readers.clock import Timestamp
from radjax.readers.interleaved import MAX_CHANNELS
from radjax.readers.recording import BLOCK_LENGTH, Recording
from radjax.readers.variables import merge_iq_fields

SAMPLE_RATE_ATTRIBUTES = ("sample_rate_numerator", "sample_rate_denominator", "samples_per_second")
_DATA_NAME, _INDEX_NAME = "rf_data", "rf_data_index"
# The minimum number of consecutive samples at the lowest integer value that count as fill. A
# shorter run may be clipping.
_MIN_INTEGER_FILL_LENGTH = 16

_log = logging.getLogger(__name__)


def has_datasets(arrays: Mapping[str, Any]) -> bool:
    """Returns True if `arrays`, the datasets of an HDF5 file by name, are those of Digital RF."""
    return _DATA_NAME in arrays and _INDEX_NAME in arrays


def read_recordings(path: Path, arrays: Mapping[str, Any]) -> Iterator[Recording]:
    """Yields a recording for each contiguous segment of each subchannel, skipping fill values.

    Args:
      path: the file, for the warning about missing samples.
      arrays: the datasets and attributes from `hdf5.load`. `rf_data` is `[samples, subchannels]`,
        and `rf_data_index` is `[blocks, 2]`.
    """
    data, index = merge_iq_fields(arrays[_DATA_NAME]), arrays[_INDEX_NAME]
    require(
        len(data.shape) == 2
        and data.shape[1] <= MAX_CHANNELS
        and data.dtype.kind in "iufc"
        and index.shape[1:] == (2,)
        and index.dtype.kind in "iu",
        f"rf_data (shape {data.shape}) or rf_data_index (shape {index.shape}) has an invalid "
        "shape or dtype; copy the file again",
    )
    # Each row of the index holds a block's first sample index in the stream and in the file.
    stream_indices, starts = index[()].T.tolist()
    stops = [*starts[1:], data.shape[0]]
    require(
        starts and starts[0] >= 0 and all(a < b for a, b in zip(starts, stops, strict=True)),
        f"the offsets in rf_data_index must increase from 0 or more to below {data.shape[0]}, but "
        f"start with {starts[:4]}; copy the file again",
    )
    sample_rate, channel_count, valid_sample_count = _get_sample_rate(arrays), data.shape[1], 0
    for stream_index, start, stop in zip(stream_indices, starts, stops, strict=True):
        for channel in range(channel_count):
            segments = _find_valid_segments(arrays[_DATA_NAME], channel, start, stop)
            for segment_start, segment_stop in segments:
                valid_sample_count += segment_stop - segment_start
                yield array_layouts.read_column(
                    data,
                    slice(segment_start, segment_stop),
                    channel,
                    sample_rate=sample_rate,
                    # The stream's index counts samples from the Unix epoch.
                    clock=Timestamp.from_unix_time(stream_index / (sample_rate or np.inf), start),
                    first_sample_index=segment_start,
                    dropped_sample_count=max(0, stream_index - stream_indices[0] - start),
                    is_fragment=len(starts) > 1 or len(segments) > 1,
                    channel=channel if channel_count > 1 else None,
                    sibling_count=channel_count,
                )
    require(
        valid_sample_count,
        "rf_data holds only fill values, so nothing was recorded; pass another file",
    )
    if missing_count := data.shape[0] - valid_sample_count // channel_count:
        _log.warning(f"{path}: {missing_count:,} missing samples are skipped")


def _get_sample_rate(arrays: Mapping[str, Any]) -> float | None:
    """Returns the sample rate in Hz from the attributes, or None if it is missing or invalid."""
    values = (arrays.get(f"{_DATA_NAME}/{name}", np.zeros(1)) for name in SAMPLE_RATE_ATTRIBUTES)
    numerator, denominator, legacy_rate = (
        float(value.item()) if value.dtype.kind != "S" else 0 for value in values
    )
    rate = numerator / denominator if denominator else legacy_rate
    return rate if 0 < rate < np.inf else None


def _find_valid_segments(data: Any, channel: int, start: int, stop: int) -> list[list[int]]:
    """Returns the `[start, stop]` sample indices of the segments between fill values.

    The fill value is NaN for floats, and the lowest representable value for integers.
    """
    component_dtype = data.dtype[0] if data.dtype.names else data.dtype
    edges, was_fill = [], False
    for block_start in range(start, stop, BLOCK_LENGTH):
        block = data[block_start : min(block_start + BLOCK_LENGTH, stop), channel]
        components = [block[name] for name in block.dtype.names or ()] or [block]
        is_fill = np.all(
            [
                component == np.iinfo(component_dtype).min
                if component_dtype.kind in "iu"
                else np.isnan(component)
                for component in components
            ],
            axis=0,
        )
        edges += (block_start + np.flatnonzero(np.diff(is_fill, prepend=was_fill))).tolist()
        was_fill = is_fill[-1]
    gaps = np.reshape(edges + [stop] * int(was_fill), (-1, 2)).astype(int)
    if component_dtype.kind in "iu":
        gaps = gaps[gaps[:, 1] - gaps[:, 0] >= _MIN_INTEGER_FILL_LENGTH]
    return [
        segment
        for segment in np.r_[start, gaps.ravel(), stop].reshape(-1, 2).tolist()
        if segment[0] < segment[1]
    ]
