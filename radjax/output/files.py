"""Atomic output of files and directories, and validation of output paths."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from radjax.errors import InputError, require

_TEMPORARY_PREFIX = ".partial-"
_PLOT_SUFFIXES = (".png", ".pdf", ".svg")


@contextmanager
def write_atomically(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yields a temporary path, which is atomically renamed to `path` if the block succeeds.

    The caller creates a file or a directory at the temporary path. Missing parent directories of
    `path` are created, and are removed again on failure. Raises `InputError` if `path` is a URL, or
    if it exists and `replace` is False.
    """
    require_local_path(path)
    if not replace:
        _require_nonexistent_path(path)
    new_directories = [directory for directory in path.parents if not directory.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with create_temporary_directory(path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, path.name)
            yield temporary_path
            # Without fsync, a power failure after the rename could leave an empty file.
            if temporary_path.is_file():
                with temporary_path.open("rb+") as file:
                    os.fsync(file.fileno())
            temporary_path.replace(path)
    except BaseException:
        with suppress(OSError):  # `rmdir` fails if the directory is no longer empty.
            for directory in new_directories:
                directory.rmdir()
        raise


def replace_text(path: Path, text: str) -> None:
    """Writes `text` to `path` atomically as UTF-8, replacing any existing file."""
    with write_atomically(path, replace=True) as temporary_path:
        temporary_path.write_text(text, "utf-8", "backslashreplace")


def edit_file(path: Path, content: bytes) -> None:
    """Replaces the content of the file at `path`, preserving its owner, permissions and links.

    The replacement is atomic, unless the file has hard links or this process cannot assign its
    owner to a new file. In those cases the file is overwritten in place.
    """
    path = path.resolve()
    file_status = path.stat()
    if file_status.st_nlink == 1:
        with suppress(PermissionError):
            with write_atomically(path, replace=True) as temporary_path:
                temporary_path.write_bytes(content)
                if hasattr(os, "chown"):
                    os.chown(temporary_path, file_status.st_uid, file_status.st_gid)
                shutil.copystat(path, temporary_path)
                temporary_path.touch()
            return
    # Preallocation makes a full disk raise an error before any byte is overwritten.
    preallocate_file(path, len(content))
    with path.open("rb+") as file:
        file.write(content)
        file.truncate()


def require_local_path(path: str | Path) -> None:
    """Raises `InputError` if `path` is a URL.

    `Path` would treat `gs://bucket` as a path in a local directory named `gs:`.
    """
    if scheme := re.match(r"[a-zA-Z][a-zA-Z0-9+]+:(?=/)", Path(path).as_posix()):
        raise InputError(
            f"radjax cannot write to {scheme[0]}// URLs, got {str(path)!r}; pass a local or "
            "mounted directory, such as a bucket that gcsfuse has mounted"
        )


def preallocate_file(path: Path, byte_count: int) -> None:
    """Preallocates `byte_count` bytes of disk space for the existing file at `path`.

    Raises `OSError` if the allocation fails. Does nothing if the operating system or the file
    system does not support preallocation.
    """
    if hasattr(os, "posix_fallocate"):
        with path.open("rb+") as file:
            try:
                os.posix_fallocate(file.fileno(), 0, byte_count)
            except OSError as error:
                if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                    raise


def check_plot_path(path: Path) -> None:
    """Raises `InputError` unless `path`, the value of `--plot`, is a new local image path."""
    require(
        path.suffix.lower() in _PLOT_SUFFIXES,
        f"--plot must end in {' or '.join(_PLOT_SUFFIXES)}, got {path.name!r}",
    )
    check_new_path(path)


def check_new_path(path: Path) -> None:
    """Raises `InputError` if `path` exists or is a URL. Call it before a long computation."""
    require_local_path(path)
    _require_nonexistent_path(path)


def create_temporary_directory(directory: Path) -> "tempfile.TemporaryDirectory[str]":
    """Returns a hidden temporary directory inside `directory`.

    Both are on the same file system, so files can be moved between them atomically.
    """
    return tempfile.TemporaryDirectory(dir=directory, prefix=_TEMPORARY_PREFIX)


def remove_temporary_directories(directory: Path) -> None:
    """Removes what a process that was killed in `write_atomically` left in `directory`."""
    for temporary_directory in directory.glob(f"{_TEMPORARY_PREFIX}*"):
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _require_nonexistent_path(path: Path) -> None:
    require(not path.exists(), f"{path} already exists; remove it or choose another path")
