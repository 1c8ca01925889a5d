"""Breaks down test accuracy by SNR, class and power ratio."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from radjax.evaluation.metrics import compute_snr_levels, count_components
from radjax.evaluation.predictions import Predictions
from radjax.evaluation.score import Score

Breakdown = dict[Any, Score]


def compute_breakdowns(
    metrics: Mapping[str, Any], predictions: Predictions | None
) -> dict[str, Breakdown]:
    """Returns the breakdowns `snr`, `snr_weighted`, `class` and `power_ratio` of one run.

    SNR levels are in dB. Power-ratio levels are the centres of bins of width 0.1.

    Args:
      metrics: the result of `compute_metrics` for the run's test split.
      predictions: the run's stored predictions. If None, only `snr` and `class` have scores, and
        those have no confidence intervals.
    """
    by_snr = {float(level): Score(value, 0) for level, value in metrics["by_snr"].items()}
    by_class = {name: Score(value, 0) for name, value in metrics["by_class"].items()}
    if predictions is None:
        return {"snr": by_snr, "snr_weighted": {}, "class": by_class, "power_ratio": {}}
    is_correct, snr_db = (
        predictions["decided"] == predictions["label"],
        compute_snr_levels(predictions),
    )
    levels, has_snr = np.array(list(by_snr)), ~np.isnan(snr_db)
    # The levels in `by_snr` are rounded to six digits, so each example takes the nearest one.
    nearest_level = levels[np.digitize(snr_db[has_snr], (levels[1:] + levels[:-1]) / 2)]
    component_count = count_components(predictions)[has_snr]
    breakdown_per_count = [
        _score_by_level(
            nearest_level[component_count == n], is_correct[has_snr][component_count == n]
        )
        for n in np.unique(component_count)
    ]
    ratio = predictions.get("power_ratio", np.zeros(len(is_correct))).astype(float)
    ratio_bin = np.ceil(np.round(10 * ratio[ratio > 0], 5))
    names = predictions["classes"]
    return {
        "snr": _score_by_level(nearest_level, is_correct[has_snr]),
        # Equation 24 of the radar paper. It is not a binomial proportion, so it has no interval.
        "snr_weighted": {
            level: Score(
                float(np.mean([breakdown[level].accuracy for breakdown in breakdown_per_count])), 0
            )
            for level in by_snr
            if len(breakdown_per_count) > 1
            and all(level in breakdown for breakdown in breakdown_per_count)
        },
        "class": {
            str(names[i]): score
            for i, score in _score_by_level(predictions["label"], is_correct).items()
        },
        "power_ratio": _score_by_level((ratio_bin - 0.5) / 10, is_correct[ratio > 0]),
    }


def _score_by_level(levels: np.ndarray, is_correct: np.ndarray) -> Breakdown:
    groups = {level.item(): is_correct[levels == level] for level in np.unique(levels)}
    return {level: Score(float(group.mean()), len(group)) for level, group in groups.items()}
