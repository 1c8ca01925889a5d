"""Readers for SigMF recordings, collections and archives.

The `sigmf` library is not used to read samples: it returns the headers of later captures as
samples, fails on `core:offset`, and pairs one recording's metadata with another's data in an
archive.
"""

import hashlib
import json
import logging
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from radjax.dsp.box import Box
from radjax.errors import JSON_ERRORS, InputError, require, translate_read_errors
from radjax.output.text import escape_control_characters
from radjax.readers.archives import Archive
from radjax.readers.clock import Timestamp
from radjax.readers.interleaved import SampleEncoding, read_channels
from radjax.readers.recording import Recording

META_SUFFIX, DATA_SUFFIX, COLLECTION_SUFFIX = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
MEASUREMENT_KEY = "radjax:measurement"  # This key is in each annotation that `--annotate` writes.
# A field of the `global` object. Recordings with equal values were cut from one recording.
SOURCE_KEY = "radjax:source"
# The checksum of a larger data file is not verified, because hashing would take about as long as
# detection.
MAX_HASHED_BYTES = 2**28
MAX_METADATA_BYTES = 2**28  # This size is enough for about a million annotations.
# These official SigMF extensions add metadata but do not change how samples are decoded.
_DESCRIPTIVE_EXTENSIONS = (
    "adsb",
    "antenna",
    "capture_details",
    "signal",
    "spatial",
    "traceability",
    "wifi",
)
# The resolution of a timestamp is its last decimal digit, clamped between 1 ms and 1 us.
_TIMESTAMP_DIGIT_RANGE = (3, 6)

Metadata = dict[str, Any]

_log = logging.getLogger(__name__)


@dataclass
class _Segment:
    """A sequence of captures that are contiguous in time and have the same tuning."""

    start: int
    stop: int
    sample_rate: float
    frequency: float | None
    dropped_sample_count: int  # This counts the samples dropped since the start of the file.
    extents: list[tuple[int, int]]
    clock: Timestamp | None


def read(
    path: Path, sample_rate: float | None = None, member: str | None = None
) -> Iterator[Recording]:
    """Yields a recording for each contiguous segment and channel of a SigMF file pair.

    Args:
      path: the `.sigmf-meta` or the `.sigmf-data` file.
      sample_rate: the rate in Hz with which the frequency edges of annotations are normalised if
        the metadata has no sample rate.
      member: the value of `Recording.member`.
    """
    path = path.with_suffix(META_SUFFIX)
    require(
        path.exists(),
        f"{path.name} is missing; put it in the directory of the data file, or pass --datatype",
    )
    metadata = load_metadata(path)
    _require_supported_extensions(metadata)
    data_path = path.parent / (metadata["global"].get("core:dataset") or path.stem + DATA_SUFFIX)
    remedy = "put it in the directory of the metadata file"
    # This flag is ignored if the data file exists.
    if metadata["global"].get("core:metadata_only"):
        remedy = "core:metadata_only is set, so ask its publisher for the data"
    require(
        data_path.is_file(), f"{escape_control_characters(data_path.name)} is missing; {remedy}"
    )
    with data_path.open("rb") as file:
        yield from _read_recordings(
            metadata, file, data_path.stat().st_size, path, sample_rate, member
        )


def read_collection(path: Path, sample_rate: float | None = None) -> Iterator[Recording]:
    """Yields the recordings that the collection at `path` lists, which are in its directory.

    `sample_rate` is in Hz, and is used as in `read`.
    """
    with path.open("rb") as file:
        content = _parse_json(file.read(MAX_METADATA_BYTES + 1), path)
    match content:
        case {"collection": {"core:streams": [_, *_] as streams}}:
            pass
        case _:
            raise InputError('the file has no "collection" that lists "core:streams"; correct it')
    for stream in streams:
        match stream:
            case {"name": str(name)} | [str(name), *_] if name.isprintable():
                metadata_path = path.parent / (name.removesuffix(META_SUFFIX) + META_SUFFIX)
            case _:
                raise InputError(
                    f"the core:streams entry {stream!r:.40} has no valid name; correct it"
                )
        require(
            metadata_path.exists(),
            f"{metadata_path.name} is missing; put it in the directory of the collection",
        )
        yield from read(metadata_path, sample_rate, name)


