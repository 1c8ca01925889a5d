"""A dense layer whose backward pass is as fast as its forward pass on a CPU."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.devices import is_on_accelerator
from radjax.models.custom_gradient import apply_with_custom_gradient

# When both kernel dimensions reach this size, multiplying by a transposed operand costs less than
# copying it.
_MIN_LAZY_TRANSPOSE_SIZE = 200


class Linear(nn.Module):
    """Maps `[..., channels]` to `[..., features]`, as `nn.Dense` does with the same weights."""

    features: int
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        x, bias = (array.astype(get_activation_dtype(self.dtype)) for array in (x, bias))
        return apply_kernel(x, kernel, self.dtype) + bias


def get_activation_dtype(dtype: DTypeLike) -> DTypeLike:
    """Returns the dtype of the activations between layers, for the compute dtype `dtype`.

    On a CPU it is at least float32, because bfloat16 is fast there only in matrix products.
    """
    return dtype if is_on_accelerator() else jnp.promote_types(dtype, jnp.float32)


def _materialize_transpose(x: jax.Array) -> jax.Array:
    """Returns `x.mT`, as a copy in memory on a CPU.

    XLA folds a transpose into the adjacent matrix product, which saves a kernel launch on a GPU.
    The fastest CPU library does not accept a transposed left operand, however, and the fallback is
    up to four times slower.
    """
    barrier = jax.lax.optimization_barrier
    return jax.lax.platform_dependent(
        x, cpu=lambda x: barrier(barrier(x).mT), default=jnp.matrix_transpose
    )


def apply_kernel(x: jax.Array, kernel: jax.Array, dtype: DTypeLike | None = None) -> jax.Array:
    """Returns the product `[..., n]` of `x` `[..., m]` and `kernel` `[m, n]`.

    The operands are multiplied in `dtype`, which defaults to `x.dtype`, and summed in `x.dtype`.
    """
    return apply_with_custom_gradient(
        partial(_forward, dtype), partial(_backward, dtype), x, kernel
    )


def compute_kernel_gradient(x: jax.Array, dy: jax.Array, dtype: DTypeLike | None) -> jax.Array:
    """Returns the kernel gradient `[m, n]` for inputs `[..., m]` and output gradients `[..., n]`.

    This is `x.T @ dy` over the flattened leading axes, in the form that is fastest on a CPU. The
    operands are multiplied in `dtype`, or in `x.dtype` if it is None.
    """
    m, n = x.shape[-1], dy.shape[-1]
    x_rows, dy_rows = (
        array.reshape(-1, array.shape[-1]).astype(dtype or x.dtype) for array in (x, dy)
    )
    # XLA upcasts a transposed operand, but not one that is transposed in blocks.
    if x_rows.dtype != x.dtype:
        columns = x_rows.reshape(-1, math.gcd(len(x_rows), 32), m).transpose(2, 0, 1).reshape(m, -1)
        return jnp.matmul(columns, dy_rows, preferred_element_type=x.dtype)
    if min(m, n) >= _MIN_LAZY_TRANSPOSE_SIZE:
        return x_rows.T @ dy_rows
    return (
        _materialize_transpose(x_rows) @ dy_rows
        if m <= n
        else _materialize_transpose(_materialize_transpose(dy_rows) @ x_rows)
    )


def _forward(dtype: DTypeLike | None, x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple]:
    operands = (array.astype(dtype or x.dtype) for array in (x, kernel))
    return jnp.matmul(*operands, preferred_element_type=x.dtype), (x, kernel)


def _backward(dtype: DTypeLike | None, inputs: tuple, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    dkernel = compute_kernel_gradient(x, dy, dtype).astype(kernel.dtype)
    return apply_kernel(dy, kernel.T, dtype), dkernel
