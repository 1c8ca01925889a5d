"""Combines a front end, a model and a task into one function from samples to a decision."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import errors, traverse_util

from radjax import devices, registry
from radjax.classification.batch import Batch
from radjax.classification.task import Task
from radjax.classification.task_protocol import LearningTask
from radjax.errors import InputError, require
from radjax.frontends.frontend import FrontEnd, compute_squared_magnitude, scale_to_unit_power

Variables = dict[str, Any]
# A model's outputs: "logits", "embedding" if it has a head, and any others that it returns.
Outputs = dict[str, Any]
# The quantity that is normalised to 1 in each pulse before the front end.
Scale = Literal["power", "peak"]

# The Flax collections that training adds to the loss and logs, respectively.
SOWN_COLLECTIONS = ("losses", "measures")
# The Flax collection that captures the input of the layer named "head".
_EMBEDDING_COLLECTION = "head_input"
# The errors that Flax raises when the weights do not match the architecture.
_WEIGHT_MISMATCH_ERRORS = (
    errors.ScopeCollectionNotFound,
    errors.ScopeParamNotFoundError,
    errors.ScopeParamShapeError,
    errors.ScopeVariableNotFoundError,
)


class Network[T: LearningTask]:
    """The function from samples to logits, which training, evaluation and `classify` share."""

    def __init__(
        self,
        frontend: Mapping[str, Any],
        model: Mapping[str, Any],
        task: T,
        dtype: str = "float32",
        scale: Scale = "power",
    ) -> None:
        self.settings = {"frontend": dict(frontend), "model": dict(model)}
        self.frontend: FrontEnd = registry.frontends.build(**frontend)
        self.model = _build_model(model, len(task.outputs), dtype)
        self.task, self.scale = task, scale
        self._evaluations: dict[Callable, Callable] = {}

    def with_compute_dtype(self, dtype: str) -> "Network[T]":
        """Returns a copy of the network that computes in `dtype`, with float32 weights."""
        return Network(**self.settings, task=self.task, dtype=dtype, scale=self.scale)

    def init(self, key: jax.Array, sample_dtype: type) -> Variables:
        """Returns randomly initialised variables, for an input signal of `sample_dtype`."""
        signal = jnp.ones((1, self.frontend.widths[0]), sample_dtype)
        features = self.compute_features(signal, jnp.array([signal.shape[1]]))
        # Initialise in training mode, where a model may use more layers and the device axis.
        init = partial(
            self.model.init, _make_rng_streams(key) | {"params": key}, features, train=True
        )
        try:
            initial = jax.vmap(init, out_axes=None, axis_name=devices.AXIS, axis_size=1)()
        except InputError:
            raise
        except (TypeError, ValueError, IndexError, AttributeError) as error:
            frontend, model = (self.settings[section]["name"] for section in ("frontend", "model"))
            failure = (
                f"the model {model!r} fails on the {jax.tree.map(jnp.shape, features)} features of "
                f"the front end {frontend!r}"
            )
            if type(self.model).__module__.startswith("radjax."):
                cause = str(error).splitlines()[0]
                raise InputError(
                    f"{failure} ({cause}); use a compatible model and front end"
                ) from error
            # Keep the traceback, because a user-defined model may have a bug.
            error.add_note(failure)
            raise
        variables = {
            name: tree
            for name, tree in nn.meta.unbox(initial).items()
            if name not in SOWN_COLLECTIONS
        }
        for (collection, *_), leaf in traverse_util.flatten_dict(variables).items():
            require(
                not isinstance(leaf, tuple),
                f"the model sows into {collection!r}, which nothing reads; "
                f"use {' or '.join(map(repr, SOWN_COLLECTIONS))}",
            )
        return variables

    def compute_features(self, signal: jax.Array, length: jax.Array) -> Any:
        """Returns the front end's features.

        Args:
          signal: `[batch, samples]` zero-padded pulses of any gain.
          length: `[batch]`, in samples.
        """
        return self.frontend(jax.vmap(self._normalize_gain)(signal, length), length)

    def apply(
        self,
        variables: Variables,
        features: Any,
        key: jax.Array | None = None,
        collect: Sequence[str] = (),
    ) -> tuple[Outputs, Variables]:
        """Returns the model's outputs for `features`, and the updated collections in `collect`.

        The model runs in training mode if `key` is given, and otherwise in inference mode.
        """
        with nn.intercept_methods(_sow_embedding):
            outputs, collected = self.model.apply(
                variables,
                features,
                train=key is not None,
                rngs=_make_rng_streams(jax.random.key(0) if key is None else key),
                mutable=[*collect, _EMBEDDING_COLLECTION],
            )
        outputs = dict(outputs) if isinstance(outputs, Mapping) else {"logits": outputs}
        self.task.check_outputs(outputs, len(jax.tree.leaves(features)[0]))
        collected = nn.meta.unbox(dict(collected))
        if head_inputs := jax.tree.leaves(collected.pop(_EMBEDDING_COLLECTION, {})):
            outputs.setdefault("embedding", head_inputs[0])
        return outputs, collected

    def run_inference(
        self,
        variables: Variables,
        signal: jax.Array,
        length: jax.Array,
        collect: Sequence[str] = (),
    ) -> tuple[Outputs, Variables]:
        """Returns the result of `apply` in inference mode, for pulses as in `features`.

        Raises:
          InputError: if `variables` do not match the model's architecture.
        """
        try:
            return self.apply(variables, self.compute_features(signal, length), collect=collect)
        except _WEIGHT_MISMATCH_ERRORS as error:
            raise InputError(
                "the weights do not match the model's architecture; copy or train the model again"
            ) from error

    def compute_logits(
        self, variables: Variables, signal: jax.Array, length: jax.Array
    ) -> jax.Array:
        """Returns logits `[batch, outputs]` in the task's coding, for pulses as in `features`."""
        return self.run_inference(variables, signal, length)[0]["logits"]

    def compute_scores(
        self: "Network[Task]", variables: Variables, signal: jax.Array, length: jax.Array
    ) -> jax.Array:
        """Returns probabilities `[batch, classes]`, for pulses as in `features`."""
        return self.task.decode_logits(self.compute_logits(variables, signal, length)).scores

    def compute_embedding(
        self, variables: Variables, signal: jax.Array, length: jax.Array
    ) -> jax.Array:
        """Returns the input `[batch, width]` of the model's head, for pulses as in `features`."""
        outputs, _ = self.run_inference(variables, signal, length)
        require(
            "embedding" in outputs,
            'the model has no embedding; name its last layer "head", or return an "embedding"',
        )
        return outputs["embedding"]

    def compile_evaluation(
        self, render: Callable[[Any], Batch]
    ) -> Callable[[Variables, Any], dict[str, Any]]:
        """Returns a compiled function from variables and fetched examples to the task's results.

        `render` converts the fetched examples of a split into a `Batch`.
        """

        def predict_batch(variables: Variables, fetched: Any) -> dict[str, Any]:
            batch = render(fetched)
            return self.task.predict(
                self.run_inference(variables, batch.signal, batch.length)[0], batch
            )

        return self._evaluations.setdefault(render, devices.compile_data_parallel(predict_batch))

    def _normalize_gain(self, x: jax.Array, length: jax.Array) -> jax.Array:
        peak = jax.lax.stop_gradient(jnp.maximum(abs(x.real), abs(x.imag)).max())
        x *= 1 / jnp.maximum(peak, 1e-37)  # Keeps the squares within the range of float32.
        if self.scale == "power":
            return scale_to_unit_power(x, length)
        return x * jax.lax.rsqrt(jnp.maximum(compute_squared_magnitude(x).max(), 1e-30))


def _build_model(settings: Mapping[str, Any], output_count: int, dtype: str) -> nn.Module:
    """Returns the model for a config's `model` section. A float32-only model needs no `dtype`."""
    name = settings["name"]
    require("dtype" not in settings, "set the model's dtype as train.dtype")
    if name not in registry.models.names() or registry.models.takes(name, "dtype"):
        return registry.models.build(**settings, outputs=output_count, dtype=dtype)
    require(
        dtype == "float32",
        f"the model {name!r} takes no `dtype`; add that field, or set train.dtype to float32",
    )
    return registry.models.build(**settings, outputs=output_count)


def _make_rng_streams(key: jax.Array) -> dict[str, jax.Array]:
    """Returns Flax's RNG streams. Other names fall back to "params" (Linen) or "default" (NNX)."""
    params, default = jax.random.split(key)
    return {"dropout": key, "params": params, "default": default}


def _sow_embedding(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
    if context.method_name == "__call__" and context.module.path == ("head",) and args:
        context.module.sow(_EMBEDDING_COLLECTION, "input", args[0])
    return method(*args, **kwargs)
