"""Metrics for data with classes that the model lacks, and accuracy against coverage.

In predictions, such a class has a label of `len(classes)` or more.
"""

from typing import Any

import numpy as np

from radjax import labels
from radjax.errors import require
from radjax.evaluation.predictions import Predictions

_REPORTED_COVERAGES = np.arange(1, 11) / 10
_TASK_ARRAYS = ("classes", "class_bits")  # The arrays of predictions without an example axis.


def select_closed_set(predictions: Predictions) -> Predictions:
    """Returns the predictions for the examples whose class the model has."""
    is_in_set = _is_in_set(predictions)
    if is_in_set.all():
        return predictions
    require(is_in_set.any(), "no scored example has a class of the model; score more examples")
    return {name: x if name in _TASK_ARRAYS else x[is_in_set] for name, x in predictions.items()}


def compute_open_set_metrics(predictions: Predictions) -> dict[str, Any]:
    """Returns `unknown_count`, `open_set_auroc` and `accuracy_by_coverage`.

    The result is empty if the model has the class of every example.
    """
    if _is_in_set(predictions).all():
        return {}
    from sklearn.metrics import roc_auc_score  # The import takes a second.

    confidence, is_known = _compute_known_confidence(predictions)
    accuracies = compute_accuracy_by_coverage(predictions, _REPORTED_COVERAGES)
    return {
        "unknown_count": int((~_is_in_set(predictions)).sum()),
        "open_set_auroc": float(roc_auc_score(is_known, confidence)) if is_known.any() else None,
        "accuracy_by_coverage": {
            f"{coverage:g}": float(accuracy)
            for coverage, accuracy in zip(_REPORTED_COVERAGES, accuracies, strict=True)
        },
    }


def compute_accuracy_by_coverage(predictions: Predictions, coverages: np.ndarray) -> np.ndarray:
    """Returns the accuracy on the most confident fraction of the examples, for each of `coverages`.

    An accepted example of an unknown class is an error. Examples of equal confidence are accepted
    in equal parts, so the result does not depend on their order.
    """
    confidence, is_known = _compute_known_confidence(predictions)
    is_correct = is_known & (predictions["decided"] == predictions["label"])
    rank = np.unique(-confidence, return_inverse=True)[1]
    accepted_counts, correct_counts = (
        np.append(0, np.bincount(rank, weights).cumsum()) for weights in (None, is_correct)
    )
    counts = coverages * len(confidence)
    return np.interp(counts, accepted_counts, correct_counts) / counts


def _is_in_set(predictions: Predictions) -> np.ndarray:
    return predictions["label"] < len(predictions["classes"])


def _compute_known_confidence(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Returns each example's highest probability of a known class, and whether its class is known.

    On an open set, a model's own class `unknown` is not known: predicting it is a rejection.
    """
    is_known_class = (predictions["classes"] != labels.UNKNOWN) | _is_in_set(predictions).all()
    is_known = np.isin(predictions["label"], np.flatnonzero(is_known_class))
    return predictions["scores"][:, is_known_class].max(1), is_known