def read_archive(path: Path, sample_rate: float | None = None) -> Iterator[Recording]:
    """Yields a recording for each segment and channel of each file pair in a tar or zip file.

    `sample_rate` is in Hz, and is used as in `read`.
    """
    with closing(Archive(path, "a SigMF archive")) as archive:
        metadata_members = archive.find_members(META_SUFFIX)
        require(
            metadata_members,
            f"the archive holds no {META_SUFFIX} file; check that it is a SigMF archive",
        )
        for name in metadata_members:
            metadata = _parse_metadata(archive.read(name, MAX_METADATA_BYTES + 1), path)
            _require_supported_extensions(metadata)
            stem = PurePosixPath(name).stem
            data_member = archive.get_sibling_member(
                name, metadata["global"].get("core:dataset", stem + DATA_SUFFIX)
            )
            member = stem if len(metadata_members) > 1 else None
            with archive.open(data_member) as file:
                yield from _read_recordings(
                    metadata, file, archive.member_sizes[data_member], path, sample_rate, member
                )


def load_metadata(path: Path, parse_float: Callable[[str], Any] = float) -> Metadata:
    """Returns the metadata in the `.sigmf-meta` file at `path`, after validating its structure.

    `parse_float` converts the text of each JSON float, as in `json.loads`.
    """
    with translate_read_errors(path, "SigMF"), path.open("rb") as file:
        return _parse_metadata(file.read(MAX_METADATA_BYTES + 1), path, parse_float)


def _parse_json(text: bytes, path: Path, parse_float: Callable[[str], Any] = float) -> Any:
    require(len(text) <= MAX_METADATA_BYTES, "the metadata exceeds 256 MiB; split the recording")
    with translate_read_errors(path, "SigMF", JSON_ERRORS):
        return json.loads(text, parse_float=parse_float)


def _parse_metadata(text: bytes, path: Path, parse_float: Callable[[str], Any] = float) -> Metadata:
    metadata = _parse_json(text, path, parse_float)
    fields = metadata.get("global") if isinstance(metadata, dict) else None
    if not (isinstance(fields, dict) and "core:datatype" in fields):
        raise InputError('the metadata has no "global" with a "core:datatype"; add one')
    for key in ("core:datatype", "core:dataset", "core:sha512"):
        require(
            isinstance(fields.get(key, ""), str),
            f"{key} must be a string, got {type(fields.get(key)).__name__}; correct it",
        )
    for section in ("captures", "annotations"):
        entries = metadata.setdefault(section, [])
        require(
            isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries),
            f'"{section}" must be a list of objects; correct the metadata',
        )
    return metadata


def _require_supported_extensions(metadata: Metadata) -> None:
    extensions = metadata["global"].get("core:extensions")
    for extension in extensions if isinstance(extensions, list) else ():
        match extension:
            case {"name": name, "optional": False} if name not in _DESCRIPTIVE_EXTENSIONS:
                raise InputError(
                    f"the recording requires the unsupported extension {name!r:.60}; if the "
                    'extension does not change the samples, set its "optional" to true'
                )


def get_numeric_field(
    entry: Metadata, name: str, default: Any = 0, value_type: type = int, namespace: str = "core"
) -> Any:
    """Returns the field `<namespace>:<name>` of `entry`, or `default` if it is missing or null.

    Raises `InputError` unless the value is an integer from 0 to 2**64 - 1 or, if `value_type` is
    `float`, a finite number.
    """
    if (value := entry.get(f"{namespace}:{name}")) is None:
        return default
    with suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(float_value := float(value)) and (
            value_type is float or 0 <= float_value == int(float_value) < 2**64
        ):
            return value_type(value)
    raise InputError(f"{namespace}:{name} has the invalid value {value!r:.40}; correct it")


def get_sample_rate(metadata: Metadata, capture: Metadata) -> float:
    """Returns a capture's sample rate in Hz, or 0. A capture may override the global rate."""
    rate = get_numeric_field(metadata["global"], "sample_rate", value_type=float)
    return get_numeric_field(capture, "sample_rate", rate, float, namespace="sdrangel")


def get_first_sample_index(metadata: Metadata) -> int:
    """Returns the sample index that `metadata` assigns to the first sample of the data file."""
    offset = get_numeric_field(metadata["global"], "offset")
    # The specification counts from `core:offset`, but some recorders count from 0 regardless.
    starts = [get_numeric_field(capture, "sample_start") for capture in metadata["captures"]]
    return offset if min(starts, default=offset) >= offset else 0


