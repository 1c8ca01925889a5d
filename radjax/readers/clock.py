"""The UTC time of a recording's samples, from a stored timestamp or from their arrival."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

import numpy as np

# File names with a UTC start: those with a `Z` after the time, and those of Gqrx and SatDump.
_NAME_PATTERNS = (
    r"(?<!\d)(\d{8})[_T](\d{6})Z",
    r"gqrx_(\d{8})_(\d{6})",
    r"(\d{4}-\d\d-\d\d)_(\d\d-\d\d-\d\d)(?:-\d+)?_\d+SPS",
)
_MAX_CLOCK_ERROR_S = 1.0  # between a stream's sample count and its arrival time, before a reset
_MAX_LEAD_S = 5.0  # by which samples may arrive early; a stream that is faster is a replay
_MAX_RESET_COUNT = 1024  # resets that are remembered


class Clock(Protocol):
    def get_datetime(self, sample_index: int, sample_rate: float | None) -> datetime | None:
        """Returns the UTC time of the sample at `sample_index` of the file, if it is known."""


class Timestamp(NamedTuple):
    """The `time` at which the sample at `sample_index` of the file was recorded."""

    time: datetime
    sample_index: int = 0

    @classmethod
    def from_text(cls, text: object, sample_index: int = 0) -> "Timestamp | None":
        """Parses ISO 8601 text, which is UTC if it has no zone. Returns None if it is invalid."""
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(str(text))
            return cls(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC), sample_index)
        return None

    @classmethod
    def from_unix_time(cls, seconds: float, sample_index: int = 0) -> "Timestamp | None":
        """Returns None for a time before 2000, which a recorder without a clock writes."""
        with suppress(ValueError, OverflowError, OSError):
            if (time := datetime.fromtimestamp(seconds, UTC)).year >= 2000:
                return cls(time, sample_index)
        return None

    @classmethod
    def from_file_name(cls, name: str) -> "Timestamp | None":
        """Returns the start time in a recorder's file name, if that time is known to be UTC."""
        for pattern in _NAME_PATTERNS:
            if match := re.search(pattern, name):
                return cls.from_text("T".join(match.groups()).replace("-", ""))
        return None

    def get_datetime(self, sample_index: int, sample_rate: float | None) -> datetime | None:
        with suppress(OverflowError):
            if sample_rate:
                offset_s = (sample_index - self.sample_index) / sample_rate
                return self.time + timedelta(seconds=offset_s)
        return None


class StreamClock:
    """Dates a live stream by the arrival of its first block, and again after dropped samples."""

    def __init__(self) -> None:
        self._timestamps: deque[Timestamp] = deque(maxlen=_MAX_RESET_COUNT)

    def observe_blocks(
        self, blocks: Iterable[np.ndarray], sample_rate: float
    ) -> Iterator[np.ndarray]:
        """Yields `blocks` unchanged. Each must be requested as soon as it may have arrived."""
        start, origin_s, first_origin_s = 0, -np.inf, None
        for block in blocks:
            stop = start + len(block)
            arrival_origin_s = time.time() - stop / sample_rate  # the implied time of sample 0
            first_origin_s = first_origin_s or arrival_origin_s
            if arrival_origin_s < first_origin_s - _MAX_LEAD_S:
                self._timestamps = deque(maxlen=0)
            elif abs(arrival_origin_s - origin_s) > _MAX_CLOCK_ERROR_S:
                origin_s = arrival_origin_s
                if timestamp := Timestamp.from_unix_time(origin_s + start / sample_rate, start):
                    self._timestamps.append(timestamp)
            yield block
            start = stop

    def get_datetime(self, sample_index: int, sample_rate: float | None) -> datetime | None:
        for timestamp in reversed(self._timestamps.copy()):
            if timestamp.sample_index <= sample_index:
                return timestamp.get_datetime(sample_index, sample_rate)
        return None


def format_datetime(time: datetime) -> str:
    """Returns a UTC `time` as SigMF writes it, such as `2024-05-01T12:00:00.250000Z`."""
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
