"""Removal of the leading and trailing NaN that recorders write in place of missing samples."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from radjax.readers.recording import Recording

_log = logging.getLogger(__name__)


def trim_nan_fill(source_name: str, recordings: Iterable[Recording]) -> Iterator[Recording]:
    """Yields `recordings` without leading and trailing NaN, then logs one warning with the count.

    The `length` of a recording of several blocks still includes its trailing NaN. The warning
    starts with `source_name`.
    """
    skipped_counts: list[int] = []
    for recording in recordings:
        yield _trim_recording(recording, skipped_counts)
    if skipped_counts:
        _log.warning(
            f"{source_name}: {sum(skipped_counts):,} missing samples (leading or trailing NaN) "
            "are skipped"
        )


def _trim_recording(recording: Recording, skipped_counts: list[int]) -> Recording:
    """Returns `recording` without NaN at its ends, whose counts are added to `skipped_counts`."""
    blocks, leading_count = iter(recording.source), 0
    for block in blocks:
        leading_count += (count := _count_leading_nan(block))
        if count < len(block):
            break
    else:
        # Every sample is NaN, so `Recording.blocks` must raise an error.
        return replace(recording, source=[np.full(1, np.nan)])
    skipped_counts += [leading_count] * bool(leading_count)
    block = block[count:]
    length = recording.length and recording.length - leading_count
    if length == len(block):
        length -= _count_leading_nan(block[::-1])
    recording = recording.crop_annotations(leading_count, leading_count + (length or np.inf))
    source = _trim_trailing_nan(chain([block], blocks), skipped_counts)
    first = recording.first_sample_index + leading_count
    return replace(recording, source=source, length=length, first_sample_index=first)


def _trim_trailing_nan(
    blocks: Iterable[np.ndarray], skipped_counts: list[int]
) -> Iterator[np.ndarray]:
    pending_count = 0
    for block in blocks:
        trailing_count = _count_leading_nan(block[::-1])
        if pending_count and trailing_count < len(block):
            # The pending NaN lie between valid samples, so `Recording.blocks` must raise an error.
            yield np.full(1, np.nan)
        if trailing_count < len(block):
            yield block[: len(block) - trailing_count]
        pending_count += trailing_count
    skipped_counts += [pending_count] * bool(pending_count)


def _count_leading_nan(block: np.ndarray) -> int:
    """Returns the number of consecutive NaN at the start of `block`."""
    return int(np.argmin(np.r_[np.isnan(block), False])) if np.isnan(block[0]) else 0