def _read_recordings(
    metadata: Metadata,
    file: IO[bytes],
    data_bytes: int,
    path: Path,
    sample_rate: float | None,
    member: str | None,
) -> Iterator[Recording]:
    fields = metadata["global"]
    channel_count = max(1, get_numeric_field(fields, "num_channels"))
    encoding = SampleEncoding.from_datatype(
        fields["core:datatype"], channel_count, "set core:datatype to {}"
    )

    @cache
    def verify_checksum() -> None:
        file.seek(0)
        digest = hashlib.file_digest(file, "sha512")  # type: ignore[call-overload]
        require(
            digest.hexdigest() == fields["core:sha512"].lower(),
            "the data is truncated or modified, since core:sha512 does not match; copy it again, "
            "or remove that field",
        )

    def read_verified(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        if "core:sha512" in fields and data_bytes <= MAX_HASHED_BYTES:
            verify_checksum()
        yield from blocks

    segments = _find_segments(
        metadata, data_bytes - get_numeric_field(fields, "trailing_bytes"), encoding.frame_bytes
    )
    boxes = _split_annotations(path, metadata, segments, sample_rate)
    is_fragmented = (
        segments[-1].dropped_sample_count > 0
        or len({segment.sample_rate for segment in segments}) > 1
    )
    time_offset_s, previous_rate = 0.0, 0.0
    for segment, segment_boxes in zip(segments, boxes, strict=True):
        if (rate := segment.sample_rate) and previous_rate:
            time_offset_s += (segment.start + segment.dropped_sample_count) * (
                1 / previous_rate - 1 / rate
            )
        previous_rate = rate
        recordings = read_channels(
            path,
            file,
            segment.extents,
            encoding,
            sample_rate=rate or None,
            frequency=segment.frequency,
            first_sample_index=segment.start,
            dropped_sample_count=segment.dropped_sample_count,
            time_offset_s=time_offset_s,
            is_fragment=is_fragmented,
            member=member,
            annotations=sorted(segment_boxes),
            annotation_labels=segment_boxes,
            clock=segment.clock,
        )
        # `read_range` skips the checksum, which would read the whole file.
        yield from (replace(each, source=read_verified(each.source)) for each in recordings)


def _split_annotations(
    path: Path, metadata: Metadata, segments: list[_Segment], sample_rate: float | None
) -> list[dict[Box, str]]:
    """Returns, for each segment, the label of each annotation, clipped to it and relative to it."""
    boxes: list[dict[Box, str]] = [{} for _ in segments]
    segment_starts, first_index, sample_count = (
        [segment.start for segment in segments],
        get_first_sample_index(metadata),
        segments[-1].stop,
    )
    capture_starts = [
        get_numeric_field(capture, "sample_start") - first_index
        for capture in metadata["captures"][1:]
    ]
    capture_stops, is_outside = [*capture_starts, sample_count], False
    for annotation in metadata["annotations"]:
        measurement = annotation.get(MEASUREMENT_KEY)
        if isinstance(measurement, dict) and measurement.get("from_annotation"):
            continue  # This is radjax's result for another annotation that is still in the list.
        start, length = (
            get_numeric_field(annotation, "sample_start") - first_index,
            get_numeric_field(annotation, "sample_count", None),
        )
        is_outside |= start < 0 or start + (length or 0) > sample_count
        first_segment_index = bisect_right(segment_starts, start) - 1
        if length is None:  # The annotation extends to the end of its capture.
            length = (
                capture_stops[bisect_right(capture_starts, start)] - start
                if first_segment_index >= 0
                else 0
            )
        for index in range(
            max(first_segment_index, 0), bisect_left(segment_starts, start + length)
        ):
            segment = segments[index]
            overlap_start, overlap_stop = (
                max(start, segment.start),
                min(start + length, segment.stop),
            )
            if overlap_start < overlap_stop:
                band = _get_annotation_band(
                    annotation, segment.sample_rate or sample_rate, segment.frequency
                )
                box = Box(overlap_start - segment.start, overlap_stop - overlap_start, *band)
                label = annotation.get("core:label")
                boxes[index][box] = boxes[index].get(box) or ("" if label is None else str(label))
    if is_outside:
        _log.warning(
            f"{path}: annotations lie outside the {sample_count:,} samples of the data, which may "
            "be truncated"
        )
    return boxes


def _get_annotation_band(
    annotation: Metadata, sample_rate: float | None, centre_frequency: float | None
) -> tuple[float, float]:
    """Returns the centre and bandwidth of `annotation` in normalised frequency.

    The result is the full band, (0, 1), if the edges are missing or outside the sampled band.
    """
    edges = [
        get_numeric_field(annotation, f"freq_{side}_edge", None, float)
        for side in ("lower", "upper")
    ]
    if sample_rate and None not in edges:
        # The edges should be absolute frequencies, but some tools write baseband offsets.
        for reference_frequency in (centre_frequency or 0, 0):
            lower, upper = (
                min(max((edge - reference_frequency) / sample_rate, -0.5), 0.5)
                for edge in sorted(edges)
            )
            if lower < upper:
                return (lower + upper) / 2, upper - lower
    return 0.0, 1.0


def _is_contiguous(earlier: Metadata, later: Metadata, sample_rate: float) -> bool:
    """Returns True if the timestamps of two captures differ by their distance in samples."""
    timestamps = [str(capture.get("core:datetime")) for capture in (earlier, later)]
    try:
        elapsed = datetime.fromisoformat(timestamps[1]) - datetime.fromisoformat(timestamps[0])
    except (ValueError, TypeError):  # A timestamp is missing, or only one has a time zone.
        return False
    digit_count = max(map(len, re.findall(r"\.(\d+)", " ".join(timestamps))), default=0)
    resolution = 10.0 ** -min(
        max(digit_count, _TIMESTAMP_DIGIT_RANGE[0]), _TIMESTAMP_DIGIT_RANGE[1]
    )
    sample_count = get_numeric_field(later, "sample_start") - get_numeric_field(
        earlier, "sample_start"
    )
    return (
        sample_rate > 0
        and abs(elapsed.total_seconds() * sample_rate - sample_count)
        < resolution * sample_rate + 0.5
    )


def _find_segments(metadata: Metadata, end_offset: int, frame_bytes: int) -> list[_Segment]:
    """Returns the contiguous segments of a data file whose samples end at byte `end_offset`.

    Captures are merged unless the sample rate or centre frequency changes, samples were dropped, or
    the timestamps show a pause.
    """
    captures = metadata["captures"] or [{}]
    first_index = get_first_sample_index(metadata)
    starts = [
        0,
        *(get_numeric_field(capture, "sample_start") - first_index for capture in captures[1:]),
    ]
    require(
        starts == sorted(starts), "the captures are out of order; sort them by core:sample_start"
    )
    segments: list[_Segment] = []
    byte_offset, dropped_count, last_timed_capture, is_discontinuous = 0, 0, captures[0], True
    first_start = get_numeric_field(captures[0], "sample_start", first_index)
    stream_offset = (
        get_numeric_field(captures[0], "global_index", first_start) - first_start + first_index
    )
    for capture, start, stop in zip(captures, starts, [*starts[1:], None], strict=True):
        byte_offset += get_numeric_field(capture, "header_bytes")
        capture_bytes = end_offset - byte_offset if stop is None else (stop - start) * frame_bytes
        require(
            0 <= capture_bytes <= end_offset - byte_offset,
            f"the data is truncated: it ends at byte {end_offset:,}, before the last capture; "
            "copy it again",
        )
        sample_rate, centre_frequency = (
            get_sample_rate(metadata, capture),
            get_numeric_field(capture, "frequency", None, float),
        )
        # The offset of the original stream's index from the file's index grows with dropped
        # samples.
        index_jump = (
            get_numeric_field(capture, "global_index", start + stream_offset)
            - start
            - stream_offset
            if start
            else 0
        )
        stream_offset, dropped_count = (
            stream_offset + index_jump,
            dropped_count + max(0, index_jump),
        )
        if "core:datetime" in capture:
            is_discontinuous = is_discontinuous or not _is_contiguous(
                last_timed_capture, capture, sample_rate
            )
            last_timed_capture = capture
        is_discontinuous = is_discontinuous or index_jump != 0 or not segments
        is_discontinuous = is_discontinuous or (
            segments[-1].sample_rate,
            segments[-1].frequency,
        ) != (
            sample_rate,
            centre_frequency,
        )
        if capture_bytes and is_discontinuous:
            # Captures are numbered from `first_index`, and the first need not start there.
            timed_index = get_numeric_field(capture, "sample_start", first_index) - first_index
            clock = Timestamp.from_text(capture.get("core:datetime"), timed_index)
            segments.append(
                _Segment(start, start, sample_rate, centre_frequency, dropped_count, [], clock)
            )
            is_discontinuous = False
        if capture_bytes:
            segments[-1].extents.append((byte_offset, capture_bytes))
            segments[-1].stop += capture_bytes // frame_bytes
        byte_offset += capture_bytes
    require(segments, "the data file holds no samples; record it again")
    return segments
