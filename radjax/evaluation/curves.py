"""Measures, saves and loads curves of a model's accuracy against one data setting."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ml_collections import ConfigDict

from radjax import config
from radjax.classification.classifier import Classifier
from radjax.errors import require
from radjax.evaluation.held_out import select_model_split
from radjax.evaluation.predictions import predict_split
from radjax.evaluation.score import Score
from radjax.output import files

_CURVES_DIRECTORY = "curves"


def measure_curve(
    model: Classifier,
    key: str,
    values: Sequence[Any],
    split: str,
    max_examples: int | None,
    overrides: Mapping[str, Any],
) -> dict[str, Any]:
    """Returns the accuracy of `model` at each of `values`, as a JSON-serialisable dict.

    The dict has `vary` (the key), `overrides` and `curve`. Each point of the curve has `value`,
    `accuracy`, `count`, and the bounds `low` and `high` of the 95 % Wilson interval.

    Args:
      model: the classifier, whose stored data config is varied.
      key: the config key to vary, such as `data.length`.
      values: the values of `key`. If the setting is a range, a single number sets both ends.
      split: the name of the split to score.
      max_examples: the limit on the number of examples at each value, or None for all.
      overrides: other config changes, which apply at every value.
    """
    require(
        key not in overrides, f"{key} is set by both --vary and an override; remove the override"
    )
    current_value = config.get_config_value(
        config.load(ConfigDict({"data": model.data}), overrides), key
    )
    is_range = isinstance(current_value, tuple) and len(current_value) == 2 and key != "data.snr_db"
    settings = [(v, v) if is_range and isinstance(v, int | float) else v for v in values]
    # All splits are built first, so that an invalid value fails before any scoring.
    splits = [select_model_split(model, split, {**overrides, key: setting}) for setting in settings]
    points = []
    for value, examples in zip(values, splits, strict=True):
        predictions = predict_split(model.network, model.variables, examples, max_examples)
        is_correct = predictions["decided"] == predictions["label"]
        low, high = Score(accuracy := float(is_correct.mean()), len(is_correct)).interval
        points.append(
            {
                "value": value,
                "accuracy": accuracy,
                "low": low,
                "high": high,
                "count": len(is_correct),
            }
        )
    return {"vary": key, "overrides": {k: str(v) for k, v in overrides.items()}, "curve": points}


def save_curve(curve: Mapping[str, Any], run_directory: Path) -> Path:
    """Saves `curve` in `run_directory`, replacing any for the same key, and returns its path."""
    (run_directory / _CURVES_DIRECTORY).mkdir(exist_ok=True)
    path = run_directory / _CURVES_DIRECTORY / f"{quote(curve['vary'], safe='')}.json"
    files.replace_text(path, json.dumps(curve, indent=1))
    return path


def load_curves(run_directory: Path) -> dict[str, dict[Any, Score]]:
    """Returns a run's saved curves as `{name: {value: score}}`.

    A curve's name is its varied key, followed by any overrides.
    """
    curves = {}
    for path in sorted((run_directory / _CURVES_DIRECTORY).glob("*.json")):
        curve = config.read_json(path, vary=str, overrides=dict, curve=list)
        name = ", ".join([curve["vary"], *(f"{k}={v}" for k, v in curve["overrides"].items())])
        are_numbers = all(type(point["value"]) in (int, float) for point in curve["curve"])
        curves[name] = {
            point["value"] if are_numbers else str(point["value"]): Score(
                point["accuracy"], point["count"]
            )
            for point in curve["curve"]
        }
    return curves
