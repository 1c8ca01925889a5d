"""Safely reads an untrusted pickle of a dict of NumPy arrays.

Nothing that the file names is imported or called: the few NumPy globals are replaced by stubs that
only record their arguments. The pure-Python unpickler is used because its opcode handlers can be
replaced. A few bytes of input can make the C unpickler allocate a memo of gigabytes, or hash a key
indefinitely.
"""

import mmap
import pickle
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

# The limit on the number of opcodes in a file. One array takes about 45.
_MAX_OPCODE_COUNT = 2**18
# The maximum size of a NumPy scalar in a dict key.
_MAX_SCALAR_BYTES = 256
# The errors that the unpickler and NumPy raise for inconsistent opcodes or call arguments.
_MALFORMED_PICKLE_ERRORS = (
    *(pickle.UnpicklingError, struct.error, EOFError, LookupError),
    *(AttributeError, TypeError, ValueError, OverflowError),
)
_ALLOWED_OPCODES = """
    PROTO FRAME STOP MARK NONE NEWTRUE NEWFALSE INT BININT BININT1 BININT2 LONG LONG1 FLOAT BINFLOAT
    STRING BINSTRING SHORT_BINSTRING UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8
    BINBYTES SHORT_BINBYTES BINBYTES8 EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3 SETITEM SETITEMS
    PUT BINPUT LONG_BINPUT MEMOIZE GET BINGET LONG_BINGET GLOBAL STACK_GLOBAL REDUCE
"""


def is_pickle(path: Path) -> bool:
    """Returns True if the file at `path` begins like a pickled dict of any protocol."""
    with path.open("rb") as file:
        return file.read(2).startswith((b"(d", b"}q", b"\x80"))


def load_arrays(path: Path) -> list[tuple[Any, np.ndarray]]:
    """Returns the (key, array) items of the pickled dict at `path`.

    Time and memory are bounded by the size of the file.

    Raises:
      pickle.UnpicklingError: if the file is malformed or holds anything else.
    """
    # A read from a memory map stops at its end, whereas a file object first allocates the full
    # requested size.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        file_size = len(mapped)
        try:
            items = _Unpickler(mapped).load()
            _require_valid(isinstance(items, _DictItems), "it does not hold a dict")
            _require_valid(
                all(isinstance(value, _ArrayStub) for _, value in items), "a value is not an array"
            )
            _require_valid(
                sum(len(v.data) for _, v in items) <= file_size, "its arrays share their data"
            )
            return [(key, value.to_numpy()) for key, value in items]
        except _MALFORMED_PICKLE_ERRORS as error:
            is_truncated = mapped.tell() == file_size and not isinstance(
                error, _RejectedPickleError
            )
            raise _RejectedPickleError("it is truncated" if is_truncated else error) from error


class _RejectedPickleError(pickle.UnpicklingError):
    pass


def _require_valid(condition: object, cause: str) -> None:
    if not condition:
        raise _RejectedPickleError(cause)


class _DictItems(list):
    """A replacement for dict that stores (key, value) pairs and never hashes a key."""

    def __setitem__(self, key: Any, value: Any) -> None:
        self.append((key, value))


class _DtypeStub:
    def __init__(self, code: str, *flags: object) -> None:
        _require_valid(re.fullmatch(r"[iufcSU]\d{1,2}", code), "it holds a non-numeric array")
        self.dtype = np.dtype(code)

    def set_state(self, version: int, byte_order: str, *others: object) -> None:
        self.dtype = self.dtype.newbyteorder(">" if byte_order == ">" else "<")


@dataclass(repr=False)
class _ArrayStub:
    """The arguments of NumPy's `_frombuffer`."""

    data: Any = b""
    dtype_stub: Any = None
    shape: Any = ()
    order: Any = "C"
    axes: Any = None

    def set_state(
        self, version: int, shape: Any, dtype_stub: Any, is_fortran: bool, data: Any
    ) -> None:
        self.data = data
        self.dtype_stub = dtype_stub
        self.shape = shape
        self.order = "F" if is_fortran else "C"

    def to_numpy(self) -> np.ndarray:
        if isinstance(self.data, str):  # Python 2 and protocols 0 to 2 store bytes as text.
            self.data = self.data.encode("latin1")
        flat = np.frombuffer(self.data, self.dtype_stub.dtype)
        if self.axes is not None:
            return flat.reshape(self.shape).transpose(self.axes)
        return flat.reshape(self.shape, order="F" if self.order == "F" else "C")


def _decode_scalar(dtype_stub: _DtypeStub, data: Any) -> Any:
    _require_valid(len(data) <= _MAX_SCALAR_BYTES, f"a key has more than {_MAX_SCALAR_BYTES} bytes")
    return _ArrayStub(data, dtype_stub).to_numpy().item()


_GLOBAL_STUBS: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): None,
    ("numpy", "dtype"): _DtypeStub,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: _ArrayStub(),
    ("numpy.core.multiarray", "scalar"): _decode_scalar,
    ("numpy.core.numeric", "_frombuffer"): _ArrayStub,
    ("_codecs", "encode"): lambda text, encoding: text,
}


class _Unpickler(pickle._Unpickler):
    stack: list[Any]

    def __init__(self, file: mmap.mmap) -> None:
        # Python 2 pickles as text by default, which has CRLF line endings on Windows.
        def readline() -> bytes:
            return file.readline().replace(b"\r\n", b"\n")

        super().__init__(SimpleNamespace(read=file.read, readline=readline), encoding="latin1")
        self.dispatch = _OpcodeDispatch()  # type: ignore[assignment, misc]

    def find_class(self, module: str, name: str) -> Any:
        global_name = module.replace("numpy._core", "numpy.core"), name
        _require_valid(
            global_name in _GLOBAL_STUBS,
            f"it calls {module[:40]!r} {name[:40]!r}, which is not allowed",
        )
        return _GLOBAL_STUBS[global_name]

    def load_empty_items(self) -> None:
        self.stack.append(_DictItems())

    def load_marked_items(self) -> None:
        _require_valid(not self.pop_mark(), "it is corrupt")  # type: ignore[attr-defined]
        self.load_empty_items()

    def load_state(self) -> None:
        state = self.stack.pop()
        _require_valid(isinstance(self.stack[-1], _ArrayStub | _DtypeStub), "it is corrupt")
        self.stack[-1].set_state(*state)


class _OpcodeDispatch:
    """Maps each allowed opcode to its handler, and limits the number of opcodes executed."""

    def __init__(self) -> None:
        defaults = pickle._Unpickler.dispatch
        handlers = {
            getattr(pickle, n): defaults[ord(getattr(pickle, n))] for n in _ALLOWED_OPCODES.split()
        }
        self._handlers: dict[bytes, Callable[[Any], None]] = handlers | {
            pickle.EMPTY_DICT: _Unpickler.load_empty_items,
            pickle.DICT: _Unpickler.load_marked_items,
            pickle.BUILD: _Unpickler.load_state,
            # The default BYTEARRAY8 handler allocates memory before it reads.
            pickle.BYTEARRAY8: handlers[pickle.BINBYTES8],
        }
        self._remaining_opcodes = _MAX_OPCODE_COUNT

    def __getitem__(self, opcode: int) -> Callable[[Any], None]:
        self._remaining_opcodes -= 1
        _require_valid(self._remaining_opcodes, f"it has {_MAX_OPCODE_COUNT:,} or more opcodes")
        _require_valid(
            bytes([opcode]) in self._handlers, "it is corrupt, or holds unsupported types"
        )
        return self._handlers[bytes([opcode])]
