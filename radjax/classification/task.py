"""The classes of a task, their coding in a model's outputs, the loss and the decision rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from radjax import labels
from radjax.errors import require
from radjax.signals.pulse import MAX_COMPONENTS

# The predicted label when the thresholded bits match no class.
INVALID = -1
CODINGS = ("multi_hot", "softmax", "compositional")


class Decision(NamedTuple):
    """The probabilities and decisions for a batch of logits."""

    scores: jax.Array  # [n, classes] probabilities
    label: jax.Array  # [n] a class index, or INVALID
    bits: jax.Array  # [n, bits] the multi-hot coding of the decision


@dataclass(frozen=True)
class Task:
    """The classes, and their coding in a model's outputs. `coding` is one of:

    multi_hot: a sigmoid for each component, and one for "two components" (section 4.2.1).
    softmax: an output for each class.
    compositional: both, where a class's logit is its output plus the outputs of its bits.

    These bits cannot distinguish A+A+B from A+B+B. With `counts`, there is also a bit for each
    component that appears twice, and one for "three components".
    """

    classes: tuple[str, ...]
    coding: str
    counts: bool = False

    def __post_init__(self) -> None:
        require(
            self.coding in CODINGS,
            f"unknown coding {self.coding!r}; set task.coding to one of {', '.join(CODINGS)}",
        )
        require(
            self.coding != "multi_hot" or len(np.unique(self.bits, axis=0)) == len(self.classes),
            "task.coding 'multi_hot' cannot distinguish these classes; set task.coding to softmax",
        )

    @cached_property
    def components(self) -> tuple[str, ...]:
        """The distinct waveforms or modulations of which the classes consist."""
        return tuple(
            dict.fromkeys(
                component for name in self.classes for component in labels.split_components(name)
            )
        )

    @cached_property
    def bits(self) -> np.ndarray:
        """The multi-hot labels `[classes, bits]`. The last bit means "more than one component"."""
        class_components = [labels.split_components(name) for name in self.classes]
        rows = [
            [
                (components.count(name) if name else len(components) - 1) >= min_count
                for name, min_count in self._bit_definitions
            ]
            for components in class_components
        ]
        return np.array(rows, np.float32)

    @cached_property
    def _bit_definitions(self) -> list[tuple[str, int]]:
        """The (component, minimum count) of each bit. "" counts the components after the first."""
        count_bits = [(name, 2) for name in (*self.components, "")] * self.counts
        return [*((name, 1) for name in self.components), *count_bits, ("", 1)]

    @cached_property
    def outputs(self) -> tuple[tuple[str, ...], ...]:
        """An identifier for each output of the model, which is comparable between tasks."""
        bits: list[tuple[str, ...]] = [
            ("bit", *[name.casefold() or "+"] * min_count)
            for name, min_count in self._bit_definitions
        ]
        classes: list[tuple[str, ...]] = [
            ("class", *labels.normalize_label(name)) for name in self.classes
        ]
        return tuple({"multi_hot": bits, "softmax": classes}.get(self.coding, bits + classes))

    @property
    def selection_metric(self) -> str:
        """The validation metric that selects the checkpoint. One class has no accuracy."""
        return "accuracy" if len(self.classes) > 1 else "loss"

    def check_outputs(self, outputs: dict[str, Any], batch_size: int) -> None:
        shape = batch_size, len(self.outputs)
        require(
            getattr(outputs.get("logits"), "shape", None) == shape,
            f"the model returns {jax.tree.map(jnp.shape, outputs)} for a batch of {batch_size}; "
            f'return logits of shape {shape}, or a dict that has them under "logits"',
        )

    def compute_loss(self, outputs: dict[str, Any], batch: Any) -> jax.Array:
        return self.loss(outputs["logits"], batch.label)

    def compute_batch_metrics(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        if self.selection_metric != "accuracy":
            return {}
        return {"accuracy": (self.decode_logits(outputs["logits"]).label == batch.label).mean()}

    def predict(self, outputs: dict[str, Any], batch: Any) -> dict[str, jax.Array]:
        scores, decided, bits = self.decode_logits(outputs["logits"])
        loss = self.compute_loss(outputs, batch)
        decision = {"scores": scores, "decided": decided, "decided_bits": bits, "loss": loss}
        # Keep the parameters with one value per component, and omit longer ones such as codes.
        columns = batch.parameters.items()
        truth = {name: x for name, x in columns if x.size <= MAX_COMPONENTS * len(x)}
        return truth | decision | {"length": batch.length}

    def loss(self, logits: jax.Array, label: jax.Array) -> jax.Array:
        """Returns the loss `[n]` of `logits` `[n, outputs]` for the class indices `label` `[n]`.

        It is binary cross-entropy summed over the bits, cross-entropy over the classes, or both.
        """
        loss = jnp.zeros(len(label))
        if self.coding != "softmax":
            bit_logits, bits = self._get_bit_logits(logits), jnp.asarray(self.bits)[label]
            loss += (jax.nn.softplus(bit_logits) - bits * bit_logits).sum(-1)
        if self.coding != "multi_hot":
            loss -= jnp.take_along_axis(self._compute_log_scores(logits), label[:, None], -1)[:, 0]
        return loss

    def decode_logits(self, logits: jax.Array) -> Decision:
        """Returns the probabilities and the decisions for `logits` `[n, outputs]`."""
        scores = jnp.exp(self._compute_log_scores(logits))
        label = scores.argmax(-1)
        bits = jnp.asarray(self.bits, bool)[label]
        if self.coding == "multi_hot":
            thresholded = logits > 0  # equation 23
            label = jnp.where((thresholded == bits).all(-1), label, INVALID)
            bits = thresholded
        return Decision(scores, label, bits)

    def class_logits(self, logits: jax.Array) -> jax.Array:
        """Returns class logits `[n, classes]` for the `logits` `[n, outputs]` in any coding."""
        if self.coding == "softmax":
            return logits
        bit_sums = jnp.matmul(self._get_bit_logits(logits), self.bits.T, precision="highest")
        return (
            bit_sums if self.coding == "multi_hot" else bit_sums + logits[:, -len(self.classes) :]
        )

    def _get_bit_logits(self, logits: jax.Array) -> jax.Array:
        return logits[:, : self.bits.shape[1]]

    def _compute_log_scores(self, logits: jax.Array) -> jax.Array:
        # This is the log probability that every bit matches the class's label.
        if self.coding == "multi_hot":
            return self.class_logits(logits) - jax.nn.softplus(logits).sum(-1, keepdims=True)
        return jax.nn.log_softmax(self.class_logits(logits))
