"""Reader for raw samples without a header, from a file, a gzipped file or a pipe."""

import gzip
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from radjax.errors import InputError, require, translate_read_errors
from radjax.readers import file_names
from radjax.readers.clock import StreamClock, Timestamp
from radjax.readers.file_names import SampleParameters
from radjax.readers.interleaved import SampleEncoding, decode_chunks, read_channels
from radjax.readers.recording import Recording

STANDARD_INPUT = Path("-")
_SIGNATURE_SEARCH_BYTES = 512  # The signatures of other formats lie within this many leading bytes.
_SIGNATURES = {
    rb"(RIFF|RF64|BW64)....WAVE": "a .wav file; save it with that suffix",
    rb"\x93NUMPY": "a .npy file; save it with that suffix",
    rb"PK\x03\x04": "a .npz or zip file; save it with the suffix .npz, or extract it",
    rb"\x89HDF": "a .h5 file; save it with that suffix",
    rb"MATLAB": "a .mat file; save it with that suffix",
    rb"\x09\x07\x02\0.*rx_rate": "a GNU Radio File Meta Sink file with inline headers; record it "
    "with Detached set to On, or copy it through a File Meta Source to a File Sink",
    rb".{257}ustar": "a tar archive; extract it, unless it should end in .sigmf or .iq.tar",
    rb".{256}([-+.,;eE \t\r\d]{1,80}\n){3}": "text; save it with the suffix .csv",
    rb"\x1f\x8b\x08[\0\x08]": "compressed with gzip; decompress it",
    rb"\xfd7zXZ\0|BZh\d1AY|\x28\xb5\x2f\xfd": "compressed with xz, bzip2 or zstd; decompress it",
}


def is_stream(path: Path) -> bool:
    """Returns True if `path` can be read only once: standard input, a pipe or a device."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def is_gzipped(path: Path) -> bool:
    """Returns True if `path` has the suffix `.gz`."""
    return path.suffix.lower() == ".gz"


def resolve_sample_parameters(
    path: Path, overrides: SampleParameters, *, quiet: bool = False
) -> SampleParameters:
    """Returns `overrides` with its None fields inferred from the file name of `path`.

    A multi-byte datatype without a byte order gets the suffix `_le`. The inferred values are logged
    unless `quiet` is True.
    """
    parameters = file_names.infer_missing_parameters(
        path.with_suffix("") if is_gzipped(path) else path, overrides, quiet=quiet
    )
    if (datatype := parameters.datatype) and not datatype.endswith(("8", "_le", "_be")):
        return parameters._replace(datatype=f"{datatype}_le")
    return parameters


def read(path: Path, overrides: SampleParameters) -> Iterator[Recording]:
    """Yields the single recording at `path`, whose `length` is None for a stream or gzip file.

    The values in `overrides` take precedence over those in the file name.
    """
    datatype, sample_rate, frequency = resolve_sample_parameters(path, overrides)
    is_file = not is_stream(path)
    if is_file and not is_gzipped(path):
        with path.open("rb") as file:
            _reject_other_formats(file.read(_SIGNATURE_SEARCH_BYTES))
    if datatype is None:
        raise InputError(
            f"{'the file is compressed with gzip, and ' * is_gzipped(path)}the file name does not "
            "specify a datatype; pass --datatype, such as cf32_le, ci16_le, cu8 or rf32_le"
        )
    encoding = SampleEncoding.from_datatype(datatype)
    fields: dict[str, Any] = {
        "sample_rate": sample_rate,
        "frequency": frequency,
        "full_scale": encoding.compute_full_scale(),
        "clock": Timestamp.from_file_name(path.name),
    }
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as source:
        if is_file and not is_gzipped(path):
            yield from read_channels(path, source, [(0, path.stat().st_size)], encoding, **fields)
            return
        # An unbuffered stream returns the bytes that are available, and holds no lock while it
        # blocks.
        read_bytes = (
            gzip.GzipFile(fileobj=source) if is_gzipped(path) else getattr(source, "raw", source)
        ).read
        blocks = decode_chunks(
            path, _read_stream_chunks(path, read_bytes, encoding.block_bytes), encoding
        )
        if sample_rate and not is_file and not source.seekable():
            fields["clock"] = clock = StreamClock()
            blocks = clock.observe_blocks(blocks, sample_rate)
        yield Recording(length=None, source=blocks, **fields)


def _read_stream_chunks(
    path: Path, read_bytes: Callable[[int], bytes], chunk_bytes: int
) -> Iterator[bytes]:
    is_first = True
    while True:
        with translate_read_errors(
            path, "gzip" if is_gzipped(path) else "a stream", (EOFError, zlib.error)
        ):
            chunk = read_bytes(chunk_bytes)
        if not chunk:
            return
        if is_first:
            _reject_other_formats(chunk[:_SIGNATURE_SEARCH_BYTES])
        is_first = False
        yield chunk


def _reject_other_formats(leading_bytes: bytes) -> None:
    for signature, description in _SIGNATURES.items():
        require(not re.match(signature, leading_bytes, re.DOTALL), f"the file is {description}")
