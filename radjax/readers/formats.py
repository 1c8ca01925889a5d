"""Selection of the reader for a file, stream or array according to its format."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from radjax.dsp.arrays import to_sample_array
from radjax.errors import InputError, require, translate_read_errors
from radjax.readers import (
    csv,
    digital_rf,
    hdf5,
    iq_tar,
    matlab,
    npy,
    raw,
    sdriq,
    sigmf,
    variables,
    wav,
)
from radjax.readers.file_names import SampleParameters
from radjax.readers.fill import trim_nan_fill
from radjax.readers.recording import Recording, require_valid_sample_rate
from radjax.readers.redundant_iq import drop_redundant_q
from radjax.readers.time_range import select_time_range

ARRAY_SOURCE_NAME = "<array>"  # This replaces the file name for samples that are passed in memory.

_log = logging.getLogger(__name__)


class Flags(NamedTuple):
    """The user's options for reading a file. Each value overrides the file's metadata."""

    datatype: str | None = None
    """The SigMF datatype of raw samples, such as `ci16_le`."""
    sample_rate: float | None = None
    """The sample rate in Hz."""
    frequency: float | None = None
    """The centre frequency of the receiver in Hz."""
    variable: str | None = None
    """The array or column that holds the samples, or two that hold I and Q: `I,Q`."""
    layout: str | None = None
    """The layout of a 2-D array: one signal in each of its `rows` or `columns`, or `iq`."""
    time_range: tuple[float, float] | None = None
    """The times to read, in seconds from the start of the file."""

    @property
    def sample_parameters(self) -> SampleParameters:
        """The datatype, sample rate and centre frequency, which a file name can also specify."""
        return SampleParameters(self.datatype, self.sample_rate, self.frequency)


class Format(NamedTuple):
    name: str
    read: Callable[[Path, Flags], Iterable[Recording]]
    # The flags that this format accepts, among `datatype`, `variable` and `layout`.
    supported_flags: tuple[str, ...] = ()


def _read_hdf5(path: Path, flags: Flags) -> Iterable[Recording]:
    arrays = hdf5.load(path, digital_rf.SAMPLE_RATE_ATTRIBUTES)
    if digital_rf.has_datasets(arrays) and flags.variable in (None, "rf_data") and not flags.layout:
        return digital_rf.read_recordings(path, arrays)
    return variables.read_recordings(path, arrays, flags.variable, flags.layout)


def _make_array_reader(load: Callable) -> Callable[[Path, Flags], Iterable[Recording]]:
    """Returns a reader for a format whose named arrays are loaded by `load`."""
    return lambda path, flags: variables.read_recordings(
        path, load(path), flags.variable, flags.layout
    )


_TABLE_FLAGS = ("variable", "layout")
RAW_FORMAT = Format(
    "raw samples", lambda path, flags: raw.read(path, flags.sample_parameters), ("datatype",)
)
SIGMF_FORMAT = Format("SigMF", lambda path, flags: sigmf.read(path, flags.sample_rate))
_FORMATS_BY_SUFFIX = {
    (sigmf.META_SUFFIX, sigmf.DATA_SUFFIX): SIGMF_FORMAT,
    sigmf.ARCHIVE_SUFFIXES: Format(
        "a SigMF archive", lambda path, flags: sigmf.read_archive(path, flags.sample_rate)
    ),
    (sigmf.COLLECTION_SUFFIX,): Format(
        "SigMF", lambda path, flags: sigmf.read_collection(path, flags.sample_rate)
    ),
    (".wav", ".rf64", ".bw64"): Format(
        "WAV", lambda path, flags: wav.read(path, flags.sample_parameters), ("datatype",)
    ),
    (".iq.tar",): Format("iq.tar", lambda path, _: iq_tar.read(path)),
    (".sdriq",): Format(".sdriq", lambda path, _: sdriq.read(path)),
    (".csv", ".tsv", ".txt"): Format(
        "CSV", lambda path, flags: csv.read(path, flags.variable, flags.layout), _TABLE_FLAGS
    ),
    (".npy",): Format("a NumPy array", _make_array_reader(npy.load), ("layout",)),
    (".npz",): Format("a NumPy archive", _make_array_reader(npy.load_archive), _TABLE_FLAGS),
    (".mat",): Format("MATLAB data", _make_array_reader(matlab.load), _TABLE_FLAGS),
    (".h5", ".hdf5", ".hdf"): Format("HDF5", _read_hdf5, _TABLE_FLAGS),
}


def read(path: Path, **flags: Any) -> Iterator[Recording]:
    """Yields a recording for each capture, channel or row of a file.

    Each recording can be read only until the next one is requested.

    Args:
      path: a file, a named pipe, or `-` for standard input.
      **flags: the fields of `Flags`.
    """
    user_flags = Flags(**flags)
    file_format = detect_format(path, user_flags.datatype)
    with translate_read_errors(path, file_format.name):
        if raw.is_stream(path):
            require(
                file_format is RAW_FORMAT,
                f"{file_format.name} cannot be read from a pipe; save the data to a file",
            )
        else:
            require(not path.is_dir(), "the path is a directory; pass the files in it")
            require(path.stat().st_size, "the file is empty; record or copy it again")
        yield from _postprocess_recordings(
            str(path),
            file_format.read(path, _drop_unsupported_flags(path, user_flags, file_format)),
            user_flags,
        )


def read_array(samples: ArrayLike, **flags: Any) -> Iterator[Recording]:
    """Returns an iterator over the recordings in an array, interpreted as for a `.npy` file.

    Args:
      samples: a real or complex array, such as `[samples]` or `[rows, samples]`. It is not
        modified.
      **flags: the fields of `Flags`.
    """
    user_flags = Flags(**flags)
    layout = _drop_unsupported_flags(
        ARRAY_SOURCE_NAME, user_flags, _FORMATS_BY_SUFFIX[(".npy",)]
    ).layout
    return _postprocess_recordings(
        ARRAY_SOURCE_NAME,
        variables.read_recordings(ARRAY_SOURCE_NAME, {"": to_sample_array(samples)}, None, layout),
        user_flags,
    )


def detect_format(path: Path, datatype: str | None) -> Format:
    """Returns the format for the suffix of `path`, or `RAW_FORMAT` if the suffix is unknown.

    If `datatype` is set, a `.sigmf-data` file without a metadata file is also `RAW_FORMAT`. Raises
    `InputError` for a gzipped file of any format that does not support gzip.
    """
    if (
        datatype
        and path.suffix == sigmf.DATA_SUFFIX
        and not path.with_suffix(sigmf.META_SUFFIX).exists()
    ):
        return RAW_FORMAT  # The metadata file is missing.
    name = path.name.lower()
    for suffixes, file_format in _FORMATS_BY_SUFFIX.items():
        if name.endswith(suffixes):
            return file_format
        is_compressed = raw.is_gzipped(path) and name.removesuffix(".gz").endswith(suffixes)
        require(not is_compressed, "the file is compressed with gzip; decompress it")
    return RAW_FORMAT


@contextmanager
def prefix_errors_with_path(path: Path | str) -> Iterator[None]:
    """Returns a context manager that prefixes `path` to each `InputError` that lacks it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{path} ", f"{path}: ")):
            raise
        raise InputError(f"{path}: {error}") from error


