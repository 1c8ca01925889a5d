"""Summarises a model's confidence for the report, and stores the summaries of other files."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from radjax import config
from radjax.evaluation import metrics, open_set
from radjax.evaluation.predictions import Predictions
from radjax.output import files

COVERAGES = np.arange(1, 51) / 50
_DIRECTORY = "open_set"

# `metrics`, the `accuracies` at `COVERAGES`, and the `bins` of `compute_calibration_bins`.
type ConfidenceSummary = dict[str, Any]


def summarize_confidence(predictions: Predictions, results: dict[str, Any]) -> ConfidenceSummary:
    """Returns a JSON-serialisable summary of `predictions`, whose metrics are `results`."""
    closed_set = open_set.select_closed_set(predictions)
    return {
        "metrics": {key: value for key, value in results.items() if not isinstance(value, dict)},
        "accuracies": open_set.compute_accuracy_by_coverage(predictions, COVERAGES).tolist(),
        "bins": metrics.compute_calibration_bins(
            closed_set["scores"], closed_set["label"]
        ).tolist(),
    }


def save_summary(summary: ConfidenceSummary, run_directory: Path, data_name: str) -> Path:
    """Saves `summary` in the run, replacing any for the same `data_name`, and returns its path."""
    (run_directory / _DIRECTORY).mkdir(exist_ok=True)
    path = run_directory / _DIRECTORY / f"{quote(data_name, safe='')}.json"
    files.replace_text(path, json.dumps(summary))
    return path


def load_summaries(run_directory: Path) -> dict[str, ConfidenceSummary]:
    """Returns the summaries that `save_summary` wrote, by the name of their data."""
    return {
        unquote(path.stem): config.read_json(path, metrics=dict, accuracies=list, bins=list)
        for path in sorted((run_directory / _DIRECTORY).glob("*.json"))
    }
