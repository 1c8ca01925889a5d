"""Access to the members of tar and zip archives, in place or through a temporary file."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from radjax.errors import require, translate_read_errors

ARCHIVE_ERRORS = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError),
)


class Archive:
    """An open tar or zip archive, which the caller must close.

    `member_sizes` maps the name of each member to its uncompressed size in bytes.
    """

    def __init__(self, path: Path, format_name: str) -> None:
        """Opens the archive at `path`. Error messages call its format `format_name`."""
        self._path, self._format_name = path, format_name
        self._file: Any
        with self._translate_errors():
            if path.suffix.lower() == ".zip":
                self._file = zipfile.ZipFile(path)
                self.member_sizes = {
                    entry.filename: entry.file_size for entry in self._file.infolist()
                }
                self._open_member = self._file.open
            else:
                self._file = tarfile.open(path)  # noqa: SIM115
                self.member_sizes = {
                    entry.name: entry.size for entry in self._file if entry.isfile()
                }
                self._open_member = self._file.extractfile

    def close(self) -> None:
        self._file.close()

    def find_members(self, suffix: str) -> list[str]:
        """Returns the member names that end in `suffix`, except macOS `._` metadata files."""
        matches = (name for name in self.member_sizes if name.lower().endswith(suffix))
        return [name for name in matches if not PurePosixPath(name).name.startswith("._")]

    def get_sibling_member(self, member: str, name: str) -> str:
        """Returns the full name of the member `name` in the same directory as `member`.

        Raises `InputError` if the archive has no such member.
        """
        name = member.removesuffix(PurePosixPath(member).name) + name
        require(
            name in self.member_sizes,
            f"the archive has no member {name!r}; create the archive again",
        )
        return name

    def read(self, name: str, max_bytes: int) -> bytes:
        """Returns the first `max_bytes` bytes of the member `name`, or all if it is shorter."""
        with self._translate_errors():
            return self._open_member(name).read(min(max_bytes, self.member_sizes[name]))

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Yields the member `name` as a binary file that supports efficient seeking."""
        if self._path.suffix.lower() in (".sigmf", ".tar"):
            with self._translate_errors():
                member = self._open_member(name)
            yield member
            return
        # Each backward seek in a compressed stream would decompress it again from the start.
        require(
            self.member_sizes[name] < shutil.disk_usage(tempfile.gettempdir()).free / 2,
            f"member {name!r} ({self.member_sizes[name]:,} bytes) is too large for the temporary "
            "directory; extract the archive first",
        )
        with tempfile.TemporaryFile() as file:
            with self._translate_errors():
                shutil.copyfileobj(self._open_member(name), file)
            yield file

    def _translate_errors(self) -> AbstractContextManager[None]:
        return translate_read_errors(self._path, self._format_name, ARCHIVE_ERRORS)
