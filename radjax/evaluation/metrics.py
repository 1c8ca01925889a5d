"""Computes classification metrics from predictions.

They are those of the radar paper's Tables 5 and 6, those of the RadioML paper, and the calibration
error.
"""

from typing import Any

import numpy as np

from radjax import labels
from radjax.errors import require
from radjax.evaluation.open_set import compute_open_set_metrics, select_closed_set
from radjax.evaluation.predictions import Predictions
from radjax.evaluation.score import Score

# The radar paper's Table 6 counts the classes whose accuracy is below each of these.
ACCURACY_THRESHOLDS = (0.8, 0.825, 0.85)
HIGH_SNR_DB = 0  # The RadioML paper's Table 2 averages over SNRs at or above this.
_CALIBRATION_BIN_COUNT = 15  # This is the usual number of bins, from Guo et al. (2017).
# Data with more distinct SNRs than this is assumed to have measured SNRs, which are rounded to 1
# dB.
_MAX_SNR_LEVELS = 64


def compute_metrics(predictions: Predictions) -> dict[str, Any]:
    """Returns every metric as a JSON-serialisable dict. A metric with no examples is None.

    Examples of classes that the model lacks count only in the open-set metrics.
    """
    open_set_metrics = compute_open_set_metrics(predictions)
    predictions = select_closed_set(predictions)
    label, snr_db = predictions["label"], compute_snr_levels(predictions)
    is_correct = predictions["decided"] == label
    true_bits = predictions["class_bits"][label]
    component_count = count_components(predictions)
    single, dual, triple = by_count = [
        _compute_mean(is_correct[component_count == n]) for n in (1, 2, 3)
    ]
    # The last bit marks a pair of components, and is excluded if no class sets it.
    used_bits = slice(None if predictions["class_bits"][:, -1].any() else -1)
    by_class = {
        str(predictions["classes"][i]): _compute_mean(is_correct[label == i])
        for i in np.unique(label)
    }
    by_snr = {
        f"{level:g}": _compute_mean(is_correct[snr_db == level])
        for level in _find_unique_snrs(snr_db)
    }
    return {
        "count": len(label),
        "accuracy": _compute_mean(is_correct),
        "high_snr_accuracy": _compute_mean(is_correct[snr_db >= HIGH_SNR_DB]),
        **_compute_peak_metrics(
            {level: is_correct[snr_db == level] for level in _find_unique_snrs(snr_db).tolist()}
        ),
        "single_accuracy": single,
        "dual_accuracy": dual,
        **({} if triple is None else {"triple_accuracy": triple}),
        # This is equation 24 of the radar paper.
        "weighted_accuracy": _compute_mean([a for a in by_count if a is not None]),
        **compute_multi_label_metrics(
            true_bits[:, used_bits], predictions["decided_bits"][:, used_bits]
        ),
        "classes_below": {
            f"{t:g}": sum(a < t for a in by_class.values()) for t in ACCURACY_THRESHOLDS
        },
        "calibration_error": compute_calibration_error(predictions["scores"], label),
        "loss": _compute_mean(predictions["loss"]),
        **open_set_metrics,
        "by_snr": by_snr,
        "by_class": by_class,
    }


def compute_confusion(predictions: Predictions, snr_db: float | None = None) -> np.ndarray:
    """Returns the confusion matrix, as counts of shape `[classes, classes + 1]`.

    Rows are true classes and columns are predicted classes. The last column counts the multi-hot
    predictions that match no class, so each row sums to the number of examples of its class.

    Args:
      predictions: the result of `predict_split`.
      snr_db: one of the SNR levels in `by_snr`, or None for all examples.
    """
    predictions = select_closed_set(predictions)
    label, predicted = predictions["label"], predictions["decided"]
    if snr_db is not None:
        levels = compute_snr_levels(predictions)
        is_selected = np.isclose(levels, snr_db)
        available_snrs = ", ".join(f"{level:g}" for level in _find_unique_snrs(levels))
        remedy = (
            f"choose one of {available_snrs}"
            if available_snrs
            else "the data has no SNRs, so omit the SNR"
        )
        require(is_selected.any(), f"no example has an SNR of {snr_db:g} dB; {remedy}")
        label, predicted = label[is_selected], predicted[is_selected]
    class_count = len(predictions["classes"])
    counts = np.zeros((class_count, class_count + 1), int)
    np.add.at(counts, (label, predicted), 1)  # `INVALID` is -1, which indexes the last column.
    return counts


