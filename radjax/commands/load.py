"""Loads a trained model."""

from pathlib import Path
from typing import Any

from radjax.detection.model import load_model


def load(model: str | Path) -> Any:
    """Returns the `Classifier` or `TrainedDetector` of a shipped name or of a directory."""
    return load_model(model)
