"""Evaluates a model on labelled data."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radjax import config
from radjax.classification import model_storage
from radjax.data.dataset import validate_split_and_count
from radjax.data.examples import IndexedSplit
from radjax.data.sources import LabelledSource
from radjax.detection.model import Model, TrainedDetector, load_model
from radjax.errors import require
from radjax.evaluation import confidence, curves, metrics, predictions
from radjax.evaluation.held_out import (
    ALL_ROWS,
    select_data_split,
    select_model_split,
    select_scenes,
)
from radjax.evaluation.scoring import score_split
from radjax.training import run_folder

_log = logging.getLogger(__name__)


def evaluate(
    model: str | Path | Model,
    file: LabelledSource | IndexedSplit | None = None,
    *,
    split: str | None = None,
    count: int | None = None,
    confusion: bool = False,
    confusion_snr: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    vary: str | None = None,
    values: Sequence[Any] | str = (),
) -> dict[str, Any]:
    """Returns a model's metrics on labelled data or, by default, on a split of its own data set.

    For a detector, the metrics are `map`, `map50`, `recall` and `precision`, and the data must be
    annotated recordings, or scenes with ground-truth boxes.

    If the data has classes that a classifier lacks, the metrics include `open_set_auroc` and
    `accuracy_by_coverage`. For a file and a run's model, they are saved in the run, for `report`.

    Args:
      model: the name of a shipped model, a model or run directory, or the result of `load`.
      file: a labelled file, a dict of the arrays that such a file holds, the result of `dataset`,
        either whole or as a batch, or annotated recordings as a path, directory or list of paths.
      split: `train`, `validation`, `test`, or `all` rows of a file. The default is `test` for the
        model's own data and for a file that has splits, and `all` for any other file.
      count: the maximum number of examples, which are spread evenly over classes and SNRs.
      confusion: whether to add `confusion`, as `{true class: {predicted class: count}}`.
      confusion_snr: an SNR in dB. If set, `confusion` is added for the examples at that SNR only.
      overrides: changes to the model's data config, such as `{"data.snr_db": (10, 30)}`.
      vary: a key of that config, such as `data.length`. The result is then a `curve` of accuracy
        against that setting. A curve on a run's test split is saved in the run, for `report`.
      values: the values of `vary`, as a sequence or a comma-separated string.
    """
    split_name = "test" if split is None or (split == ALL_ROWS and file is not None) else split
    validate_split_and_count(split_name, count)
    require(
        file is None or not overrides,
        "overrides apply only to the model's own data, not to `file`; omit one or the other",
    )
    values = (
        config.parse_value_list(values)
        if isinstance(values, str)
        else np.array(values, object).tolist()
    )
    require(
        bool(vary) == bool(values),
        f"--vary=KEY and --values=A,B,C require each other, got vary={vary!r} and "
        f"values={values!r}; give both",
    )
    loaded_model = load_model(model) if isinstance(model, str | Path) else model
    if isinstance(loaded_model, TrainedDetector):
        are_options_valid = not vary and not confusion and confusion_snr is None
        require(
            are_options_valid, "a detector has no classes or accuracy; omit --vary and --confusion"
        )
        scenes = select_scenes(loaded_model, file, split, overrides)
        return score_split(loaded_model.network, loaded_model.variables, scenes, count)[0]
    require(
        not loaded_model.enrollment,
        "evaluate scores a network alone, and would omit the enrolled classes; use `classify`",
    )
    if vary:
        are_options_valid = file is None and not confusion and confusion_snr is None
        require(
            are_options_valid,
            f"--vary={vary} measures only accuracy, on the model's own data; "
            "omit the file, --confusion and --confusion_snr",
        )
        key = f"data.{vary.removeprefix('data.')}"
        curve = curves.measure_curve(loaded_model, key, values, split_name, count, overrides or {})
        if split_name == "test" and (run_directory := _find_finished_run(model)):
            _log.info("wrote %s", curves.save_curve(curve, run_directory))
        return curve
    examples = (
        select_model_split(loaded_model, split_name, overrides, is_open_set=True)
        if file is None
        else select_data_split(loaded_model, file, split)
    )
    predicted = predictions.predict_split(
        loaded_model.network, loaded_model.variables, examples, count
    )
    results = metrics.compute_metrics(predicted)
    is_saved = "open_set_auroc" in results and isinstance(file, str | Path)
    if is_saved and (run_directory := _find_finished_run(model)):
        summary = confidence.summarize_confidence(predicted, results)
        data_name = Path(str(file)).resolve().name + f", {split}" * bool(split)
        try:
            _log.info("wrote %s", confidence.save_summary(summary, run_directory, data_name))
        except OSError as error:
            _log.warning("the results were not saved in %s (%s)", run_directory, error.strerror)
    if confusion or confusion_snr is not None:
        results["confusion"] = metrics.compute_named_confusion(predicted, confusion_snr)
    return results


def _find_finished_run(model: str | Path | Model) -> Path | None:
    """Returns the directory of the finished run that contains `model`, or None."""
    if not isinstance(model, str | Path):
        return None
    model_directory = model_storage.find_model_directory(model)
    is_finished = (
        model_directory.name == model_storage.RUN_MODEL_SUBDIRECTORY
        and (model_directory.parent / run_folder.RESULT_FILE).exists()
    )
    return model_directory.parent if is_finished else None
