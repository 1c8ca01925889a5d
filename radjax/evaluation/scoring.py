"""Scores a classifier or a detector on a split."""

from typing import Any

from radjax.classification.network import Network, Variables
from radjax.data.dataset import Split
from radjax.detection.task import DetectionTask
from radjax.evaluation import metrics
from radjax.evaluation.detection_metrics import compute_detection_metrics
from radjax.evaluation.predictions import Predictions, predict_split, run_task


def score_split(
    network: Network,
    variables: Variables,
    split: Split,
    max_examples: int | None,
    *,
    distributed: bool = False,
) -> tuple[dict[str, Any], Predictions | None]:
    """Returns the task's metrics, and the predictions that a run stores (None for a detector).

    Args:
      network: the network of a classifier or a detector.
      variables: the network's parameters and state.
      split: the examples to score.
      max_examples: the limit on the number of examples, or None for all.
      distributed: if True, every host of a run must make this call, and each scores its shard.
    """
    if isinstance(network.task, DetectionTask):
        indices = split.select_balanced_indices(max_examples)
        candidates = run_task(network, variables, split, indices, distributed=distributed)
        return compute_detection_metrics(network.task, candidates), None
    predictions = predict_split(network, variables, split, max_examples, distributed=distributed)
    return metrics.compute_metrics(predictions), predictions
