"""Mean average precision, recall and precision of a detector's boxes."""

from typing import Any

import numpy as np

from radjax.detection.grids import compute_iou
from radjax.detection.suppression import suppress_duplicates, widen_lines
from radjax.detection.task import DetectionTask

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_MIN_SCORE = 0.05  # down to which the precision-recall curve is followed


def compute_detection_metrics(
    task: DetectionTask, predictions: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Returns `map`, `map50`, `recall`, `precision`, `loss` and `count` as plain numbers.

    Recall and precision are at the task's score threshold and an IoU of 0.5. A true box counts
    by its weight, so a detection that matches an optional box counts neither way.
    """
    min_score = min(_MIN_SCORE, task.score_threshold)
    names = ("scores", "boxes", "true_boxes", "true_weights")
    scores, matches = [], []
    columns = [predictions[name] for name in names]
    for cell_scores, cells, true_boxes, weights in zip(*columns, strict=True):
        kept_scores, boxes = suppress_duplicates(cell_scores, cells, task, min_score)
        is_used = true_boxes[:, 2] > 0
        scores.append(kept_scores)
        matches.append(match_boxes(boxes, true_boxes[is_used], weights[is_used]))
    order = np.argsort(-np.concatenate(scores), stable=True)
    matched_weights = np.concatenate(matches)[order]
    reported_count = int((np.concatenate(scores) >= task.score_threshold).sum())

    true_positives = np.nancumsum(matched_weights, axis=0)
    false_positives = np.cumsum(np.isnan(matched_weights), axis=0)
    recall = true_positives / max(float(predictions["true_weights"].sum()), 1e-9)
    precision = true_positives / np.maximum(true_positives + false_positives, 1e-9)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    average_precision = (np.diff(recall, axis=0, prepend=0) * envelope).sum(0)
    return {
        "count": len(scores),
        "map": float(average_precision.mean()),
        "map50": float(average_precision[0]),
        "recall": float(recall[reported_count - 1, 0]) if reported_count else 0.0,
        "precision": float(precision[reported_count - 1, 0]) if reported_count else 0.0,
        "loss": float(predictions["loss"].mean()),
    }


def match_boxes(boxes: np.ndarray, true_boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns `[boxes, IOU_THRESHOLDS]`: the weight of the true box that each matches, or NaN.

    `boxes` are in descending order of score, and each takes the best true box that is still free.
    """
    ious = compute_iou(widen_lines(boxes)[:, None], widen_lines(true_boxes))
    matched = np.full((len(boxes), len(IOU_THRESHOLDS)), np.nan)
    is_free = np.ones((len(IOU_THRESHOLDS), len(true_boxes)), bool)
    for index in np.flatnonzero((ious >= IOU_THRESHOLDS[0]).any(1)):
        available = ious[index] * is_free
        levels = np.flatnonzero(available.max(1) >= IOU_THRESHOLDS)
        chosen = available[levels].argmax(1)
        matched[index, levels], is_free[levels, chosen] = weights[chosen], False
    return matched