def _drop_unsupported_flags(path: Path | str, flags: Flags, file_format: Format) -> Flags:
    """Returns `flags` with None for those that `file_format` does not support, with a warning."""
    unsupported = [name for name in ("datatype", *_TABLE_FLAGS) if getattr(flags, name)]
    if unsupported := [name for name in unsupported if name not in file_format.supported_flags]:
        _log.warning(
            f"{path}: ignoring --{' and --'.join(unsupported)}, which {file_format.name} cannot use"
        )
    return flags._replace(**dict.fromkeys(unsupported))


def _postprocess_recordings(
    source_name: str, recordings: Iterable[Recording], flags: Flags
) -> Iterator[Recording]:
    """Yields `recordings` without NaN fill or a redundant Q, and with the overrides in `flags`."""
    recordings = _apply_overrides(source_name, recordings, flags)
    if flags.time_range:
        recordings = select_time_range(recordings, flags.time_range)
    for recording in trim_nan_fill(source_name, recordings):
        yield drop_redundant_q(source_name, recording) if recording.row is None else recording


def _apply_overrides(
    source_name: str, recordings: Iterable[Recording], flags: Flags
) -> Iterator[Recording]:
    for index, recording in enumerate(recordings):
        sample_rate = flags.sample_rate or recording.sample_rate
        require_valid_sample_rate(sample_rate, "the sample rate")
        if flags.sample_rate:
            recording = replace(recording, time_offset_s=0.0)
        if flags.frequency and not sample_rate and not index:
            _log.warning(f"{source_name}: ignoring --frequency, since it needs --sample_rate too")
        frequency = recording.frequency if flags.frequency is None else flags.frequency
        yield replace(recording, sample_rate=sample_rate, frequency=frequency)
