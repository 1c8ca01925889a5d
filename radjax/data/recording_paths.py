"""Finds the recordings that a path names, and reads them with an identifier of their origin."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from radjax.data import tfds_directory
from radjax.errors import require
from radjax.readers import formats, raw, sigmf
from radjax.readers.file_names import SampleParameters
from radjax.readers.recording import Recording

_SIGMF_SUFFIXES = (
    sigmf.META_SUFFIX,
    sigmf.DATA_SUFFIX,
    sigmf.COLLECTION_SUFFIX,
    *sigmf.ARCHIVE_SUFFIXES,
)
# A single file with one of these suffixes is a labelled file, and not a recording.
_LABELLED_SUFFIXES = (".npz", ".h5", ".hdf5", ".hdf", ".pkl", ".dat")
_log = logging.getLogger(__name__)

type RecordingSource = str | Path | Sequence[str | Path]


class OpenRecording(NamedTuple):
    """A recording, its sample blocks, and a `group` that is equal for the parts of one capture."""

    recording: Recording
    blocks: Iterator[np.ndarray]
    group: str


def is_recording_source(source: object) -> bool:
    """Returns True if `source` is a recording, or a directory, glob pattern or list of them."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(each, str | Path) for each in source)
    if not isinstance(source, str | Path):
        return False
    if (path := Path(source)).is_dir():
        return not tfds_directory.find_data_sets(path)
    if not path.exists():
        return is_pattern(path)
    is_labelled = path.suffix.lower() in _LABELLED_SUFFIXES or h5py.is_hdf5(path)
    return not is_labelled and _has_known_format(path)


def is_pattern(path: Path) -> bool:
    """Returns True if `path` contains a glob wildcard."""
    return bool(re.search(r"[*?[]", str(path)))


def is_sigmf(path: Path) -> bool:
    """Returns True if `path` is in a SigMF format, the only ones that have annotations."""
    return path.name.lower().endswith(_SIGMF_SUFFIXES)


def describe_source(source: RecordingSource) -> str:
    """Returns `source` as text, for messages and stored configs."""
    if isinstance(source, str | Path):
        return str(source)
    return str(source[0]) + f" and {len(source) - 1:,} more" * (len(source) > 1)


def list_recording_paths(source: RecordingSource) -> list[Path]:
    """Returns one path for each recording of `source`. A SigMF pair is listed as its metadata."""
    roots = [source] if isinstance(source, str | Path) else source
    paths = dict.fromkeys(
        path.with_suffix(sigmf.META_SUFFIX) if path.suffix == sigmf.DATA_SUFFIX else path
        for root in roots
        for path in _list_files(Path(root))
    )
    described_paths = {
        path.parent / name for path in paths if (name := _read_global_field(path, "core:dataset"))
    }
    # `extract --audio` writes a WAV file beside a SigMF pair, which is no further recording.
    described_paths |= {path.with_suffix(".wav") for path in paths if is_sigmf(path)}
    candidates = [path for path in paths if path not in described_paths]
    if ignored := [path.name for path in candidates if not _has_known_format(path)]:
        _log.warning(f"ignoring files of an unknown format: {describe_source(ignored)}")
    recordings = list(filter(_has_known_format, candidates))
    require(
        recordings,
        f"{describe_source(source)} holds no recordings and no prepared TFDS data set; pass SigMF "
        "files, or a labelled file",
    )
    return recordings


def open_recordings(path: Path, *, annotated_only: bool) -> Iterator[OpenRecording]:
    """Yields the captures, channels or rows of a file, each readable until the next is requested.

    The group is the file's `SOURCE_KEY` or else a hash of its first samples, so it does not depend
    on the file's name, and the copies of a recording have the same one.
    """
    source_name = _read_global_field(path, sigmf.SOURCE_KEY)
    groups: dict[str | None, str] = {None: f"source {source_name}"} if source_name else {}
    for recording in formats.read(path):
        blocks = recording.iter_blocks()
        if recording.member not in groups and (first_block := next(blocks, None)) is not None:
            groups[recording.member] = hashlib.sha256(first_block.tobytes()).hexdigest()[:16]
            blocks = chain([first_block], blocks)
        if recording.member in groups and (recording.annotations or not annotated_only):
            yield OpenRecording(recording, blocks, groups[recording.member])


def _list_files(root: Path) -> list[Path]:
    """Returns the files that `root` names. Directories are searched, except for hidden entries."""
    if root.is_dir():
        # A collection only lists recordings that are in its directory.
        entries = [e for e in sorted(root.iterdir()) if e.suffix != sigmf.COLLECTION_SUFFIX]
    elif root.exists():
        return [root]
    else:
        pattern = str(root.relative_to(root.anchor))
        entries = sorted(Path(root.anchor).glob(pattern)) if is_pattern(root) else []
        require(entries, f"{root} does not exist; check the path")
    return [path for entry in entries if entry.name[0] != "." for path in _list_files(entry)]


def _has_known_format(path: Path) -> bool:
    with formats.prefix_errors_with_path(path):
        if formats.detect_format(path, None) is not formats.RAW_FORMAT:
            return True
    unspecified = SampleParameters(None, None, None)
    return bool(raw.resolve_sample_parameters(path, unspecified, quiet=True).datatype)


def _read_global_field(path: Path, key: str) -> str:
    """Returns the field `key` of a SigMF metadata file, or "" for any other file."""
    if path.suffix != sigmf.META_SUFFIX:
        return ""
    with formats.prefix_errors_with_path(path):
        return str(sigmf.load_metadata(path)["global"].get(key) or "")
