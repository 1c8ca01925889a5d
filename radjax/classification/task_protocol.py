"""The interface of a task that the network, the training loop and evaluation use."""

from collections.abc import Sized
from typing import Any, Protocol

import jax


class LearningTask(Protocol):
    """Interprets a model's outputs. Classification and detection implement it.

    In each method, `outputs` is the dict that the model returned for `batch`.
    """

    @property
    def outputs(self) -> Sized:
        """An identifier for each output channel. Their count is the model's `outputs` argument."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the examples' labels."""

    @property
    def selection_metric(self) -> str:
        """The name of the validation metric by which the best checkpoint is selected."""

    def check_outputs(self, outputs: dict[str, Any], batch_size: int) -> None:
        """Raises `InputError` unless `outputs` has the keys and shapes that the task needs."""

    def compute_loss(self, outputs: dict[str, Any], batch: Any) -> Any:
        """Returns the loss `[n]` of each example, or a dict of such terms."""

    def compute_batch_metrics(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        """Returns scalars that training logs beside the loss."""

    def predict(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        """Returns the arrays `[n, ...]` from which the metrics are computed, `loss` among them."""
