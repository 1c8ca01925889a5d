"""The exception for invalid user input, and the checks that raise it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

JSON_ERRORS = (ValueError, RecursionError)


class InputError(ValueError):
    """An invalid flag, config or file. The message is one line: the cause, then the remedy."""


def require(condition: object, message: str) -> None:
    """Raises `InputError` with `message` if `condition` is false."""
    if not condition:
        raise InputError(message)


def require_format(
    path: str | PathLike[str], artifact_type: str, stored_version: int, max_version: int
) -> None:
    """Raises `InputError` if `path` was written in a newer format than this radjax can read.

    Args:
      path: the stored run, model, sweep or file.
      artifact_type: what `path` holds, such as "run", for the error message.
      stored_version: the format version that `path` records.
      max_version: the newest format version that this radjax reads.
    """
    require(
        stored_version <= max_version,
        f"{path} has {artifact_type} format {stored_version}, but this radjax reads up to "
        f"{max_version}; upgrade radjax",
    )


@contextmanager
def translate_read_errors(
    path: str | PathLike[str], format_name: str, parser_errors: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Returns a context manager that converts read errors to an `InputError` that names `path`.

    Args:
      path: the file that the `with` block reads.
      format_name: the expected file format, such as "HDF5".
      parser_errors: the exception types, besides `OSError`, that the parser raises for an invalid
        file. If they include a general type such as `ValueError`, the block must contain only the
        call to the parser, or a bug in radjax would be reported as an invalid file.
    """
    parser_errors = (OSError, *parser_errors)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist; check the path") from error
    except parser_errors as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {format_name} ({cause}); check its type, or copy it again"
        ) from error
