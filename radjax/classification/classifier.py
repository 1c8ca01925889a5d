"""A trained network with its weights, which classifies signals and can be saved and loaded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from itertools import compress, repeat
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jax.typing import ArrayLike

from radjax.classification import evidence, model_storage, routing
from radjax.classification.enrollment import Enrollment, Features
from radjax.classification.enrollment_storage import read_enrollment, serialize_enrollment
from radjax.classification.families import get_families
from radjax.classification.inference import Inference, Rows
from radjax.classification.limits import Limits
from radjax.classification.long_input import Segments
from radjax.classification.network import Network, Outputs, Variables
from radjax.classification.task import Task
from radjax.classification.weights import read_weights, serialize_weights
from radjax.dsp.arrays import to_pulse_rows
from radjax.dsp.padding import mirror_to_length
from radjax.errors import require, translate_read_errors
from radjax.frontends.frontend import pad_with_zeros
from radjax.labels import UNKNOWN

# The number of alternative labels in a prediction: enough to show uncertainty on one line.
_RUNNER_UP_COUNT = 3
# The minimum length of a burst, in frames, for `limits.check_model` to be applied to it.
_MIN_FRAMES_FOR_CHECK = 4

# The segments of one input that the network scores: a pulse, or frames or excerpts of a burst.
InputSegments = Sequence[np.ndarray]


class Prediction(NamedTuple):
    """The most probable class, its probability, and the next three as (label, probability).

    `family` is the most probable family, and `family_confidence` is the summed probability of its
    classes. A `label` of low confidence may belong to a different family.
    """

    label: str
    confidence: float
    runners_up: tuple[tuple[str, float], ...]
    family: str
    family_confidence: float


@dataclass(frozen=True)
class Classifier:
    """A trained model, as returned by `radjax.load`."""

    network: Network[Task]
    variables: Variables
    limits: Limits
    # The settings of the training data set, from which its test split can be rebuilt.
    data: dict[str, Any]
    fingerprint: str = ""  # the checksum of the training data file
    enrollment: Enrollment | None = None  # the classes that `radjax.enroll` has added

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that the model can predict."""
        if self.enrollment:
            return tuple(
                dict.fromkeys((*self._without_enrollment.classes, *self.enrollment.classes))
            )
        network_classes, pulse_model = self.network.task.classes, self._pulse_model
        return (
            routing.merge_classes(network_classes, pulse_model.classes)
            if pulse_model
            else network_classes
        )

    @cached_property
    def families(self) -> tuple[str, ...]:
        """The family of each label in `classes`."""
        return get_families(self.classes)

    @property
    def min_length(self) -> int:
        """The minimum input length, in samples."""
        return self.limits.min_length

    @property
    def max_length(self) -> int:
        """The maximum number of samples that the network processes at once."""
        return self.limits.max_length

    def classify(self, pulses: Any) -> list[Prediction]:
        """Returns a prediction for each pulse or frame, without running a detector.

        Args:
          pulses: one pulse `[samples]`, an array `[n, samples]`, or a list of pulses of any
            lengths. They may be real or complex, of any gain, and padded with zeros.

        Raises:
          InputError: if a pulse is outside the model's limits.
        """
        return self._build_predictions(self.scores(pulses))

    def scores(self, pulses: Any) -> np.ndarray:
        """Returns probabilities `[pulses, classes]` in the order of `classes`.

        `pulses` is as in `classify`. For `comms`, 1 minus the sum of a row is the probability that
        the burst belongs to none of the classes.
        """
        inference = None if self.enrollment else self._score_inference
        return self._run_on_pulses(inference, self._score_inputs, pulses)

    def predict(self, inputs: Sequence[InputSegments]) -> list[Prediction]:
        """Returns a prediction for each input from `limits.prepare_segments`."""
        return self._build_predictions(self._score_inputs(inputs))

    def embed(self, pulses: Any) -> np.ndarray:
        """Returns the input features `[pulses, width]` of the model's head.

        `pulses` is as in `classify`. For a burst that is split into frames, the result is the mean
        over the frames.
        """
        embeddings = self._run_on_pulses(self._embedding_inference, self._embed_inputs, pulses)
        return embeddings.astype(np.float32)

    def with_enrollment(self, enrollment: Enrollment) -> "Classifier":
        """Returns the model with these enrolled classes. The two share what they compile."""
        enrolled = replace(self, enrollment=enrollment)
        vars(enrolled)["_without_enrollment"] = self._without_enrollment
        return enrolled

    def compute_features(self, inputs: Sequence[Segments]) -> Features:
        """Returns the features by which enrolled classes are recognised."""
        return Features.from_inputs(inputs, self._embed_inputs(inputs))

    def logits(self, signal: ArrayLike, length: ArrayLike | None = None) -> jax.Array:
        """Returns logits `[..., classes]` as a pure JAX function of the samples.

        The function includes the front end, and supports `jax.jit`, `vmap`, `grad` and `jvp`.
        Unlike `classify`, it neither validates the sample values nor shortens a long pulse.

        Args:
          signal: `[..., samples]` of any gain, with `min_length` to `max_length` samples.
          length: `[...]`, the number of samples in each pulse, after which `signal` is ignored. The
            default is the whole row.
        """
        logits = self.outputs(signal, length)["logits"]
        class_logits = self.network.task.class_logits(logits.reshape(-1, logits.shape[-1]))
        return class_logits.reshape(*logits.shape[:-1], class_logits.shape[-1])

    def outputs(self, signal: ArrayLike, length: ArrayLike | None = None) -> Outputs:
        """Returns all the model's outputs and its `embedding`, as a pure function like `logits`.

        Here `"logits"` are the model's raw outputs `[..., outputs]`, in the coding of its task.
        """
        return self._infer(self.variables, _convert_sequence(signal), length, ())[0]

    def attention(self, signal: ArrayLike, length: ArrayLike | None = None) -> dict[str, jax.Array]:
        """Returns each attention layer's weights `[..., heads, queries, keys]`, by layer path.

        The arguments are as in `logits`. Flax's attention layers need `sow_weights=True`.
        """
        collected = self._infer(
            self.variables, _convert_sequence(signal), length, ("intermediates",)
        )[1]
        intermediates = traverse_util.flatten_dict(collected.get("intermediates", {})).items()
        return {
            "/".join(path): x[0]
            for (*path, name), x in intermediates
            if name == "attention_weights"
        }

    def warm_up(self) -> None:
        """Compiles for every input width in advance, so that compilation never stalls a stream."""
        if self.enrollment:
            self._embedding_inference.run_checked(list(map(np.ones, self.network.frontend.widths)))
            self._without_enrollment.warm_up()
            return
        secondary_name = self.limits.pulse_model or self.limits.check_model
        short_model = self._short_pulse_model
        self._compile_widths()
        if short_model:
            short_model._compile_widths()
        if secondary_name:
            load_shipped(secondary_name)._compile_widths(
                above_width=short_model.max_length if short_model else 0
            )

    def has_shortened(self, length: int, label: str) -> bool:
        """Returns True if the model that predicts `label` shortens a pulse of `length` samples."""
        if self.enrollment and label in self.enrollment.classes:
            return False
        if self._pulse_model and label not in self.network.task.classes:
            return self._pulse_model.has_shortened(length, label)
        return self.limits.shortens and length > self.max_length

    def get_padded_width(self, length: int) -> int:
        """Returns the number of samples to which a pulse of `length` samples is padded."""
        widths = self.network.frontend.widths
        return next((width for width in widths if width >= length), widths[-1])

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Writes `model.json` and `weights.safetensors` to the directory `folder`.

        Raises:
          InputError: if `folder` holds a different model, unless `overwrite` is set.
        """
        description = {
            "format": model_storage.FORMAT,
            **self.network.settings,
            "scale": self.network.scale,
            "task": asdict(self.network.task),
            "limits": asdict(self.limits),
            "data": model_storage.strip_directories(self.data),
            "fingerprint": self.fingerprint,
        }
        weights, examples = serialize_weights(self.variables), None
        if self.enrollment:
            description["is_enrolled"], examples = True, serialize_enrollment(self.enrollment)
        model_storage.write_model(Path(folder), description, weights, examples, overwrite=overwrite)

    def _embed_inputs(self, inputs: Sequence[InputSegments]) -> np.ndarray:
        return _run_and_pool(self._embedding_inference, inputs, lambda rows: rows.mean(0))

    def _compile_widths(self, above_width: int = 0) -> None:
        widths = self.network.frontend.widths
        self._score_inference.run_checked(
            [np.ones(width) for width in widths if width > above_width]
        )

    def _run_on_pulses(
        self,
        inference: Inference | None,
        run_segmented: Callable[[list[InputSegments]], np.ndarray],
        pulses: Any,
    ) -> np.ndarray:
        """Returns one row of results for each pulse.

        If every pulse has a length and a type that the network accepts, `inference` validates and
        runs them on the device. Any other pulses, and those that fail that validation, are
        validated and segmented on the host and passed to `run_segmented`.
        """
        rows: Rows
        if isinstance(pulses, list | tuple) and not (pulses and np.isscalar(pulses[0])):
            rows = [row for array in pulses for row in to_pulse_rows(array)]
            are_accepted = bool(rows) and all(map(self.limits.accepts_unmodified, rows))
        else:
            rows = to_pulse_rows(pulses)
            are_accepted = self.limits.accepts_unmodified(rows[0])

        def validate_and_run(indices: Iterable[int]) -> np.ndarray:
            return run_segmented(
                [self.limits.prepare_segments(rows[i], f"pulse {i}") for i in indices]
            )

        if not (are_accepted and inference):
            return validate_and_run(range(len(rows)))
        results = inference.run_unchecked(rows)
        if invalid_rows := np.flatnonzero(np.isnan(results[:, 0])).tolist():
            results[invalid_rows] = validate_and_run(invalid_rows)
        return results

    def _build_predictions(self, scores: np.ndarray) -> list[Prediction]:
        classes, families = self.classes, self.families
        if self.limits.check_model:
            classes, families = (*classes, UNKNOWN), (*families, UNKNOWN)
            scores = np.column_stack([scores, (1 - scores.sum(1)).clip(0)])
        ranked = np.argsort(-scores, kind="stable")[:, : 1 + _RUNNER_UP_COUNT]
        family_names, family_index = np.unique(families, return_inverse=True)
        membership = np.eye(len(family_names), dtype=scores.dtype)[family_index]
        family_scores = (scores @ membership).clip(max=1)
        # Convert one rank of all pulses at once, because an accelerator scores a pulse in a few
        # microseconds and a Python loop would dominate.
        labels = np.array(classes, object)[ranked.T].tolist()
        probabilities = np.take_along_axis(scores, ranked, 1).T.tolist()
        runners_up = (
            zip(*map(zip, labels[1:], probabilities[1:]), strict=True) if labels[1:] else repeat(())
        )
        family = family_names[family_scores.argmax(1)].tolist(), family_scores.max(1).tolist()
        return list(map(Prediction, labels[0], probabilities[0], runners_up, *family))

    def _score_inputs(self, inputs: Sequence[Any]) -> np.ndarray:
        if self.enrollment:
            return self._score_with_enrollment(inputs, self.enrollment)
        scores, pulse_model = self._compute_pooled_scores(inputs), self._pulse_model
        if self.limits.check_model:
            return self._apply_check_model(inputs, scores)
        if pulse_model is None:
            return scores
        columns = evidence.Columns(self.classes, self.families)
        router_classes = self.network.task.classes
        return routing.compute_joint_scores(
            inputs, scores, columns, router_classes, pulse_model.classes, self._score_pulses
        )

    def _score_with_enrollment(
        self, inputs: Sequence[Segments], enrollment: Enrollment
    ) -> np.ndarray:
        """Returns scores in which the built-in classes share what the enrolled ones leave."""
        scores = np.zeros((len(inputs), len(self.classes)), np.float32)
        if inputs:
            enrolled = enrollment.compute_probabilities(self.compute_features(inputs))
            built_in = self._without_enrollment._score_inputs(inputs)
            scores[:, : built_in.shape[1]] = built_in * (1 - enrolled.sum(1, keepdims=True)).clip(0)
            scores[:, list(map(self.classes.index, enrollment.classes))] += enrolled
        return scores

    def _score_pulses(self, pulses: Sequence[np.ndarray]) -> np.ndarray:
        """Returns the scores of `pulse_model`, or of `short_pulse_model` for pulses that fit it."""
        pulse_model = load_shipped(self.limits.pulse_model)
        short_model = self._short_pulse_model or pulse_model
        is_short = np.array([len(pulse) <= short_model.max_length for pulse in pulses])
        scores = np.empty((len(pulses), len(pulse_model.classes)), np.float32)
        for model, rows in ((short_model, is_short), (pulse_model, ~is_short)):
            if selected := [mirror_to_length(x, model.min_length) for x in compress(pulses, rows)]:
                scores[rows] = model.scores(selected)
        return scores

    def _apply_check_model(self, inputs: Sequence[Any], scores: np.ndarray) -> np.ndarray:
        """Returns `scores`, reduced for the classes that `limits.check_model` finds improbable.

        Bursts of fewer than `_MIN_FRAMES_FOR_CHECK` frames are too short to check.
        """
        min_length = _MIN_FRAMES_FOR_CHECK * self.max_length
        if rows := [
            i
            for i, x in enumerate(inputs)
            if isinstance(x, Segments) and len(x.raw_samples) >= min_length
        ]:
            check_model = load_shipped(self.limits.check_model)
            bursts = [
                check_model.limits.prepare_segments(
                    inputs[i].raw_samples, "a burst", inputs[i].hint
                )
                for i in rows
            ]
            check_classes = check_model.network.task.classes
            in_set_labels = self.limits.check_labels
            scores[rows] *= routing.compute_agreement_weights(
                check_model._compute_pooled_scores(bursts),
                check_classes,
                in_set_labels,
                self.classes,
            )
        return scores

    def _compute_pooled_scores(self, inputs: Sequence[InputSegments]) -> np.ndarray:
        classes = self.network.task.classes
        pool_scores = partial(self.limits.long_input_policy.pool_scores, classes=classes)
        return _run_and_pool(self._score_inference, inputs, pool_scores).reshape(-1, len(classes))

    @cached_property
    def _without_enrollment(self) -> "Classifier":
        return replace(self, enrollment=None) if self.enrollment else self

    @cached_property
    def _score_inference(self) -> Inference:
        return self._build_inference(self.network.compute_scores)

    @cached_property
    def _embedding_inference(self) -> Inference:
        if self.enrollment:
            return self._without_enrollment._embedding_inference
        return self._build_inference(self.network.compute_embedding)

    def _build_inference(self, function: Callable) -> Inference:
        return Inference(function, self.variables, self.limits, self.network.frontend.widths)

    @cached_property
    def _infer(self) -> Callable:
        """A compiled `Network.run_inference` for any batch shape and any allowed width."""
        require(
            not (self.limits.excerpts or self.enrollment),
            "this model preprocesses its input outside JAX, so it is not a pure function of the "
            "samples; use `scores` or `embed`, or another model",
        )

        def run_network(
            variables: Variables, signal: Any, length: Any, collect: tuple[str, ...]
        ) -> Any:
            *batch_shape, sample_count = signal.shape
            max_width = self.network.frontend.widths[-1]
            require(
                sample_count <= max_width,
                f"the signal has {sample_count:,} samples, but the network takes {max_width:,}; "
                "crop it, or use `scores`",
            )
            require(
                sample_count >= self.min_length,
                f"the signal's last axis has {sample_count:,} samples, but this model needs "
                f"{self.min_length:,} or more",
            )
            sample_type = "iq" if jnp.iscomplexobj(signal) else "real"
            require(
                self.limits.samples in (sample_type, "any") or signal.dtype == self.limits.dtype,
                f"the signal has {sample_type} samples; "
                f"this model needs {self.limits.samples} samples",
            )
            length = jnp.broadcast_to(
                sample_count if length is None else length, batch_shape
            ).ravel()
            length = jnp.minimum(length, sample_count).astype(jnp.int32)
            rows = jnp.where(
                jnp.arange(sample_count) < length[:, None], signal.reshape(-1, sample_count), 0
            )
            rows = pad_with_zeros(
                rows.astype(self.limits.dtype), self.get_padded_width(sample_count)
            )
            results = self.network.run_inference(variables, rows, length, collect)
            return jax.tree.map(
                lambda x: (
                    x.reshape(*batch_shape, *x.shape[1:]) if x.shape[:1] == length.shape else x
                ),
                results,
            )

        return jax.jit(run_network, static_argnums=3)

    @property
    def _pulse_model(self) -> "Classifier | None":
        return load_shipped(self.limits.pulse_model) if self.limits.pulse_model else None

    @property
    def _short_pulse_model(self) -> "Classifier | None":
        name = self.limits.short_pulse_model
        return load_shipped(name) if name else None


def load(model: str | Path) -> Classifier:
    """Returns the classifier for a shipped name, a model directory or a run directory.

    For a run, this is its best model.
    """
    directory = model_storage.find_model_directory(model)
    require(
        not model_storage.is_detector(directory),
        f"{model} is a detector, but a classifier is needed; pass it to `classify` as --detector",
    )
    description = model_storage.read_migrated_description(directory)
    # A missing or unknown field raises TypeError.
    with translate_read_errors(directory, "a model", (TypeError,)):
        task, limits = Task(**description["task"]), Limits(**description["limits"])
    network = Network(
        description["frontend"], description["model"], task, scale=description["scale"]
    )
    enrollment = read_enrollment(directory) if description.get("is_enrolled") else None
    return Classifier(
        network,
        read_weights(directory),
        limits,
        description["data"],
        description["fingerprint"],
        enrollment,
    )


@cache
def load_shipped(name: str) -> Classifier:
    """Returns the shipped model `name`, cached so that its compiled functions are reused."""
    return load(name)


def _run_and_pool(
    inference: Inference, inputs: Sequence[InputSegments], pool: Callable
) -> np.ndarray:
    """Returns one row for each input: `pool` applied to the results of its segments."""
    if not inputs:
        return np.zeros(0, np.float32)
    results = inference.run_checked([segment for group in inputs for segment in group])
    if len(results) == len(inputs):
        return results
    by_input = np.split(results, np.cumsum([len(group) for group in inputs])[:-1])
    return np.array([pool(group) if len(group) > 1 else group[0] for group in by_input])


def _convert_sequence(signal: Any) -> Any:
    """Returns a list or tuple as an array, because `jit` would treat it as a pytree of scalars."""
    return np.asarray(signal) if isinstance(signal, list | tuple) else signal
