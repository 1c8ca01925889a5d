"""The training loop."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from radjax import devices, hosts
from radjax.classification import model_storage
from radjax.classification.network import Variables
from radjax.data import order
from radjax.data.dataset import Split
from radjax.detection.model import Model, load_model
from radjax.evaluation.scoring import score_split
from radjax.output import files
from radjax.stop_signals import catch_stop_signals
from radjax.training import run_folder
from radjax.training.checkpoints import Checkpoints, Position
from radjax.training.experiment import Experiment
from radjax.training.monitor import Monitor
from radjax.training.step import State, StepInputs, compile_steps, compile_validation_loss

_STOP_MESSAGE = "stopping after this step; a second signal stops at once, without saving"


def run_experiment(experiment: Experiment, workdir: Path) -> None:
    """Trains, scores the selected model on the test split, and writes the run's result."""
    best_model, final_position = fit_model(experiment, workdir)
    test_split = experiment.dataset.get_scored_split("test")
    max_examples = experiment.settings.eval.examples
    test_predictions, test_metrics = None, dict[str, Any]()
    if best_model.network.task.selection_metric != "loss":
        test_metrics, test_predictions = score_split(
            best_model.network, best_model.variables, test_split, max_examples, distributed=True
        )
    duration = {
        "steps": final_position.step,
        "epochs": experiment.compute_epochs(final_position.step),
        "seconds": final_position.seconds,
    }
    hosts.run_on_primary(
        partial(
            run_folder.write_result, workdir, test_predictions, {**duration, "test": test_metrics}
        )
    )


def fit_model(experiment: Experiment, workdir: Path) -> tuple[Model, Position]:
    """Trains from step 0 or the latest checkpoint.

    Returns the model that `train.keep` selects, and the final position.
    """
    settings, dataset, initial_model, loss, optimizer, plan, frozen_layers, _ = experiment
    train_split = dataset.splits["train"]
    validation_split = dataset.splits["validation"]
    seed = settings.seed
    optimizer_state = jax.jit(optimizer.init)(initial_model.variables["params"])
    initial_state = jax.device_get(State(initial_model.variables, optimizer_state))
    network = initial_model.network.with_compute_dtype(settings.train.dtype)
    run_steps = compile_steps(network, loss, optimizer, train_split.render, seed, frozen_layers)
    compute_validation_loss = compile_validation_loss(
        initial_model.network, loss, validation_split.render, seed
    )
    checkpoints = Checkpoints(workdir / run_folder.CHECKPOINT_DIRECTORY)
    model_directory, max_examples = (
        workdir / model_storage.RUN_MODEL_SUBDIRECTORY,
        settings.eval.examples,
    )
    metric = network.task.selection_metric

    def compute_validation_metrics(state: State) -> dict[str, Any]:
        # A task with one class selects by "loss", which is then the run's own loss function.
        if metric == "loss":
            indices = validation_split.select_balanced_indices(max_examples)
            batches = np.resize(
                indices, (max(len(indices) // plan.batch_size, 1), 1, plan.batch_size)
            )
            losses = [
                compute_validation_loss(state.variables, _fetch_shard(validation_split, i))
                for i in batches
            ]
            return {"loss": float(np.mean(jax.device_get(losses)))}
        variables = jax.device_get(state.variables)
        validation_metrics, _ = score_split(
            initial_model.network, variables, validation_split, max_examples, distributed=True
        )
        return {name: validation_metrics[name] for name in ("loss", metric)}

    def save_checkpoint(
        state: State, position: Position, validation_metrics: dict[str, float]
    ) -> None:
        # A loss maps to a score in 1..2, which exceeds the accuracy of at most 1 that a resumed
        # run of format 1 has stored.
        selection_score = (
            1.5 - math.atan(validation_metrics["loss"]) / math.pi
            if metric == "loss"
            else validation_metrics[metric]
        )
        # The later checkpoint wins a tie, so a constant score selects the last one.
        checkpoints.save(state, position, selection_score if settings.train.keep == "best" else 0.0)
        if checkpoints.get_best_step() == position.step:
            _write_model(replace(initial_model, variables=state.variables), model_directory)

    def write_best_model() -> Variables:
        best = checkpoints.restore_best(initial_state) or load_model(model_directory)
        _write_model(replace(initial_model, variables=best.variables), model_directory)
        return best.variables

    with ExitStack() as stack:
        state, position = hosts.run_on_primary(
            lambda: checkpoints.restore_latest(initial_state), (initial_state, Position())
        )
        stack.enter_context(closing(checkpoints))
        state = devices.replicate_tree(state)
        stop_event = stack.enter_context(catch_stop_signals(_STOP_MESSAGE))
        monitor = stack.enter_context(closing(Monitor(workdir, plan, position)))

        while not plan.is_finished(position):
            inputs = StepInputs(
                np.int32(plan.get_next_steps(position)), plan.compute_learning_rates(position)
            )
            fetched = _fetch_shard(
                train_split, order.get_step_indices(train_split, seed, inputs.step, plan.batch_size)
            )
            state, train_metrics = run_steps(state, inputs, fetched)
            previous_position = position
            position, should_stop = monitor.record_dispatch(train_metrics, inputs, stop_event)

            if plan.should_validate(previous_position, position):
                monitor.flush_metrics()
                validation_metrics = compute_validation_metrics(state)
                position = monitor.record_validation(validation_metrics, metric)
                hosts.run_on_primary(partial(save_checkpoint, state, position, validation_metrics))
            elif should_stop:
                monitor.flush_metrics()
                hosts.run_on_primary(partial(checkpoints.save, state, position, None))
            if should_stop:
                raise KeyboardInterrupt(f"saved step {position.step}; repeat the command to resume")

        best_variables = hosts.run_on_primary(write_best_model, initial_model.variables)
        return replace(initial_model, variables=best_variables), position


def _fetch_shard(split: Split, indices: np.ndarray) -> Any:
    """Returns this host's fetched examples and their SNRs in dB, as `[devices, n, ...]`.

    `indices` has shape `[steps, batch]`, and covers all hosts.
    """
    by_device = np.concatenate(np.split(indices, devices.get_global_device_count(), axis=1)).ravel()
    host_indices = hosts.get_host_shard(by_device)
    return devices.shard_examples(
        (hosts.fetch_or_exit(split.fetch, host_indices), split.snr_db[host_indices % len(split)])
    )


def _write_model(model: Model, directory: Path) -> None:
    """Creates `directory` atomically with both model files, or atomically updates its weights."""
    if directory.exists():
        model.save(directory, overwrite=True)
    else:
        with files.write_atomically(directory) as temporary_path:
            model.save(temporary_path)
