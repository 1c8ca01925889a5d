"""Reader for MATLAB `.mat` files of versions 4 to 7.3.

The tags of versions 4 to 7 are validated first, because an invalid tag can crash SciPy.
"""

import math
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from radjax.dsp.arrays import LazyArray
from radjax.errors import require, translate_read_errors
from radjax.readers import hdf5

MAX_BYTES = 2**31  # The size is limited because files up to version 7 are loaded into memory.
# HDF5 stores `char` and `logical` arrays as numbers too, so the MATLAB class is checked.
_NUMERIC_CLASS_PATTERN = re.compile(rb"double|single|u?int\d+")
_TOO_LARGE_MESSAGE = (
    "the data exceeds 2 GiB, the limit for MATLAB versions up to 7; save it as HDF5, with -v7.3"
)
# The maximum nesting depth of structs and cells. Thousands of levels overflow SciPy's stack.
_MAX_DEPTH = 64
_HEADER_BYTES = 128
_MATRIX_TYPE, _COMPRESSED_TYPE = 14, 15
# These are the element types of numbers and text.
_PRIMITIVE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# The number of data elements in a real array, by class: char (4), sparse (5), numeric (6 to 15).
_DATA_ELEMENT_COUNTS = {4: 1, 5: 3, **dict.fromkeys(range(6, 16), 1)}
_COMPLEX_FLAG = 0x800  # This bit of the array flags marks a complex array.
# In version 4, the four digits of a type are the byte order, 0, the precision and the class.
_V4_MAX_TYPE, _V4_SPARSE_CLASS = 4999, 2
# The size of a version 4 value in bytes, indexed by the precision digit.
_V4_ITEM_BYTES = dict(enumerate((8, 4, 4, 2, 2, 1)))
_INVALID_V4_MESSAGE = "the file cannot be read as MATLAB data; check its type, or copy it again"
_CORRUPT_MESSAGE = "the file is corrupt or truncated; copy it again"


def load(path: Path) -> dict[str, Any]:
    """Returns the numeric arrays of the `.mat` file at `path`, keyed by name.

    A struct field has a dotted name, such as `capture.iq`.
    """
    import pymatreader
    from scipy.io.matlab import matfile_version

    # SciPy and pymatreader raise many exception types for an invalid file.
    translate_errors = partial(translate_read_errors, path, "MATLAB data", (Exception,))
    with translate_errors():
        version, _ = matfile_version(path)
    if version == 2:
        return _load_hdf5(path)
    require(path.stat().st_size <= MAX_BYTES, _TOO_LARGE_MESSAGE)
    if version == 0:
        _check_version_4(path.read_bytes())
    else:  # The file is of version 5, 6 or 7.
        with translate_read_errors(path, "MATLAB data", (zlib.error,)):
            require(
                _compute_decompressed_size(path.read_bytes(), MAX_BYTES) <= MAX_BYTES,
                _TOO_LARGE_MESSAGE,
            )
    with translate_errors():
        variable_info = pymatreader.whosmat(path)
    require(
        8 * sum(math.prod(shape) for _, shape, _ in variable_info) <= MAX_BYTES, _TOO_LARGE_MESSAGE
    )
    with translate_errors():
        variables = pymatreader.read_mat(path)
    return dict(_flatten_structs(variables))


def _load_hdf5(path: Path) -> dict[str, Any]:
    """Returns the numeric arrays of a version 7.3 file as `LazyArray` arrays.

    pymatreader is not used: it would load the whole file and read complex integers as floats.
    """
    arrays = hdf5.load(path, ("MATLAB_class", "MATLAB_empty"))
    return {
        name.replace("/", "."): _transpose_and_squeeze(array)
        for name, array in arrays.items()
        if _NUMERIC_CLASS_PATTERN.match(
            np.asarray(arrays.get(f"{name}/MATLAB_class", b"")).tobytes()
        )
        and f"{name}/MATLAB_empty" not in arrays
        and not name.startswith("#")  # These groups are internal to MATLAB.
    }


