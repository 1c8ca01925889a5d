"""Classifies the signals in recordings."""

from itertools import chain
from pathlib import Path
from typing import Any

from radjax.analysis.files import classify_file
from radjax.analysis.options import Options
from radjax.analysis.records import Result
from radjax.classification.classifier import Classifier
from radjax.commands.inputs import Files, normalize_sources, resolve_classifier
from radjax.detection.detector import Detector
from radjax.detection.segments import resolve_detector


def classify(
    files: Files,
    *,
    model: str | Path | Classifier = "auto",
    detector: str | Path | Detector | None = None,
    **flags: Any,
) -> list[Result]:
    """Detects, measures and classifies signals, and returns one `Result` for each.

    Args:
      files: a path, several paths, or samples in any shape that a `.npy` file may have.
      model: a shipped model's name, a model or run directory, or a loaded model.
      detector: a trained detector, specified like `model`, or a callable that implements
        `Detector`. The default is the rule-based detector.
      **flags: the fields of `Options`, such as `datatype` and `sample_rate`.
    """
    sources = normalize_sources(files)
    options = Options(**flags)
    options.validate_values(len(sources))
    model = resolve_classifier(model)
    detector = resolve_detector(detector, options.segments)
    results = (classify_file(source, model, options, detector) for source in sources)
    return list(chain.from_iterable(results))
