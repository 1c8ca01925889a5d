"""Loads the data that a report needs from one run, whether or not the run has finished."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from radjax.config import is_detection, read_json
from radjax.evaluation import confidence, curves, metrics
from radjax.evaluation.confidence import ConfidenceSummary
from radjax.evaluation.open_set import select_closed_set
from radjax.readers import npy
from radjax.reporting.breakdowns import Breakdown, compute_breakdowns
from radjax.training import run_folder
from radjax.training.metrics_log import read_metric_rows


@dataclass(frozen=True)
class Run:
    """A run's config, training journal and test metrics."""

    directory: Path
    config: dict[str, Any]
    fingerprint: str
    hardware: str
    journal: list[dict[str, Any]]
    final_step: int | None = None  # It is None until training has finished.
    # The remaining fields are set if a finished run has test metrics. The last three also need the
    # run's stored predictions.
    metrics: dict[str, Any] = field(default_factory=dict)
    breakdowns: dict[str, Breakdown] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    # Confusion matrices, keyed by SNR in dB. The key None is for all examples.
    confusions: dict[float | None, np.ndarray] = field(default_factory=dict)
    max_test_length: int | None = None  # The length of the longest test example, in samples.
    # Keyed by the name of a file that `evaluate` scored. The key "" is for the run's test split.
    confidence: dict[str, ConfidenceSummary] = field(default_factory=dict)


def load_run(directory: Path, snr_db: float | None = None) -> Run:
    """Returns the run in `directory`, with a confusion matrix at `snr_db` if it has that SNR.

    Only summaries are kept, because the predictions of a whole sweep may not fit in memory.
    """
    description = run_folder.read_run_description(directory)
    device_counts = Counter(description["devices"]).items()
    hardware = ", ".join(f"{count} x {kind}" for kind, count in device_counts)
    config = description["config"]
    run = Run(
        directory, config, description["data_fingerprint"], hardware, read_metric_rows(directory)
    )
    if not (directory / run_folder.RESULT_FILE).exists():
        return run

    result = read_json(directory / run_folder.RESULT_FILE, test=dict, steps=int)
    test_metrics, predictions = result.pop("test"), None
    run = replace(run, final_step=result["steps"])
    if not test_metrics:  # The run's data has no labels, or only one class.
        return run
    training_totals = {"examples": result["steps"] * config["train"]["batch_size"]}
    if is_detection(config):
        return replace(run, metrics=test_metrics | result | training_totals)
    summaries = confidence.load_summaries(directory)
    if (directory / run_folder.PREDICTIONS_FILE).exists():
        predictions = npy.load_archive(directory / run_folder.PREDICTIONS_FILE)
        test_metrics = metrics.compute_metrics(predictions)
        summaries[""] = confidence.summarize_confidence(predictions, test_metrics)
        predictions = select_closed_set(predictions)
        levels = [None, *(level for level in map(float, test_metrics["by_snr"]) if level == snr_db)]
        confusions = {level: metrics.compute_confusion(predictions, level) for level in levels}
        classes = tuple(predictions["classes"].tolist())
        max_test_length = int(predictions["length"].max())
        run = replace(run, classes=classes, confusions=confusions, max_test_length=max_test_length)
    threshold_counts = {
        f"below_{threshold}": count for threshold, count in test_metrics["classes_below"].items()
    }
    all_metrics = test_metrics | threshold_counts | result | training_totals
    return replace(
        run,
        metrics=all_metrics,
        confidence=summaries,
        breakdowns=compute_breakdowns(test_metrics, predictions) | curves.load_curves(directory),
    )
