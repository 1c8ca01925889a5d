"""The length of a run, its validation interval and its learning rate at each step."""

import math
from typing import Any

import numpy as np

from radjax import config, devices
from radjax.errors import require
from radjax.training import optimizer
from radjax.training.checkpoints import Position

_DEFAULT_VALIDATION_COUNT = 8  # The number of validations in a run whose config sets no interval.
# A run without a configured length trains on 800 * effort * sqrt(n) examples of a split of size n,
# and on at least 3 n. A small file thus gets many epochs, and a large one few.
_EXAMPLES_PER_SQRT_SIZE, _MIN_EPOCHS = 800, 3
# A derived step count is a multiple of this, so that validations are evenly spaced.
_STEP_COUNT_MULTIPLE = 40
# The number of examples to render at once on each device, to saturate an accelerator.
_EXAMPLES_PER_DISPATCH = 1024


class Plan:
    """The schedule that `train_config` specifies for a split of `example_count` examples.

    Settings that are None are derived from the data size and the device. If `minutes` is set, the
    schedule spans that time and `steps` is ignored. A dispatch is one call of the compiled training
    function, which runs up to `steps_per_dispatch` steps.
    """

    def __init__(self, train_config: Any, example_count: int) -> None:
        _validate_settings(train_config)
        self.notices: list[str] = []  # Messages about overridden settings, logged at the start.
        self.minutes, self.patience = train_config.minutes, train_config.patience
        self.batch_size, self.log_every = train_config.batch_size, train_config.log_every
        self._schedule = optimizer.build_schedule(train_config.learning_rate, train_config.schedule)
        saturating_steps = max(
            1, _EXAMPLES_PER_DISPATCH * devices.get_global_device_count() // train_config.batch_size
        )
        max_dispatch_steps = (
            (train_config.steps_per_dispatch or saturating_steps) if _can_scan_steps() else 1
        )
        if max_dispatch_steps < (train_config.steps_per_dispatch or 1):
            self.notices.append(
                "train.steps_per_dispatch is reduced to 1, which is fastest on a CPU"
            )

        epochs = train_config.epochs
        steps_per_epoch = max(1, round(example_count / train_config.batch_size))
        example_budget = _EXAMPLES_PER_SQRT_SIZE * train_config.effort * math.sqrt(example_count)
        budget_steps = max(example_budget, _MIN_EPOCHS * example_count) / train_config.batch_size
        default_steps = (
            epochs * steps_per_epoch
            if epochs
            else _STEP_COUNT_MULTIPLE * math.ceil(budget_steps / _STEP_COUNT_MULTIPLE)
        )
        self.steps = steps = train_config.steps or default_steps
        if epochs and train_config.steps and not train_config.minutes:
            self.notices.append(
                "train.steps overrides train.epochs; set train.steps to None to use train.epochs"
            )

        if train_config.checkpoint_every or train_config.minutes:
            # None means that the elapsed time triggers validations.
            self.checkpoint_every = train_config.checkpoint_every
        elif epochs and (
            not train_config.steps or steps >= _DEFAULT_VALIDATION_COUNT * steps_per_epoch
        ):
            self.checkpoint_every = steps_per_epoch
        else:
            # The validation interval is a multiple of this number of steps.
            interval_multiple = (
                _find_largest_divisor(steps, max_dispatch_steps)
                if steps % _DEFAULT_VALIDATION_COUNT
                else 1
            )
            self.checkpoint_every = interval_multiple * max(
                1, round(steps / _DEFAULT_VALIDATION_COUNT / interval_multiple)
            )
        # The dispatch size divides the validation interval and the run length, so that only one
        # shape is compiled.
        boundary_interval = math.gcd(self.checkpoint_every or 0, 0 if self.minutes else steps)
        self.steps_per_dispatch = _find_largest_divisor(boundary_interval, max_dispatch_steps)

    def get_next_steps(self, position: Position) -> np.ndarray:
        """Returns the step numbers `[steps]` of the next dispatch.

        If the run was interrupted with another dispatch size, one shorter dispatch realigns it.
        """
        return position.step + np.arange(
            self.steps_per_dispatch - position.step % self.steps_per_dispatch
        )

    def compute_progress(self, position: Position) -> float:
        """Returns the fraction of the run's steps or minutes that is complete at `position`."""
        if self.minutes:
            return position.seconds / (60 * self.minutes)
        return position.step / self.steps

    def should_validate(self, before: Position, after: Position) -> bool:
        """Returns True if a validation follows the dispatch from `before` to `after`."""
        if self.compute_progress(after) >= 1:
            return True
        if self.checkpoint_every:
            return after.step % self.checkpoint_every == 0
        previous_count = int(_DEFAULT_VALIDATION_COUNT * self.compute_progress(before))
        return int(_DEFAULT_VALIDATION_COUNT * self.compute_progress(after)) > previous_count

    def is_finished(self, position: Position) -> bool:
        """Returns True if the run has reached its length or its early-stopping limit."""
        return self.compute_progress(position) >= 1 or position.stale >= (self.patience or math.inf)

    def compute_learning_rates(self, position: Position) -> np.ndarray:
        """Returns the learning rates `[steps]` of the next dispatch, at each step's midpoint."""
        if self.minutes:
            progress_per_step = (
                self.compute_progress(position) / position.step if position.step else 0.0
            )
        else:
            progress_per_step = 1 / self.steps
        return self._schedule((self.get_next_steps(position) + 0.5) * progress_per_step)


def _can_scan_steps() -> bool:
    """Returns False on a CPU, where XLA does not use its fast convolutions inside a loop."""
    return devices.is_on_accelerator()


def _validate_settings(train_config: Any) -> None:
    optional_keys = ("steps", "epochs", "patience", "checkpoint_every", "steps_per_dispatch")
    for key in ("batch_size", "log_every", *optional_keys):
        config.require_count(
            f"train.{key}", train_config[key] if key in optional_keys else train_config[key] or 0
        )
    for key in ("learning_rate", *(() if train_config.minutes is None else ("minutes",)), "effort"):
        is_positive = type(train_config[key]) in (int, float) and 0 < train_config[key] < math.inf
        require(is_positive, f"train.{key} must be a positive number, got {train_config[key]!r}")
    require(
        train_config.batch_size % devices.get_global_device_count() == 0,
        f"train.batch_size must be a multiple of {devices.get_global_device_count()}, the device "
        f"count, got {train_config.batch_size}"
        + ("" if devices.is_on_accelerator() else "; change it, or set JAX_NUM_CPU_DEVICES=1"),
    )


def _find_largest_divisor(number: int, max_divisor: int) -> int:
    return max(n for n in range(1, min(number or max_divisor, max_divisor) + 1) if number % n == 0)
