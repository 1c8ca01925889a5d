"""Decoding of interleaved binary samples from a file or a stream."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from radjax.errors import InputError, require
from radjax.readers import plausibility
from radjax.readers.recording import BLOCK_LENGTH, Recording

# The channel count is limited because each channel takes one pass over the file.
MAX_CHANNELS = 1024
# The size of a read is limited so that memory use does not grow with the channel count.
_MAX_READ_BYTES = 2**24

_log = logging.getLogger(__name__)


class SampleEncoding(NamedTuple):
    """The binary encoding of a frame, which holds one sample of every channel."""

    frame_bytes: int
    channel_count: int
    is_iq: bool  # If True, each sample has two words, I and Q.
    # This converts bytes to ADC words in storage order.
    decode_words: Callable[[bytes], np.ndarray]
    # The remedy in the error for a wrong datatype, with `{}` for the likely datatype.
    remedy_template: str

    @classmethod
    def from_datatype(
        cls, datatype: str, channel_count: int = 1, remedy_template: str = "pass --datatype={}"
    ) -> "SampleEncoding":
        """Returns the encoding of `channel_count` channels of `datatype`.

        Raises `InputError` unless `datatype` is a SigMF datatype, such as `ci16_le`.
        `remedy_template` is stored unchanged.
        """
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?", datatype)
        if not match:
            raise InputError(
                f"{datatype!r} is not a datatype; write c or r, then f32, f64, i8, i16, i32, u8, "
                "u16 or u32, then _le or _be, as in ci16_le"
            )
        byte_order = ">" if match[3] == "_be" else "<"
        word_dtype, is_iq = (
            np.dtype(f"{byte_order}{match[2][0]}{int(match[2][1:]) // 8}"),
            match[1] == "c",
        )
        frame_bytes = word_dtype.itemsize * (1 + is_iq) * channel_count
        return cls(
            frame_bytes,
            channel_count,
            is_iq,
            partial(np.frombuffer, dtype=word_dtype),
            remedy_template,
        )

    def compute_full_scale(self) -> float:
        """Returns the amplitude of 0 dBFS: 1 for floats, and half the range for integers."""
        dtype = self.decode_words(bytes(self.frame_bytes)).dtype
        return 1.0 if dtype.kind == "f" else 2.0 ** (8 * dtype.itemsize - 1)

    @property
    def block_bytes(self) -> int:
        """The number of bytes in one read, which is a whole number of frames."""
        return min(BLOCK_LENGTH, _MAX_READ_BYTES // self.frame_bytes) * self.frame_bytes


def read_channels(
    path: Path,
    file: IO[bytes],
    extents: Sequence[tuple[int, int]],
    encoding: SampleEncoding,
    **fields: Any,
) -> Iterator[Recording]:
    """Yields a recording for each channel of the interleaved samples in `file`.

    The file is not memory-mapped, because mapped pages count towards the memory of the process.

    Args:
      path: the file name, for warnings.
      file: a seekable binary file, which must stay open while the recordings are read.
      extents: the (offset, size) in bytes of each range that holds samples.
      encoding: the encoding of a frame.
      **fields: further fields of `Recording`.
    """
    require(
        0 < encoding.channel_count <= MAX_CHANNELS,
        f"the channel count must be from 1 to {MAX_CHANNELS}, got {encoding.channel_count}",
    )
    length = sum(size for _, size in extents) // encoding.frame_bytes
    require(length > 0, "the file holds no samples; record it again")

    def read_extents(channel: int, selected: Sequence[tuple[int, int]]) -> Iterator[np.ndarray]:
        chunks = _read_extents(file, selected, encoding.block_bytes)
        return decode_chunks(path, chunks, encoding, channel)

    def read_range(channel: int, start: int, stop: int) -> Iterator[np.ndarray]:
        byte_range = start * encoding.frame_bytes, stop * encoding.frame_bytes
        return read_extents(channel, _slice_extents(extents, *byte_range))

    fields.setdefault("full_scale", encoding.compute_full_scale())
    for channel in range(encoding.channel_count):
        channel_index = channel if encoding.channel_count > 1 else None
        yield Recording(
            length=length,
            source=read_extents(channel, extents),
            read_range=partial(read_range, channel),
            channel=channel_index,
            sibling_count=encoding.channel_count,
            **fields,
        )


def decode_chunks(
    path: Path, chunks: Iterable[bytes], encoding: SampleEncoding, channel: int = 0
) -> Iterator[np.ndarray]:
    """Yields the samples of one channel as a real or complex `[samples]` array for each chunk.

    Args:
      path: the file name, for warnings.
      chunks: consecutive byte strings, which may end within a frame.
      encoding: the encoding of a frame.
      channel: the index of the channel to decode.
    """
    remainder, decoded_count = b"", 0
    for chunk in chunks:
        frame_count, excess_bytes = divmod(len(data := remainder + chunk), encoding.frame_bytes)
        remainder = data[len(data) - excess_bytes :]
        if frame_count:
            words = encoding.decode_words(data[: frame_count * encoding.frame_bytes])
            words = words.reshape(frame_count, encoding.channel_count, 1 + encoding.is_iq)[
                :, channel
            ]
            if decoded_count < plausibility.CHECKED_SAMPLE_COUNT:
                plausibility.check_datatype(
                    words, is_iq=encoding.is_iq, remedy_template=encoding.remedy_template
                )
            decoded_count += frame_count
            yield _convert_to_float(words)
    require(decoded_count, "the file holds no samples; record it again")
    if remainder and not channel:
        _log.warning(
            f"{path}: the last {len(remainder)} bytes are not a whole sample, and are skipped"
        )


def _slice_extents(
    extents: Sequence[tuple[int, int]], start: int, stop: int
) -> list[tuple[int, int]]:
    """Returns the extents of the bytes from `start` to `stop` of the concatenated `extents`."""
    selected, position = [], 0
    for offset, size in extents:
        if (first := max(start - position, 0)) < (last := min(stop - position, size)):
            selected.append((offset + first, last - first))
        position += size
    return selected


def _read_extents(
    file: IO[bytes], extents: Sequence[tuple[int, int]], chunk_bytes: int
) -> Iterator[bytes]:
    """Yields the concatenated bytes of `extents` in chunks of at most `chunk_bytes`."""
    buffers, remaining_bytes = [], chunk_bytes
    for start, size in extents:
        stop = start + size
        while start < stop:
            file.seek(start)
            buffers.append(file.read(expected_bytes := min(remaining_bytes, stop - start)))
            require(
                len(buffers[-1]) == expected_bytes,
                f"short read at byte {start}: expected {expected_bytes} bytes, got "
                f"{len(buffers[-1])}; retry when the file is no longer being written",
            )
            start, remaining_bytes = start + expected_bytes, remaining_bytes - expected_bytes
            if not remaining_bytes:
                yield b"".join(buffers)
                buffers, remaining_bytes = [], chunk_bytes
    yield b"".join(buffers)


def _convert_to_float(words: np.ndarray) -> np.ndarray:
    """Returns `[samples, 1]` words as real or `[samples, 2]` words as complex `[samples]`.

    The mid-scale offset of unsigned words is subtracted.
    """
    samples = words.astype(np.result_type(words.dtype, np.float32), order="C")
    if words.dtype.kind == "u":
        samples -= 2 ** (8 * words.itemsize - 1)
    is_iq = words.shape[1] == 2
    return (samples.view(np.result_type(samples, np.complex64)) if is_iq else samples)[:, 0]