def _transpose_and_squeeze(array: LazyArray) -> LazyArray:
    """Returns a lazy view of `array` in MATLAB's axis order, without axes of length 1."""
    shape = array.shape[::-1]

    def read_slice(index: Any) -> np.ndarray:
        axis_indices = iter(np.index_exp[index])
        return array[
            tuple([0 if size == 1 else next(axis_indices, slice(None)) for size in shape][::-1])
        ].T

    return LazyArray(tuple(size for size in shape if size != 1), array.dtype, read_slice)


def _flatten_structs(
    fields: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flatten_structs(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | np.number | int | float):
            yield f"{prefix}{name}", np.asarray(value)


def _check_version_4(content: bytes) -> None:
    """Raises `InputError` if a variable header is invalid or declares more bytes than remain.

    SciPy would otherwise allocate the declared size.
    """
    byte_order, offset = "<" if int.from_bytes(content[:4], "little") <= _V4_MAX_TYPE else ">", 0
    header = struct.Struct(f"{byte_order}5I")
    while offset < len(content):
        require(offset + header.size <= len(content), _INVALID_V4_MESSAGE)
        type_code, row_count, column_count, imaginary, name_size = header.unpack_from(
            content, offset
        )
        item_bytes = _V4_ITEM_BYTES.get(type_code // 10 % 10, 0)
        is_complex = imaginary == 1 and type_code % 10 != _V4_SPARSE_CLASS
        offset += header.size + name_size + row_count * column_count * item_bytes * (1 + is_complex)
        require(
            item_bytes and type_code <= _V4_MAX_TYPE and offset <= len(content), _INVALID_V4_MESSAGE
        )


def _compute_decompressed_size(content: bytes, max_bytes: int) -> int:
    """Returns the decompressed size of all variables in bytes, stopping above `max_bytes`.

    Raises `InputError` if a tag is invalid.
    """
    byte_order, size = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">", 0
    for element_type, body in _parse_elements(memoryview(content)[_HEADER_BYTES:], byte_order):
        if element_type == _COMPRESSED_TYPE:
            decompressed = memoryview(zlib.decompressobj().decompress(body, max_bytes - size + 9))
            element_type, body = next(_parse_elements(decompressed, byte_order), (0, decompressed))
            size += len(decompressed) - len(body)
        if (size := size + len(body)) > max_bytes:
            break
        require(element_type == _MATRIX_TYPE, _CORRUPT_MESSAGE)
        _check_matrix(body, byte_order)
    return size


def _check_matrix(body: memoryview, byte_order: str, depth: int = 0) -> None:
    """Raises `InputError` unless `body` holds flags, shape and name, then data or matrices."""
    require(not 0 < len(body) < 12 and depth < _MAX_DEPTH, _CORRUPT_MESSAGE)
    element_types, flags = [], struct.unpack_from(f"{byte_order}I", body, 8)[0] if body else 0
    for element_type, element in _parse_elements(body, byte_order):
        require(element_type == _MATRIX_TYPE or element_type in _PRIMITIVE_TYPES, _CORRUPT_MESSAGE)
        element_types.append(element_type)
        if element_type == _MATRIX_TYPE:
            _check_matrix(element, byte_order, depth + 1)
    if data_element_count := _DATA_ELEMENT_COUNTS.get(flags & 0xFF):
        require(
            len(element_types) >= 3 + data_element_count + bool(flags & _COMPLEX_FLAG)
            and _MATRIX_TYPE not in element_types,
            _CORRUPT_MESSAGE,
        )


def _parse_elements(content: memoryview, byte_order: str) -> Iterator[tuple[int, memoryview]]:
    """Yields the type and the body of each data element in `content`."""
    offset = 0
    while offset + 8 <= len(content):
        element_type, size = struct.unpack_from(f"{byte_order}II", content, offset)
        if element_type >> 16:  # A small data element stores up to four bytes inside its tag.
            element_type, size = element_type & 0xFFFF, 0
        yield element_type, content[offset + 8 : offset + 8 + size]
        offset += 8 + size + (-size % 8) * (element_type != _COMPRESSED_TYPE)
