"""Training losses. Each is a function `loss(outputs, batch, context)` of one device's examples."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import optax

from radjax import devices
from radjax.classification.classifier import load
from radjax.classification.network import Outputs
from radjax.data.augment import augment_example
from radjax.data.examples import Examples
from radjax.errors import require
from radjax.registry import losses
from radjax.signals.channel import Channel

# The effects under which `pseudo_label` requires consistency by default. They are mild enough for
# baseband frames, whose carrier frequency is part of their class.
_CONSISTENCY_EFFECTS: dict[str, dict[str, Any]] = {
    "multipath": {"share": 0.5},
    "frequency_offset": {"most": 0.002},
    "extra_noise": {"snr_db": (5.0, 20.0)},
}


class Context(NamedTuple):
    """The inputs of a loss other than the model's outputs and the examples.

    Attributes:
      task: the classes and their coding. `task.loss(logits, label)` is the default loss, and
        `task.class_logits(logits)` returns one logit per class.
      key: a random key that is unique to this step and device.
      forward: `forward(key, signal, length)` returns the model's outputs for other samples. It runs
        in training mode and is differentiable. Its updates to running statistics and its sown
        values are discarded.
    """

    task: Any
    key: jax.Array
    forward: Callable[[jax.Array, jax.Array, jax.Array], Outputs]

    def gather(self, arrays: Any) -> Any:
        """Returns `arrays` `[n, ...]` of all devices as `[devices * n, ...]`, differentiably."""
        return jax.lax.all_gather(arrays, devices.AXIS, tiled=True)


# A loss returns an array, whose mean is minimised, or a dict of arrays, whose means are logged
# separately and summed. A loss with a fourth parameter, `unlabelled`, also receives such examples.
Loss = Callable[[Outputs, Examples, Context], jax.Array | Mapping[str, jax.Array]]


@losses.register("cross_entropy")
def build_cross_entropy_loss() -> Loss:
    """Returns the task's cross-entropy over the classes, their components, or both."""
    return _compute_task_loss


@losses.register("box_detection")
def build_box_detection_loss() -> Loss:
    """Returns the detection task's loss on the scores and boxes of the grid cells."""
    return _compute_task_loss


def _compute_task_loss(outputs: Outputs, batch: Examples, context: Context) -> Any:
    return context.task.compute_loss(outputs, batch)


@losses.register("distillation")
def build_distillation_loss(
    *, teacher: str, temperature: float = 2.0, share: float = 0.7, teacher_dtype: str = "float32"
) -> Loss:
    """Returns Hinton's knowledge distillation loss.

    Args:
      teacher: a shipped model's name, or a model or run directory, with the data's classes.
      temperature: the divisor of the student's and the teacher's logits.
      share: the weight, in 0..1, of the KL divergence from the teacher's probabilities. The loss on
        the labels has the weight `1 - share`.
      teacher_dtype: the dtype in which the teacher computes.
    """
    require(temperature > 0, f"loss.temperature must be above 0, got {temperature}")
    require(0 <= share <= 1, f"loss.share must lie in 0..1, got {share}")
    teacher_model = load(teacher)
    teacher_model = replace(
        teacher_model, network=teacher_model.network.with_compute_dtype(teacher_dtype)
    )

    def compute_loss(outputs: Outputs, batch: Examples, context: Context) -> dict[str, jax.Array]:
        require(
            teacher_model.classes == batch.classes,
            f"loss.teacher={teacher} has other classes than the data",
        )
        logits = outputs["logits"]
        teacher_log_probs = jax.nn.log_softmax(
            teacher_model.logits(batch.signal, batch.length) / temperature
        )
        student_log_probs = jax.nn.log_softmax(context.task.class_logits(logits) / temperature)
        divergence = optax.losses.kl_divergence_with_log_targets(
            student_log_probs, teacher_log_probs
        )
        return {
            "labels": (1 - share) * context.task.loss(logits, batch.label),
            # The factor T^2 compensates for the gradient, which scales as 1 / T^2.
            "teacher": share * temperature**2 * divergence,
        }

    return compute_loss


@losses.register("pseudo_label")
def build_pseudo_label_loss(
    *,
    threshold: float = 0.95,
    unlabelled_weight: float = 1.0,
    effects: Mapping[str, Mapping[str, Any]] | None = None,
) -> Callable[..., dict[str, jax.Array]]:
    """Returns the semi-supervised loss of FixMatch (Sohn et al. 2020), with channel effects.

    The predicted class of an unlabelled example is the target for a copy of it that has passed
    through `effects`. The term is averaged over all unlabelled examples, including rejected ones.

    Args:
      threshold: the probability from which a predicted class is used as a label.
      unlabelled_weight: the weight of that term, relative to the loss on the labelled examples.
      effects: the settings of each channel effect by name, or None for the default effects.
    """
    require(0 <= threshold <= 1, f"loss.threshold must lie in 0..1, got {threshold}")
    require(
        unlabelled_weight >= 0,
        f"loss.unlabelled_weight cannot be negative, got {unlabelled_weight}",
    )
    require(
        isinstance(effects, Mapping | None),
        f"loss.effects must be a dict such as {_CONSISTENCY_EFFECTS}, got {effects!r}",
    )
    channel = Channel.of(_CONSISTENCY_EFFECTS if effects is None else effects)
    augment_batch = jax.vmap(partial(augment_example, channel.effects))

    def compute_loss(
        outputs: Outputs, batch: Examples, context: Context, unlabelled: Examples
    ) -> dict[str, jax.Array]:
        task, signal, length = context.task, unlabelled.signal, unlabelled.length
        clean_key, effect_key, augmented_key = jax.random.split(context.key, 3)
        clean_logits = jax.lax.stop_gradient(context.forward(clean_key, signal, length)["logits"])
        scores = task.decode_logits(clean_logits).scores
        augmented = augment_batch(jax.random.split(effect_key, len(unlabelled)), signal, length)
        logits = context.forward(augmented_key, augmented, length)["logits"]
        weight = unlabelled_weight * (scores.max(-1) >= threshold)
        return {
            "labels": task.loss(outputs["logits"], batch.label),
            "pseudo_labels": weight * task.loss(logits, scores.argmax(-1)),
        }

    return compute_loss
