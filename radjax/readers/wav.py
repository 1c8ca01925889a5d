"""Reader for WAV files, in which one channel is a real signal and two channels are I and Q.

SciPy decodes the samples, but this module parses the chunks. SciPy reads only one of the many
`data` chunks of a KiwiSDR file, and no samples from a recording that was interrupted before its
size fields were written.
"""

import io
import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from scipy.io import wavfile

from radjax.errors import require, translate_read_errors
from radjax.readers import file_names, plausibility, quadrature
from radjax.readers.clock import Timestamp
from radjax.readers.file_names import SampleParameters
from radjax.readers.interleaved import SampleEncoding, read_channels
from radjax.readers.recording import Recording

# Recorders that cannot seek write a size of 0, or one at or just under 2 or 4 GiB.
_PLACEHOLDER_SIZES = (range(1), range(2**31 - 2**16, 2**31 + 1), range(2**32 - 2**16, 2**32))
_AUXI_MONTH_SLICE = slice(2, 4)  # These bytes of the auxi chunk hold the month of the start time.
# These bytes of the auxi chunk, after the start and stop times, hold the centre frequency in Hz.
_AUXI_FREQUENCY_SLICE = slice(32, 36)
_MAX_AUXI_BYTES = 2**14  # At most this many bytes of the auxi chunk are read.

_log = logging.getLogger(__name__)


def read(path: Path, overrides: SampleParameters) -> Iterator[Recording]:
    """Yields one IQ recording for two distinct channels, or else a real recording per channel.

    The sample rate and centre frequency in `overrides` take precedence over the header. Its
    datatype is used only to declare that 8-bit samples are signed.
    """
    with path.open("rb") as file:
        riff_header = file.read(12)
        require(
            riff_header[:4] in (b"RIFF", b"RF64", b"BW64") and riff_header[8:] == b"WAVE",
            "the file has no WAV header; if it holds raw samples, rename it and pass --datatype",
        )
        format_chunk, centre, extents = _parse_chunks(file, path)
        channel_count, sample_rate, _, frame_bytes = struct.unpack_from("<HIIH", format_chunk, 2)
        require(
            frame_bytes and channel_count,
            f"the format chunk is corrupt: it declares {channel_count} channels and {frame_bytes} "
            "bytes per frame; copy the file again",
        )
        # 8-bit WAV samples are unsigned by specification, but some recorders write signed samples.
        is_signed = frame_bytes == channel_count and overrides.datatype in ("ci8", "ri8")
        if overrides.datatype and not is_signed:
            _log.warning(
                f"{path}: ignoring --datatype={overrides.datatype}, since the WAV header "
                "specifies the datatype"
            )

        def decode_words(data: bytes) -> np.ndarray:
            wav_bytes = _pack_chunk(
                b"RIFF", b"WAVE" + _pack_chunk(b"fmt ", format_chunk) + _pack_chunk(b"data", data)
            )
            with translate_read_errors(
                path, "WAV", (ValueError, TypeError, ZeroDivisionError, struct.error)
            ):
                _, words = wavfile.read(io.BytesIO(wav_bytes))
            require(
                words.size * frame_bytes == len(data) * channel_count,
                f"the format chunk is corrupt: {frame_bytes} bytes per frame do not match "
                f"{channel_count} channels of {words.dtype}; copy the file again",
            )
            return words.view(np.int8) if is_signed else words

        is_iq = channel_count == 2
        if is_iq and extents:
            start, extent_bytes = extents[0]
            file.seek(start)
            if leading_bytes := file.read(
                min(extent_bytes // frame_bytes, plausibility.CHECKED_SAMPLE_COUNT) * frame_bytes
            ):
                is_iq = not quadrature.are_duplicate_channels(decode_words(leading_bytes))
        remedy_template = (
            "pass --datatype={}" if frame_bytes == channel_count else "correct the WAV header"
        )
        encoding = SampleEncoding(
            frame_bytes, 1 if is_iq else channel_count, is_iq, decode_words, remedy_template
        )
        file_name_centre = file_names.infer_missing_parameters(
            path, SampleParameters(), quiet=True
        ).frequency
        if centre and file_name_centre and file_name_centre % 2**32 == centre:
            centre = file_name_centre  # The 32-bit field of the auxi chunk has overflowed.
        parameters = SampleParameters(
            "wav", overrides.sample_rate or sample_rate or None, overrides.frequency or centre
        )
        _, sample_rate, centre = (
            file_names.infer_missing_parameters(path, parameters)
            if is_iq
            else parameters._replace(frequency=None)
        )
        clock = Timestamp.from_file_name(path.name)
        yield from read_channels(
            path, file, extents, encoding, sample_rate=sample_rate, frequency=centre, clock=clock
        )


def _parse_chunks(file: IO[bytes], path: Path) -> tuple[bytes, float | None, list[tuple[int, int]]]:
    """Returns the format chunk, the centre frequency in Hz, and the data extents in bytes."""
    format_chunk, ds64_data_size, file_size = b"", 0, path.stat().st_size
    centre = None
    extents: list[tuple[int, int]] = []
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        start = file.tell()
        if name == b"fmt ":
            format_chunk = file.read(min(size, 40))
        elif name == b"ds64":
            ds64_data_size = int.from_bytes(file.read(16)[8:], "little")
        elif name == b"auxi":
            centre = _parse_centre_frequency(file.read(min(size, _MAX_AUXI_BYTES)))
        elif name == b"data":
            if (
                not extents
                and start + size != file_size
                and any(size in size_range for size_range in _PLACEHOLDER_SIZES)
            ):
                is_known = 0 < ds64_data_size < 2**63
                size = ds64_data_size if is_known else file_size - start
                if not is_known:
                    _log.warning(
                        f"{path}: the header specifies no data size, so the file is read to its end"
                    )
            require(
                start + size <= file_size,
                f"the file is truncated: expected {start + size:,} bytes from the header, got "
                f"{file_size:,}; copy it again",
            )
            extents.append((start, size))
        elif start + size > file_size or not re.fullmatch(rb"[ -~]{4}", name):
            _log.warning(
                f"{path}: the last {file_size - start + 8:,} bytes are not a valid chunk, and are "
                "skipped"
            )
            break
        file.seek(start + size + size % 2)
    require(
        len(format_chunk) >= 16,
        "the file is truncated or corrupt: expected a format chunk of at least 16 bytes, got "
        f"{len(format_chunk)}; copy it again",
    )
    return format_chunk, centre, extents


def _parse_centre_frequency(auxi: bytes) -> float | None:
    """Returns the centre frequency in Hz from a SpectraVue or SDR Console auxi chunk, or None.

    The SpectraVue chunk is a binary record, and the SDR Console chunk is XML.
    """
    if int.from_bytes(auxi[_AUXI_MONTH_SLICE], "little") <= 12:
        return float(int.from_bytes(auxi[_AUXI_FREQUENCY_SLICE], "little")) or None
    match = re.search(r'RadioCenterFreq="(\d{1,12})', auxi.decode("utf-16-le", "replace"))
    return float(match[1]) if match else None


def _pack_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body
