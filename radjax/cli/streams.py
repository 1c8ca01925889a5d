"""Standard output and standard error of a command."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from tqdm import tqdm

from radjax.output.text import escape_control_characters


class _PipeSafeStream:
    """A text stream that discards its output once the pipe's reader, such as `head`, has exited."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_broken = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except BrokenPipeError:
            self._redirect_to_null_device()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            self._redirect_to_null_device()

    def _redirect_to_null_device(self) -> None:
        self.is_broken = True
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), self._stream.fileno())


@contextmanager
def ignore_broken_pipes() -> Iterator[None]:
    """Prevents a closed stdout or stderr pipe from aborting a command before it writes files."""
    stdout, stderr = (cast(TextIO, _PipeSafeStream(each)) for each in (sys.stdout, sys.stderr))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            stdout.flush()


def is_stdout_broken() -> bool:
    """Returns True if a write to standard output has found that its reader has exited."""
    return isinstance(sys.stdout, _PipeSafeStream) and sys.stdout.is_broken


def print_line(line: str) -> None:
    """Prints `line` above any progress bar on a terminal, and flushes it at once on a pipe."""
    if sys.stdout.isatty():
        tqdm.write(line)
    else:
        print(line, flush=True)


def print_error(message: object) -> None:
    """Prints `message` as one line on standard error, with control characters escaped."""
    sys.stdout.flush()
    print(f"radjax: {escape_control_characters(str(message))}", file=sys.stderr)


def print_traceback() -> None:
    """Prints the current exception's traceback on standard error, escaping each line."""
    print(
        *map(escape_control_characters, traceback.format_exc().split("\n")),
        sep="\n",
        file=sys.stderr,
    )
