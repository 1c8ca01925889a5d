"""Computes and saves per-example predictions, from which all metrics are derived."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from radjax import devices, hosts
from radjax.classification.network import Network, Variables
from radjax.data.dataset import Split
from radjax.output import files
from radjax.output.progress import create_progress_bar

Predictions = dict[str, np.ndarray]


def predict_split(
    network: Network,
    variables: Variables,
    split: Split,
    max_examples: int | None = None,
    *,
    distributed: bool = False,
) -> Predictions:
    """Returns each example's label, SNR, length, sampled parameters, scores, decision and loss.

    The first axis of these arrays is the example. `row_index` is the example's row in the labelled
    file, or its index in a simulated split. `classes` and `class_bits` describe the task.

    Args:
      network: the classifier's network.
      variables: the network's parameters and state.
      split: the examples to score.
      max_examples: the limit on the number of examples, which are spread evenly over classes and
        SNRs, or None for all.
      distributed: if True, every host of a run must make this call. Each host scores its shard and
        receives the rows of all hosts.
    """
    indices = split.select_balanced_indices(max_examples)
    return {
        "classes": np.array(network.task.classes),
        "class_bits": network.task.bits.astype(bool),
        "label": split.label[indices],
        "snr_db": split.snr_db[indices],
        **run_task(network, variables, split, indices, distributed=distributed),
        "row_index": indices if split.row_index is None else split.row_index[indices],
    }


def run_task(
    network: Network,
    variables: Variables,
    split: Split,
    indices: np.ndarray,
    *,
    distributed: bool = False,
) -> Predictions:
    """Returns the outputs of the task's `predict` for the examples of `split` at `indices`.

    The other parameters are those of `predict_split`.
    """
    evaluate = network.compile_evaluation(split.render)
    local_indices = hosts.get_host_shard(indices) if distributed else indices
    fetch = partial(hosts.fetch_or_exit, split.fetch) if distributed else split.fetch
    variables = jax.device_put(variables)
    batches: list[dict[str, Any]] = []
    with create_progress_bar(
        "scoring", total=len(local_indices), unit="examples", enabled=hosts.is_primary_host()
    ) as progress_bar:
        for batch in devices.iterate_batch_results(
            lambda i: evaluate(variables, fetch(i)), local_indices
        ):
            batches.append(batch)
            progress_bar.update(len(batch["loss"]))
    outputs = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return hosts.gather_across_hosts(outputs, len(indices)) if distributed else outputs


def save_predictions(predictions: Predictions, path: Path) -> None:
    """Writes `predictions` atomically to the .npz file `path`, replacing any existing file."""
    with files.write_atomically(path, replace=True) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, **predictions)
