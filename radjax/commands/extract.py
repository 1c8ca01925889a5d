"""Extracts each signal of a recording, for a demodulator or a data set."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from radjax import labels
from radjax.analysis.files import Source, get_source_path
from radjax.analysis.options import InputOptions
from radjax.analysis.pipeline import Pipeline
from radjax.analysis.records import Result
from radjax.analysis.signal_extraction import extract_source
from radjax.analysis.writers.signal_files import Extraction, finish_baseband
from radjax.classification.classifier import Classifier
from radjax.classification.families import get_families
from radjax.commands.inputs import (
    Files,
    normalize_sources,
    resolve_band_detector,
    resolve_classifier,
)
from radjax.detection.detector import Detector
from radjax.detection.subband import Subband
from radjax.errors import require
from radjax.output.files import create_temporary_directory, require_local_path
from radjax.readers.recording import Recording

_log = logging.getLogger(__name__)


def extract(
    files: Files,
    *,
    output: str | Path | None = None,
    family: str | Iterable[str] | None = None,
    audio: bool = False,
    model: str | Path | Classifier = "auto",
    detector: str | Path | Detector | None = None,
    **flags: Any,
) -> list[Extraction]:
    """Returns each signal whole, at 0 Hz, filtered from its neighbours and decimated.

    Args:
      files: a path, several paths, or samples in any shape that a `.npy` file may have.
      output: a directory that receives a SigMF pair for each signal. No file in it is replaced.
        If it is None, the samples are kept in memory.
      family: the families to extract, such as `"FM,AM"` or `["FM", "AM"]`. The default is all.
      audio: whether to demodulate AM, SSB and FM too.
      model: a shipped model's name, a model or run directory, or a loaded model.
      detector: as in `classify`. The default is the shipped, learned detector.
      **flags: the fields of `InputOptions`, such as `sample_rate` and `frequency_range`.
    """
    sources = normalize_sources(files)
    extract_signals = create_extractor(
        len(sources), output, family, audio, model, detector, **flags
    )
    return [extraction for source in sources for extraction in extract_signals(source)]


def create_extractor(
    file_count: int,
    output: str | Path | None,
    family: str | Iterable[str] | None,
    audio: bool,
    model: str | Path | Classifier,
    detector: str | Path | Detector | None,
    **flags: Any,
) -> Callable[[Source], Iterator[Extraction]]:
    """Validates the arguments of `extract`, and returns a function that extracts one source."""
    options = InputOptions(**flags)
    options.validate_values(file_count)
    output_directory = None if output is None else Path(output)
    if output_directory:
        require_local_path(output_directory)
        require(
            output_directory.is_dir() or not output_directory.exists(),
            f"--output must be a directory, but {output} is a file",
        )
    classifier = resolve_classifier(model)
    is_selected = partial(_has_family, _parse_families(family, classifier))
    detector = resolve_band_detector(detector, options.segments)
    pipeline = Pipeline(classifier, detector, options, observers=[_require_rate] * audio)

    def extract_signals(source: Source) -> Iterator[Extraction]:
        with _create_scratch_directory(output_directory) as scratch_directory:
            paths = (scratch_directory / str(number) for number in count())
            signal_count = 0
            for baseband in extract_source(source, pipeline, is_selected, paths):
                if baseband.path.stat().st_size:  # A signal may be shorter than the decimation.
                    signal_count += 1
                    yield finish_baseband(baseband, output_directory, audio)
        if family and not signal_count:
            _log.warning(f"{get_source_path(source)}: no signal belongs to --family={family}")

    return extract_signals


def _require_rate(
    recording: Recording, _: Subband, blocks: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    require(recording.sample_rate, "--audio needs the sample rate; pass --sample_rate")
    return blocks


def _parse_families(names: str | Iterable[str] | None, classifier: Classifier) -> set[tuple] | None:
    if names is None:
        return None
    known = sorted({*get_families(classifier.classes), labels.UNKNOWN})
    parts = sorted({part for name in known for part in labels.split_components(name)})
    names = names.split(",") if isinstance(names, str) else list(names)
    for name in names:
        require(
            labels.normalize_label(name) in map(labels.normalize_label, known),
            f"--family={name} is not a family of this model; use {', '.join(parts)}",
        )
    return set(map(labels.normalize_label, names))


def _has_family(families: set[tuple] | None, result: Result) -> bool:
    return families is None or labels.normalize_label(result.family) in families


@contextmanager
def _create_scratch_directory(output_directory: Path | None) -> Iterator[Path]:
    """Yields a temporary directory, from which a rename reaches `output_directory`."""
    if output_directory is None:
        with TemporaryDirectory() as name:
            yield Path(name)
        return
    is_new = not output_directory.exists()
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        with create_temporary_directory(output_directory) as name:
            yield Path(name)
    finally:
        if is_new:
            with suppress(OSError):  # `rmdir` fails if a signal was written.
                output_directory.rmdir()
