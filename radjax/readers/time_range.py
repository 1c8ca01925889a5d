"""Selection of a range of times from a file's recordings."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from radjax.errors import InputError, require
from radjax.readers.recording import Recording


def select_time_range(
    recordings: Iterable[Recording], time_range: tuple[float, float]
) -> Iterator[Recording]:
    """Yields the parts of `recordings` within `time_range`, in seconds from the file's start.

    Raises `InputError` if a recording has no sample rate, or if no sample lies in the range.
    """
    is_empty, end_s = True, 0.0
    for recording in recordings:
        rate, first_s = recording.sample_rate, recording.get_sample_time_s(0)
        if not rate or first_s is None:
            raise InputError("--time_range is in seconds, so it needs --sample_rate")
        length = recording.length or math.inf
        start, stop = (
            round(min(max((time_s - first_s) * rate, 0), length, 2**62)) for time_s in time_range
        )
        end_s = max(end_s, first_s + length / rate)
        if start < stop:
            is_empty = False
            yield _crop_recording(recording, start, stop)
    require(
        not is_empty,
        "--time_range={:g},{:g} holds no sample; ".format(*time_range)
        + f"the recording ends at {end_s:g} s",
    )


def _crop_recording(recording: Recording, start: int, stop: int) -> Recording:
    if recording.read_range:
        source = recording.read_range(start, stop)
    else:
        source = _skip_samples(recording.source, start, stop)
    return replace(
        recording.crop_annotations(start, stop),
        source=source,
        read_range=None,
        length=recording.length and stop - start,
        first_sample_index=recording.first_sample_index + start,
        is_fragment=recording.is_fragment or stop - start != recording.length,
    )


def _skip_samples(blocks: Iterable[np.ndarray], start: int, stop: int) -> Iterator[np.ndarray]:
    """Yields the samples from `start` to `stop` of `blocks` that cannot seek."""
    position = 0
    for block in blocks:
        if len(selected := block[max(start - position, 0) : stop - position]):
            yield selected
        if (position := position + len(block)) >= stop:
            return
    require(position > start, f"the input ends at sample {position:,}, before --time_range starts")
