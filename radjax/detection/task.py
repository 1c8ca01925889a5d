"""Detection as a task of the training loop: its loss, and its thresholds."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from radjax import devices
from radjax.detection import grids
from radjax.errors import require

BOX_COLUMNS = ("box_start", "box_length", "box_centre", "box_bandwidth")
MAX_CANDIDATES = 4096  # cells of a window that reach duplicate suppression
_BOX_PADDING = 0.3  # cells; without it, a box narrower than a bin could not reach a high IoU
_MIN_TARGET_SCORE = 0.55  # of a positive cell whose box has an IoU of 0
_LOSS_SCALE = 1 / 40  # the reciprocal of a typical window's total positive weight


@dataclass(frozen=True)
class DetectionTask:
    """The `task` section of a detector's config.

    Attributes:
      window_length: the IQ samples that the network sees at once.
      score_threshold: the score from which a box is reported.
      duplicate_iou: the IoU from which the lower-scoring of two boxes is suppressed.
      nested_score: the score that both need, for a box to be reported inside another.
      continuation_score: the score from which a box continues a signal of another window.
      max_pulse_length: the samples up to which two boxes may be components of one pulse.
      edge_tolerance: the fraction of its length by which their edges may differ.
      component_range_db: how far their powers may differ.
    """

    window_length: int
    score_threshold: float = 0.5
    duplicate_iou: float = 0.3
    nested_score: float = 0.7
    continuation_score: float = 0.25
    max_pulse_length: int = 2**15
    edge_tolerance: float = 0.02
    component_range_db: float = 8.0

    outputs: ClassVar = grids.CHANNELS
    classes: ClassVar = ("scene",)
    selection_metric: ClassVar = "map"

    def __post_init__(self) -> None:
        for name in ("score_threshold", "duplicate_iou", "nested_score", "edge_tolerance"):
            value = getattr(self, name)
            require(0 <= value <= 1, f"task.{name} must lie in 0..1, got {value}")
        require(
            0 <= self.continuation_score <= self.score_threshold,
            f"task.continuation_score must lie in 0..{self.score_threshold}, which is "
            f"task.score_threshold, got {self.continuation_score}",
        )

    def check_outputs(self, outputs: dict[str, Any], batch_size: int) -> None:
        shapes = [jnp.shape(grid) for grid in outputs.get("grids", ())]
        channels = len(self.outputs)
        require(
            shapes and all(len(s) == 4 and (s[0], s[3]) == (batch_size, channels) for s in shapes),
            f"the model returned {jax.tree.map(jnp.shape, outputs)}; a detector returns "
            f'{{"grids": [...]}} with arrays of shape [{batch_size}, time, frequency, {channels}]',
        )

    def decode_outputs(self, outputs: dict[str, Any]) -> tuple[jax.Array, jax.Array]:
        """Returns the scores `[n, cells]` and the boxes `[n, cells, 4]` of every cell."""
        logits, boxes = grids.decode_grids(outputs["grids"], self.window_length)
        return jax.nn.sigmoid(logits), boxes

    def compute_loss(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        """Returns the terms `[n]` of a varifocal loss (Zhang et al. 2021) and a box loss.

        A positive cell's score is trained towards a value that rises with the IoU of its box.
        """
        logits, boxes = grids.decode_grids(outputs["grids"], self.window_length)
        shapes = [grid.shape[1:3] for grid in outputs["grids"]]
        assign = partial(grids.assign_targets, shapes, self.window_length)
        targets = devices.map_examples(assign, *get_true_boxes(batch))

        padding = _BOX_PADDING * grids.compute_cell_sizes(outputs["grids"], self.window_length)
        predicted, expected = (each.at[..., 2:].add(padding) for each in (boxes, targets.box))
        iou = grids.compute_iou(predicted, expected, jnp)
        offset_error = 2 * abs(predicted[..., :2] - expected[..., :2]) / expected[..., 2:]
        size_error = abs(jnp.log(predicted[..., 2:] / expected[..., 2:]))
        size_error += 0.1 * abs(jnp.log(boxes[..., 2:] / targets.box[..., 2:].clip(1e-6)))
        box_error = 0.5 * (offset_error + size_error).sum(-1) + 1 - iou

        target_score = jax.lax.stop_gradient(_MIN_TARGET_SCORE + (1 - _MIN_TARGET_SCORE) * iou)
        focal_weight = jax.lax.stop_gradient(0.03 + 0.6 * jax.nn.sigmoid(logits))
        terms = {
            "positive": targets.weight * (jax.nn.softplus(logits) - target_score * logits),
            "negative": targets.is_negative * focal_weight * jax.nn.softplus(logits),
            "box": targets.weight * box_error,
        }
        return {name: _LOSS_SCALE * term.sum(1) for name, term in terms.items()}

    def compute_batch_metrics(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        return {}

    def predict(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        scores, boxes = self.decode_outputs(outputs)
        scores, index = jax.lax.top_k(scores, min(MAX_CANDIDATES, scores.shape[1]))
        true_boxes, weights = get_true_boxes(batch)
        return {
            "scores": scores,
            "boxes": jnp.take_along_axis(boxes, index[..., None], 1),
            "true_boxes": true_boxes,
            "true_weights": weights,
            "loss": sum(self.compute_loss(outputs, batch).values(), jnp.zeros(len(scores))),
        }


def get_true_boxes(batch: Any) -> tuple[jax.Array, jax.Array]:
    """Returns a batch's boxes `[n, count, 4]` and their weights `[n, count]`."""
    columns = batch.parameters
    require(
        all(name in columns for name in BOX_COLUMNS),
        f"a detector needs data with the columns {', '.join(BOX_COLUMNS)}; "
        "set data.name to wideband_scenes or scenes",
    )
    start, length, centre, bandwidth = (
        jnp.asarray(columns[name], jnp.float32) for name in BOX_COLUMNS
    )
    weights = columns.get("box_weight", 1.0) * (length > 0)
    return jnp.stack([start + length / 2, centre, length, bandwidth], -1), weights