def compute_named_confusion(
    predictions: Predictions, snr_db: float | None
) -> dict[str, dict[str, int]]:
    """Returns `compute_confusion` as `{true class: {predicted class: count}}`.

    Classes that are neither true nor predicted for any example are omitted.
    """
    counts, names = (
        compute_confusion(predictions, snr_db),
        [*predictions["classes"].tolist(), "(none)"],
    )
    rows = np.flatnonzero(counts.any(1))
    columns = np.union1d(rows, np.flatnonzero(counts.any(0)))
    return {names[i]: {names[j]: int(counts[i, j]) for j in columns} for i in rows}


def compute_multi_label_metrics(
    true_bits: np.ndarray, predicted_bits: np.ndarray
) -> dict[str, float]:
    """Returns the Hamming loss, and the micro and macro averages of recall, precision and F1.

    `true_bits` and `predicted_bits` are boolean arrays `[examples, bits]`. The macro averages
    exclude the bits that are never set in either.
    """
    true_positives, true_counts, predicted_counts = (
        x.sum(0) for x in (true_bits & predicted_bits, true_bits, predicted_bits)
    )
    is_used = true_counts + predicted_counts > 0
    metrics = {"hamming_loss": float(np.mean(true_bits != predicted_bits))}
    for name, denominator in {
        "recall": true_counts,
        "precision": predicted_counts,
        "f1": (true_counts + predicted_counts) / 2,
    }.items():
        metrics[f"{name}_micro"] = float(true_positives.sum() / max(denominator.sum(), 0.5))
        metrics[f"{name}_macro"] = float(
            np.mean(true_positives[is_used] / np.maximum(denominator[is_used], 0.5))
        )
    return metrics


def compute_calibration_error(scores: np.ndarray, label: np.ndarray) -> float:
    """Returns the expected calibration error, for the arguments of `compute_calibration_bins`."""
    _, confidence_sums, correct_counts = compute_calibration_bins(scores, label)
    return float(abs(correct_counts - confidence_sums).sum() / len(label))


def compute_calibration_bins(scores: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Returns `[3, bins]`: each bin's example count, summed confidence and correct count.

    Args:
      scores: class probabilities, `[examples, classes]`.
      label: true class indices, `[examples]`.
    """
    confidence, is_correct = scores.max(1), scores.argmax(1) == label
    bins = np.digitize(confidence, np.linspace(0, 1, _CALIBRATION_BIN_COUNT + 1)[1:-1])
    weights = (None, confidence, is_correct)
    return np.stack([np.bincount(bins, each, _CALIBRATION_BIN_COUNT) for each in weights])


def count_components(predictions: Predictions) -> np.ndarray:
    """Returns the true number of components of each example, as an array `[examples]`."""
    counts = [len(labels.split_components(name)) for name in predictions["classes"].tolist()]
    return np.array(counts)[predictions["label"]]


def compute_snr_levels(predictions: Predictions) -> np.ndarray:
    """Returns the SNR level in dB under which each example is counted, or NaN if it is unknown."""
    snr_db = predictions["snr_db"]
    return np.round(snr_db) if len(np.unique(snr_db)) > _MAX_SNR_LEVELS else snr_db


def _compute_peak_metrics(is_correct_by_snr: dict[float, np.ndarray]) -> dict[str, float | None]:
    """Returns the highest accuracy at any SNR, with that SNR and its confidence interval.

    The maximum of noisy estimates is biased upwards, so it is not reported alone.
    """
    keys = ("peak_accuracy", "peak_snr_db", "peak_low", "peak_high")
    if not is_correct_by_snr:
        return dict.fromkeys(keys)
    level = max(is_correct_by_snr, key=lambda level: is_correct_by_snr[level].mean())
    score = Score(_compute_mean(is_correct_by_snr[level]), len(is_correct_by_snr[level]))
    return dict(zip(keys, map(float, (score.accuracy, level, *score.interval)), strict=True))


def _find_unique_snrs(snr_db: np.ndarray) -> np.ndarray:
    return np.unique(snr_db[~np.isnan(snr_db)]) + 0.0  # Adding 0.0 converts -0.0 to 0.0.


def _compute_mean(values: Any) -> Any:
    return float(np.mean(values)) if len(values) else None
