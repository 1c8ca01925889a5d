"""Orbax checkpoints of a run. The primary host keeps the two latest and the best one."""

import json
import logging
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import numpy as np
import orbax.checkpoint as ocp
from orbax.checkpoint import checkpoint_managers as policies

from radjax import hosts
from radjax.errors import require
from radjax.training.step import State

# The disk space that a checkpoint needs for each array in addition to its data.
_ARRAY_OVERHEAD_BYTES = 4096
_log = logging.getLogger(__name__)


class Position(NamedTuple):
    """The progress of a run. Each checkpoint stores these fields."""

    step: int = 0
    seconds: float = 0.0  # The elapsed training time, excluding the first compilation.
    lowest_loss: float = math.inf  # The lowest validation loss so far.
    stale: int = 0  # The number of validations since `lowest_loss` was reached.

    def record_validation(self, loss: float) -> "Position":
        """Returns the position with its early-stopping state updated for a validation `loss`."""
        if loss < self.lowest_loss:
            return self._replace(lowest_loss=loss, stale=0)
        return self._replace(stale=self.stale + 1)


class Checkpoints:
    """Saves and restores the checkpoints in one directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def save(self, state: State, position: Position, selection_score: float | None) -> None:
        """Starts an asynchronous save of `state` and `position`.

        The best checkpoint has the highest `selection_score`, which is non-negative. None marks a
        checkpoint that was not validated.
        """
        # The next step overwrites `state` while the asynchronous save is running.
        host_state = jax.tree.map(np.array, state)
        with _convert_to_os_error():
            self._manager.wait_until_finished()
            # Check for free space first: Orbax would fail in a background thread, with long
            # tracebacks.
            with tempfile.TemporaryFile(dir=self._directory) as probe_file:
                probe_file.write(
                    bytes(
                        sum(x.nbytes + _ARRAY_OVERHEAD_BYTES for x in jax.tree.leaves(host_state))
                    )
                )
            self._manager.save(
                position.step,
                args=ocp.args.StandardSave(host_state),
                # The stored key is "accuracy", whichever metric the task selects by.
                metrics={
                    "accuracy": -1.0 if selection_score is None else selection_score,
                    **position._asdict(),
                },
                force=True,
            )

    def get_best_step(self) -> int | None:
        """Returns the step of the checkpoint with the highest selection score."""
        return self._manager.best_step()

    def restore_best(self, template: State) -> State | None:
        """Returns the best checkpoint with the structure of `template`, or None if corrupt."""
        with _convert_to_os_error():
            self._manager.wait_until_finished()
        restored = self._restore_step(cast(int, self.get_best_step()), template)
        return restored[0] if restored else None

    def restore_latest(self, initial_state: State) -> tuple[State, Position]:
        """Returns the latest readable checkpoint, and deletes any corrupt ones after it.

        If no checkpoint has been saved, it returns `initial_state` at step 0.
        """
        steps = sorted(self._manager.all_steps(), reverse=True)
        for newer_count, step in enumerate(steps):
            if restored := self._restore_step(step, initial_state):
                for corrupt_step in steps[:newer_count]:
                    self._manager.delete(corrupt_step)
                return restored
        require(not steps, f"no checkpoint in {self._directory} can be read; use a new --workdir")
        return initial_state, Position()

    def close(self) -> None:
        """Waits for any pending save to finish."""
        if hosts.is_primary_host():
            with _convert_to_os_error():
                self._manager.close()

    @cached_property
    def _manager(self) -> ocp.CheckpointManager:
        preservation_policies = [
            policies.LatestN(2),
            policies.BestN(get_metric_fn=_get_selection_score, n=1),
        ]
        options = ocp.CheckpointManagerOptions(
            best_fn=_get_selection_score,
            preservation_policy=policies.AnyPreservationPolicy(preservation_policies),
            cleanup_tmp_directories=True,
            # Orbax cannot create the directory from a single host of a multi-host run.
            create=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        self._directory.mkdir(exist_ok=True)
        for metrics_path in self._directory.glob("*/metrics/metrics"):
            try:
                json.loads(metrics_path.read_bytes())
            except ValueError:  # Orbax tolerates a missing metrics file, but not a corrupt one.
                metrics_path.unlink()
        return ocp.CheckpointManager(self._directory.resolve(), options=options)

    def _restore_step(self, step: int, template: State) -> tuple[State, Position] | None:
        try:
            position = dict(cast(Any, self._manager.metrics(step)))
            del position["accuracy"]
            state = self._manager.restore(step, args=ocp.args.StandardRestore(template))
        except Exception as error:  # Orbax may raise a bare Exception for a corrupt file.
            _log.warning("checkpoint %d cannot be read (%s)", step, type(error).__name__)
            return None
        return state, Position(**position)


def _get_selection_score(metrics: Any) -> float:
    return metrics["accuracy"] + 1e-15 * metrics["step"]  # The later step wins a tie.


@contextmanager
def _convert_to_os_error() -> Iterator[None]:
    """Converts the `ValueError` with which TensorStore reports a full disk to an `OSError`."""
    try:
        yield
    except ValueError as error:
        if cause := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(cause[1]), os.strerror(int(cause[1]))) from error
        raise
