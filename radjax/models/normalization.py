"""Batch normalisation, and synchronisation of its statistics across devices."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


class BatchNorm(nn.Module):
    """Normalises the last axis, as `nn.BatchNorm` does, but in fewer passes over `x`.

    Returns an array with the shape and dtype of `x`. In training, the statistics are also averaged
    over the mapped axis `axis_name`, which radjax's training loop sets.
    """

    momentum: float = 0.9
    epsilon: float = 1e-5
    axis_name: Any = None

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        shape = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, shape)
        bias = self.param("bias", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape)
        mean, var = running_mean.value, running_var.value
        if train and not self.is_initializing():
            x_float32, axes = x.astype(jnp.float32), tuple(range(x.ndim - 1))
            moments = jnp.stack([x_float32.mean(axes), (x_float32**2).mean(axes)])
            mean, mean_square = (
                jax.lax.pmean(moments, self.axis_name) if self.axis_name else moments
            )
            var = jnp.maximum(mean_square - mean**2, 0)
            running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
            running_var.value += (1 - self.momentum) * (var - running_var.value)
        gain = scale * jax.lax.rsqrt(var + self.epsilon)
        return (x * gain + (bias - mean * gain)).astype(x.dtype)


def sync_batch_statistics(axis: str) -> AbstractContextManager:
    """Returns a context manager in which batch statistics are averaged over the mapped `axis`.

    It applies to the `BatchNorm` layers of radjax, of Linen, and of NNX under Flax's bridge, so a
    model needs no device-specific code.
    """

    def extend_axis_names(axis_name: Any) -> tuple:
        # Unbound axis names are dropped: they refer to the training loop for which the model was
        # originally written.
        names = axis_name if isinstance(axis_name, tuple | list) else (axis_name,)
        return axis, *(name for name in names if name not in (None, axis) and _is_mapped_axis(name))

    def build_nnx(build: Callable, *args: Any, **kwargs: Any) -> Any:
        from flax import nnx  # The import is slow, but an NNX model has already performed it.

        model = build(*args, **kwargs)
        for _, layer in nnx.iter_graph(model):
            if isinstance(layer, nnx.BatchNorm):
                layer.axis_name = extend_axis_names(layer.axis_name)  # type: ignore[assignment]
        return model

    def intercept_method(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        # This is a copy for the current call, so the model is not modified.
        module = context.module
        if isinstance(module, BatchNorm | nn.BatchNorm):
            object.__setattr__(module, "axis_name", extend_axis_names(module.axis_name))
        elif context.method_name == "__call__" and "nnx_class" in vars(module):
            object.__setattr__(module, "nnx_class", partial(build_nnx, module.nnx_class))
        return method(*args, **kwargs)

    return nn.intercept_methods(intercept_method)


def use_running_statistics(is_selected: Callable[[tuple], bool]) -> AbstractContextManager:
    """Returns a context manager in which some `BatchNorm` layers run in inference mode.

    It applies to the layers of radjax and of Linen whose module path satisfies `is_selected`.
    """

    def intercept_method(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        module = context.module
        is_batch_norm = isinstance(module, BatchNorm | nn.BatchNorm)
        if not (is_batch_norm and context.method_name == "__call__" and is_selected(module.path)):
            return method(*args, **kwargs)
        if isinstance(module, BatchNorm):
            return method(*args, **kwargs | {"train": False})
        object.__setattr__(module, "use_running_average", True)
        return method(*args[:1], **kwargs | {"use_running_average": None})

    return nn.intercept_methods(intercept_method)


def _is_mapped_axis(name: Any) -> bool:
    try:
        return bool(jax.lax.axis_size(name))
    except NameError:
        return False
