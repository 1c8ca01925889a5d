"""The files and models that `classify`, `survey` and `extract` take as arguments."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radjax.classification.classifier import Classifier, load, load_shipped
from radjax.classification.model_storage import SHIPPED_DETECTOR, list_shipped_models
from radjax.detection.detector import Detector
from radjax.detection.segments import resolve_detector
from radjax.dsp.arrays import to_sample_array

type Files = str | PathLike[str] | Iterable[str | PathLike[str]] | ArrayLike


def resolve_classifier(model: str | Path | Classifier) -> Classifier:
    """Loads the value of `--model`. A shipped model is loaded once, and keeps what it compiles."""
    if isinstance(model, str | Path):
        return load_shipped(model) if model in list_shipped_models() else load(model)
    return model


def resolve_band_detector(detector: str | Path | Detector | None, segments: str) -> Detector | None:
    """Loads the value of `--detector`, where the default is the shipped, learned detector."""
    is_default = detector is None and segments in ("auto", "detect")
    return resolve_detector(SHIPPED_DETECTOR if is_default else detector, segments)


def normalize_sources(files: Any) -> list[Path | np.ndarray]:
    """Returns the paths in `files`, or else `files` as one array of samples."""
    if isinstance(files, str | PathLike):
        return [Path(files)]
    if isinstance(files, Iterable) and not hasattr(files, "dtype"):
        files = list(files)
    may_be_paths = isinstance(files, list) or np.asarray(files).dtype.kind in "OU"
    if (
        may_be_paths
        and np.iterable(files)
        and all(isinstance(each, str | PathLike) for each in files)
    ):
        return [Path(each) for each in files]
    return [to_sample_array(files)]
