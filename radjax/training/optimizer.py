"""Optimisers and learning-rate schedules.

The learning rate is a function of the run's progress from 0 to 1, and is an argument of the
training step. One schedule therefore fits any number of steps or minutes, and changing it needs no
recompilation.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike

from radjax.errors import require
from radjax.registry import optimizers


@optimizers.register("adam")
def build_adam(
    learning_rate: ArrayLike, *, weight_decay: float = 0.0
) -> optax.GradientTransformation:
    """Returns Adam with decoupled weight decay on the kernels only."""
    require(weight_decay >= 0, f"optimizer.weight_decay cannot be negative, got {weight_decay}")
    return optax.adamw(learning_rate, weight_decay=weight_decay, mask=_make_kernel_mask)


@optimizers.register("muon")
def build_muon(
    learning_rate: ArrayLike, *, weight_decay: float = 0.0
) -> optax.GradientTransformation:
    """Returns Muon for the hidden kernels, as `[inputs, outputs]` matrices, and Adam elsewhere."""
    require(weight_decay >= 0, f"optimizer.weight_decay cannot be negative, got {weight_decay}")

    def get_dimension_numbers(path: tuple, weight: jax.Array) -> Any:
        if path[-1].key != "kernel" or path[0].key.startswith("head"):
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(weight.ndim - 1)), weight.ndim - 1)

    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.contrib.muon(
            learning_rate,
            weight_decay=weight_decay,
            # This matches the RMS of Adam's updates, so one learning rate suits both.
            consistent_rms=0.2,
            muon_weight_dimension_numbers=lambda tree: jax.tree.map_with_path(
                get_dimension_numbers, tree
            ),
        ),
    )


class Optimizer:
    """A registered optax transformation whose learning rate is an argument of each step.

    Its state stores random keys as plain arrays, so that it can be checkpointed and broadcast.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        require(
            "learning_rate" not in settings,
            "optimizer.learning_rate is not a valid key; set train.learning_rate",
        )
        self._build = partial(optimizers.build, **settings)
        self._init = self._build(learning_rate=1.0).init

    def init(self, params: Any) -> optax.OptState:
        """Returns the initial optimiser state for `params`."""
        return _unwrap_keys(self._init(params))

    def step(
        self,
        params: Any,
        state: optax.OptState,
        learning_rate: jax.Array,
        grad: Any,
        **extra_arguments: Any,
    ) -> tuple[Any, optax.OptState]:
        """Returns the parameters and the optimiser state after one update with `grad`.

        `extra_arguments`, such as `value` and `value_fn`, go to transformations that accept them.
        """

        def wrap_key(template: Any, x: jax.Array) -> jax.Array:
            return jax.random.wrap_key_data(x) if _is_key(template) else x

        state = jax.tree.map(wrap_key, jax.eval_shape(self._init, params), state)
        transformation = optax.with_extra_args_support(self._build(learning_rate=learning_rate))
        updates, state = transformation.update(grad, state, params, grad=grad, **extra_arguments)
        return optax.apply_updates(params, updates), _unwrap_keys(state)


def _is_key(x: Any) -> bool:
    return jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


def _unwrap_keys(state: optax.OptState) -> optax.OptState:
    arrays = jax.tree.map(jnp.asarray, state)
    return jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, arrays)


def _make_kernel_mask(params: Any) -> Any:
    return jax.tree.map(lambda weight: weight.ndim > 1, params)


def build_schedule(
    peak_rate: float, breakpoints: Sequence[Sequence[float]]
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function from progress in 0..1 to the learning rate.

    The rate is `peak_rate` times the linear interpolation of the (progress, factor) `breakpoints`.
    """
    are_pairs = breakpoints and all(np.shape(corner) == (2,) for corner in breakpoints)
    require(are_pairs, f"train.schedule must be (progress, factor) pairs, got {breakpoints!r}")
    progress_points, factors = np.array(breakpoints, float).T
    require(
        np.all(np.diff(progress_points) >= 0) and np.all(factors >= 0),
        f"train.schedule must ascend in progress and have no negative factor, got {breakpoints!r}",
    )
    return lambda progress: (peak_rate * np.interp(progress, progress_points, factors)).astype(
        np.float32
    )
