"""Long short-term memory (Hochreiter and Schmidhuber 1997), with one bias for each gate."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from radjax.models.custom_gradient import apply_with_custom_gradient
from radjax.models.linear import Linear, apply_kernel, compute_kernel_gradient

# The input, forget, candidate and output gates are each slope * tanh(slope * x + offset) + 1 -
# slope, so one tanh call computes all four. The forget gate has a fixed bias of 1: sigmoid(x + 1).
_GATE_SLOPES, _GATE_OFFSETS = np.array([[0.5, 0.5, 1, 0.5], [0, 0.5, 0, 0]], np.float32)


class LSTM(nn.Module):
    """An LSTM from `[batch, time, channels]` to its outputs `[batch, time, features]`."""

    features: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.features, 4 * self.features)
        kernel = self.param("kernel", nn.initializers.orthogonal(), shape)
        # Only the recurrence needs a loop. One matrix product projects the inputs of all steps.
        input_projection = Linear(shape[1], self.dtype, name="input")(x.swapaxes(0, 1))
        outputs = _run_recurrence(input_projection.astype(kernel.dtype), kernel, self.dtype)
        return outputs.astype(input_projection.dtype).swapaxes(0, 1)


def _run_recurrence(input_projection: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    return apply_with_custom_gradient(
        partial(_forward, dtype), partial(_backward, dtype), input_projection, kernel
    )


def _forward(
    dtype: DTypeLike, input_projection: jax.Array, kernel: jax.Array
) -> tuple[jax.Array, tuple]:
    """Returns the outputs `[time, batch, features]` and the residuals for `_backward`."""
    slope, offset = np.repeat([_GATE_SLOPES, _GATE_OFFSETS], len(kernel), 1)
    weights = kernel.astype(dtype)

    def step(state: tuple, input_projection: jax.Array) -> tuple[tuple, tuple]:
        output, cell = state
        gates = slope * jnp.tanh(
            slope * (input_projection + apply_kernel(output, weights, dtype)) + offset
        )
        gates = jax.lax.optimization_barrier(gates + (1 - slope))
        input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, -1)
        cell = forget_gate * cell + input_gate * candidate
        output = output_gate * jnp.tanh(cell)
        return (output, cell), (output, gates, cell)

    zeros = jnp.zeros_like(input_projection[0, :, : len(kernel)])
    outputs, gates, cells = jax.lax.scan(step, (zeros, zeros), input_projection)[1]
    return outputs, (outputs, gates, cells, kernel)


def _backward(
    dtype: DTypeLike, residuals: tuple, doutputs: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the gradients with respect to the input projection and the recurrent kernel.

    Autodiff would accumulate the kernel's gradient at each step. Here it is one matrix product.
    """
    outputs, gates, cells, kernel = residuals
    transposed_kernel = kernel.astype(dtype).T

    def step(dstate: tuple, step_inputs: tuple) -> tuple[tuple, jax.Array]:
        doutput, gates, previous_cell, tanh_cell = step_inputs
        input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, -1)
        doutput += dstate[0]
        dcell = dstate[1] + doutput * output_gate * (1 - tanh_cell**2)
        dgates = jnp.hstack(
            [
                dcell * candidate * input_gate * (1 - input_gate),
                dcell * previous_cell * forget_gate * (1 - forget_gate),
                dcell * input_gate * (1 - candidate**2),
                doutput * tanh_cell * output_gate * (1 - output_gate),
            ]
        )
        return (apply_kernel(dgates, transposed_kernel, dtype), dcell * forget_gate), dgates

    zeros = jnp.zeros_like(outputs[0])
    scan_inputs = doutputs, gates, _delay_one_step(cells), jnp.tanh(cells)
    dgates = jax.lax.scan(step, (zeros, zeros), scan_inputs, reverse=True)[1]
    return dgates, compute_kernel_gradient(_delay_one_step(outputs), dgates, dtype)


def _delay_one_step(x: jax.Array) -> jax.Array:
    return jnp.concatenate([jnp.zeros_like(x[:1]), x[:-1]])
