"""The type that every reader yields: a contiguous segment of one channel's samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from radjax.dsp.box import Box
from radjax.errors import InputError, require
from radjax.readers.clock import Clock

BLOCK_LENGTH = 2**20  # This many samples are read at once, which is 8 MiB as complex64.
# Fewer samples before a NaN are dropped, since they would be taken for one pre-cut pulse.
_MIN_SALVAGED_LENGTH = 2**16
# Times and chirp slopes cannot overflow for sample rates in this range, in Hz.
_SAMPLE_RATE_RANGE = (1e-9, 1e18)


def require_valid_sample_rate(sample_rate: float | None, name: str) -> None:
    """Raises `InputError` unless `sample_rate`, in Hz, is None or in the supported range.

    The error message refers to the value as `name`.
    """
    low, high = _SAMPLE_RATE_RANGE
    require(
        sample_rate is None or low <= sample_rate <= high,
        f"{name} is {sample_rate}; set it to a positive number of Hz from {low:g} to {high:g}, "
        "such as 2e6",
    )


class FileLocationMixin:
    """A mixin for objects that are located in a file by member, channel and row."""

    member: str | None
    channel: int | None
    row: int | None

    @property
    def location(self) -> dict[str, str | int]:
        """The `member`, `channel` and `row` fields that are not None, keyed by name."""
        fields = {"member": self.member, "channel": self.channel, "row": self.row}
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Recording(FileLocationMixin):
    """A sequence of samples that is read once and in order, with the metadata from its file."""

    length: int | None  # This is the number of samples, or None for a stream.
    source: Iterable[np.ndarray]  # These are the sample blocks, before `blocks` validates them.
    # Returns the blocks of the samples from a start to a stop index, if the format can seek.
    read_range: Callable[[int, int], Iterable[np.ndarray]] | None = None
    full_scale: float | None = None  # This is the amplitude of 0 dBFS, if the format defines one.
    clock: Clock | None = None
    sample_rate: float | None = None  # This is the sample rate in Hz.
    frequency: float | None = None  # This is the centre frequency of the receiver in Hz.
    first_sample_index: int = 0  # This is the index of the first sample in the file or row.
    # The number of earlier samples that the recorder dropped. They count towards time, but are not
    # in the file.
    dropped_sample_count: int = 0
    time_offset_s: float = 0.0  # This corrects times for earlier samples that had another rate.
    member: str | None = None  # This names the recording in an archive or the column in a table.
    channel: int | None = None
    row: int | None = None
    is_single_pulse: bool = (
        False  # If True, the file declares that the recording is a single pulse.
    )
    # If True, dropped samples, a sample rate change or `--time_range` cut it from a longer one.
    is_fragment: bool = False
    sibling_count: int = (
        1  # This is the number of rows or channels in the source, including this one.
    )
    annotations: Sequence[Box] | None = None  # These are the annotations from SigMF metadata.
    annotation_labels: Mapping[Box, str] = field(default_factory=dict)  # `core:label`, or "".

    @classmethod
    def from_array(cls, samples: np.ndarray, **fields: object) -> "Recording":
        """Returns a recording of the 1-D array `samples`, with the given further `fields`."""
        blocks = np.split(samples, range(BLOCK_LENGTH, len(samples), BLOCK_LENGTH))
        return cls(length=len(samples), source=blocks, **fields)  # type: ignore[arg-type]

    @classmethod
    def from_block_reader(
        cls, read_block: Callable[[int, int], np.ndarray], length: int, **fields: Any
    ) -> "Recording":
        """Returns a recording of `length` samples, which `read_block(start, stop)` reads."""

        def read_range(start: int, stop: int) -> Iterator[np.ndarray]:
            for first in range(start, stop, BLOCK_LENGTH):
                yield read_block(first, min(first + BLOCK_LENGTH, stop))

        return cls(length=length, source=read_range(0, length), read_range=read_range, **fields)

    @property
    def tuning(self) -> float:
        """The frequency in Hz to add to baseband ones. It is 0 without a rate or a frequency."""
        return (self.sample_rate and self.frequency) or 0.0

    def crop_annotations(self, start: int, stop: float) -> "Recording":
        """Returns the recording with its annotations clipped to a range and relative to it."""
        if not self.annotations:
            return self
        labels = {
            box._replace(start=first - start, length=int(last - first)): self.annotation_labels.get(
                box, ""
            )
            for box in self.annotations
            if (first := max(box.start, start)) < (last := min(box.stop, stop))
        }
        return replace(self, annotations=sorted(labels), annotation_labels=labels)

    def format_sample_location(self, sample_index: int) -> str:
        """Returns the file location of a sample as text, such as "row 3, sample 70".

        `sample_index` is relative to the start of this recording.
        """
        location = self.location | {"sample": self.first_sample_index + sample_index}
        return ", ".join(f"{name} {value}" for name, value in location.items())

    def get_sample_time_s(self, sample_index: int) -> float | None:
        """Returns a sample's time in seconds from the start of the file, or None without a rate.

        `sample_index` is relative to the start of this recording.
        """
        index = self.first_sample_index + self.dropped_sample_count + sample_index
        return self.sample_rate and self.time_offset_s + index / self.sample_rate

    def get_sample_datetime(self, sample_index: int) -> datetime | None:
        """Returns the UTC time of the sample at `sample_index` of this recording, if known."""
        index = self.first_sample_index + sample_index
        return self.clock.get_datetime(index, self.sample_rate) if self.clock else None

    def iter_blocks(self) -> Iterator[np.ndarray]:
        """Yields the samples as real or complex 1-D arrays of at most `BLOCK_LENGTH` samples.

        It can be called only once. Raises `InputError` at a sample that is NaN or infinite.
        """
        sample_count = 0
        for samples in self.source:
            if not (is_finite := np.isfinite(samples)).all():
                valid_count = int(is_finite.argmin())
                if valid_count and sample_count + valid_count >= _MIN_SALVAGED_LENGTH:
                    yield samples[:valid_count]
                raise InputError(
                    f"{self.format_sample_location(sample_count + valid_count)} "
                    "is NaN or infinite; "
                    "remove such samples, or check the file's datatype"
                )
            sample_count += len(samples)
            yield samples
