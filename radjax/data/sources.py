"""The forms of labelled data that `train` and `evaluate` accept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from radjax.data.examples import Examples
from radjax.data.labelled_file import LabelledFile
from radjax.data.recording_file import load_recording_file
from radjax.data.recording_paths import is_recording_source
from radjax.errors import require

type LabelledSource = str | Path | Sequence[str | Path] | Mapping[str, Any] | Examples


def open_labelled_source(data: LabelledSource) -> LabelledFile:
    """Returns a `LabelledFile` for a path, recordings, a dict of arrays, or `Examples`."""
    if is_recording_source(data):
        return load_recording_file(data)  # type: ignore[arg-type]
    require(
        isinstance(data, str | Path | Mapping | Examples),
        f"a {type(data).__name__} is no labelled data; pass a dict with `signal` and `label`, "
        "a batch such as `radjax.dataset(config)[:1000]`, or a file",
    )
    if isinstance(data, Examples):
        return LabelledFile(data.columns())
    return LabelledFile(data if isinstance(data, Mapping) else Path(str(data)))
