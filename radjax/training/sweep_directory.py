"""The layout of a sweep directory: a subdirectory per point, with a run directory per seed.

Points share no files and every file is replaced atomically, so jobs can write concurrently.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from radjax import config
from radjax.errors import require_format
from radjax.output import files

FORMAT = 1
POINT_FILE = "point.json"
# The file in a failed run's directory: a one-line cause, then any traceback.
FAILURE_FILE = "failure.txt"
# The maximum length of a point's directory name, in characters of up to four bytes.
_MAX_NAME_LENGTH = 60


class Point(NamedTuple):
    """One config of a sweep, independent of the seed."""

    name: str  # The label of the point's row in a report table.
    position: int  # The index of the point in its sweep.


def make_directory_name(name: str) -> str:
    """Returns the directory name of a point, such as `cnn_transformer` for `CNN&Transformer`."""
    sanitized = re.sub(r"[^\w.=+-]+", "_", name.lower()).strip("_.-")
    if 0 < len(sanitized) <= _MAX_NAME_LENGTH:
        return sanitized
    digest = hash_name(name)
    return sanitized[: _MAX_NAME_LENGTH - len(digest)] + digest


def hash_name(name: str) -> str:
    """Returns eight hex digits that distinguish names whose sanitised forms are equal."""
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:8]


def format_run_name(seed: int) -> str:
    """Returns the name of the run directory for `seed` within a point's directory."""
    return f"seed{seed}"


def is_run_name(name: str) -> bool:
    """Returns True if `name` has the form that `format_run_name` returns."""
    return bool(re.fullmatch(r"seed\d+", name))


def write_point(directory: Path, point: Point) -> None:
    """Writes `point` to `point.json` in `directory`."""
    files.replace_text(directory / POINT_FILE, json.dumps({"format": FORMAT, **point._asdict()}))


def read_point(directory: Path) -> Point | None:
    """Returns the point in the `point.json` of `directory`, or None if there is no such file."""
    if not (directory / POINT_FILE).exists():
        return None
    stored = config.read_json(directory / POINT_FILE, format=int, name=str, position=int)
    require_format(directory, "sweep", stored["format"], FORMAT)
    return Point(stored["name"], stored["position"])


def write_failure(run_directory: Path, message: str | None) -> None:
    """Writes `message` to the run's failure file, or deletes that file if `message` is None."""
    if message is None:
        (run_directory / FAILURE_FILE).unlink(missing_ok=True)
    else:
        files.replace_text(run_directory / FAILURE_FILE, f"{message}\n")


def read_failure(run_directory: Path) -> str | None:
    """Returns the first line of the run's failure file, or None if there is no such file."""
    path = run_directory / FAILURE_FILE
    return path.read_text("utf-8", "replace").partition("\n")[0] if path.exists() else None
