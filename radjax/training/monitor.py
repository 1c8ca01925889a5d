"""Tracks a run's elapsed time, progress bar and metrics, and detects a non-finite loss."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from radjax import hosts
from radjax.errors import require
from radjax.output.progress import create_progress_bar
from radjax.training.checkpoints import Position
from radjax.training.metrics_log import MetricsWriter
from radjax.training.plan import Plan
from radjax.training.step import Metrics, StepInputs

_log = logging.getLogger(__name__)


class Monitor:
    """Tracks the `Position` of a run and logs its metrics."""

    def __init__(self, workdir: Path, plan: Plan, position: Position) -> None:
        action = f"resuming at step {position.step}" if position.step else "starting"
        hardware = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
        _log.info("%s on %s; compiling may take a minute", action, hardware)
        for notice in plan.notices:
            _log.info(notice)
        self._plan, self._position = plan, position
        self._metrics_writer = MetricsWriter(workdir)
        hosts.run_on_primary(lambda: self._metrics_writer.resume_at(position.step))
        self._reduce_max = hosts.make_max_reducer((position.seconds, False))
        example_count = position.step * plan.batch_size
        self._progress_bar = create_progress_bar(
            "training",
            total=example_count + 1,
            initial=example_count,
            unit="examples",
            enabled=hosts.is_primary_host(),
        )
        self._start_time: float | None = None
        self._pending_metrics: list[Metrics] = []
        self._learning_rate = 0.0
        self._displayed_metrics: dict[str, float] = {}

    def record_dispatch(
        self, metrics: Metrics, inputs: StepInputs, stop_event: threading.Event
    ) -> tuple[Position, bool]:
        """Records a dispatch that has just been started, and whose `metrics` may be pending.

        Returns the position after the dispatch, and whether `stop_event` is set on any host. Both
        are the same on every host.
        """
        plan, step_count = self._plan, len(inputs.step)
        # Compilation counts towards neither the time limit nor the throughput.
        if self._start_time is None:
            self._start_time = time.monotonic() - self._position.seconds
            self._progress_bar.unpause()
        # Wait for the previous dispatch only, so the devices stay busy while the host fetches.
        jax.block_until_ready(self._pending_metrics[-1:])
        self._pending_metrics.append(metrics)
        self._learning_rate = float(inputs.learning_rate[-1])
        step = self._position.step + step_count
        seconds, should_stop = self._reduce_max(
            (time.monotonic() - self._start_time, stop_event.is_set())
        )
        self._position = self._position._replace(step=step, seconds=seconds)
        if completed_fraction := min(plan.compute_progress(self._position), 1):
            self._progress_bar.total = round(step * plan.batch_size / completed_fraction)
        self._progress_bar.update(step_count * plan.batch_size)
        if step % plan.log_every < step_count:
            self.flush_metrics()
        return self._position, bool(should_stop)

    def flush_metrics(self) -> None:
        """Logs the mean training metrics since the last flush. Raises on a non-finite loss."""
        pending, self._pending_metrics = jax.device_get(self._pending_metrics), []
        if not pending:
            return
        means = {name: float(np.mean([each[name] for each in pending])) for name in pending[0]}
        self._require_finite(means["loss"])
        self._write_metrics("train", means | {"learning_rate": self._learning_rate})
        self._update_progress_bar(loss=means["loss"])

    def record_validation(self, metrics: dict[str, Any], displayed_metric: str) -> Position:
        """Logs validation `metrics`, shows `displayed_metric`, and returns the new position."""
        self._require_finite(metrics["loss"])
        self._write_metrics("validation", metrics)
        self._update_progress_bar(validation=metrics[displayed_metric])
        self._position = self._position.record_validation(metrics["loss"])
        if self._position.stale == self._plan.patience:
            _log.info("stopping early: %d validations without a lower loss", self._position.stale)
        return self._position

    def close(self) -> None:
        """Removes the progress bar."""
        self._progress_bar.close()

    def _write_metrics(self, split: str, metrics: dict[str, float]) -> None:
        hosts.run_on_primary(
            lambda: self._metrics_writer.write_metrics(split, self._position, metrics)
        )

    def _update_progress_bar(self, **metrics: float) -> None:
        self._displayed_metrics |= metrics
        self._progress_bar.set_postfix(self._displayed_metrics, refresh=False)

    def _require_finite(self, loss: float) -> None:
        require(
            np.isfinite(loss),
            f"the loss is not finite ({loss}) by step {self._position.step}, and the diverged "
            "weights were not saved; lower train.learning_rate, and use a new --workdir",
        )
