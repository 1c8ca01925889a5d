"""Reader for SDRangel `.sdriq` files: a 32-byte header followed by interleaved I and Q."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from radjax.errors import require
from radjax.readers.clock import Timestamp
from radjax.readers.interleaved import SampleEncoding, read_channels
from radjax.readers.recording import Recording

# The header holds the sample rate, centre frequency, timestamp, bit depth, padding and a CRC-32.
# The timestamp counts milliseconds, or seconds in older files.
_HEADER = struct.Struct("<IQQI4xI")
_DATATYPES_BY_BIT_DEPTH = {16: "ci16_le", 24: "ci32_le"}


def read(path: Path) -> Iterator[Recording]:
    """Yields the single recording in the file at `path`."""
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size)
        sample_rate, frequency, timestamp, bit_depth, checksum = _HEADER.unpack(header)
        require(
            zlib.crc32(header[:-4]) == checksum and bit_depth in _DATATYPES_BY_BIT_DEPTH,
            "the header is corrupt, or older than SDRangel 4.2.1; repair it with rescuesdriq",
        )
        encoding = SampleEncoding.from_datatype(
            _DATATYPES_BY_BIT_DEPTH[bit_depth],
            remedy_template="remove the header, and pass --datatype={}",
        )
        extent = (_HEADER.size, path.stat().st_size - _HEADER.size)
        yield from read_channels(
            path,
            file,
            [extent],
            encoding,
            sample_rate=sample_rate or None,
            frequency=frequency or None,
            full_scale=2.0 ** (bit_depth - 1),
            clock=Timestamp.from_unix_time(timestamp / 1000) or Timestamp.from_unix_time(timestamp),
        )
