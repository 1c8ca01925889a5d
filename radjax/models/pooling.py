"""Max pooling with a gradient that is fast on a CPU."""

import math
from functools import reduce

import jax
import jax.numpy as jnp


def max_pool(x: jax.Array, width: int, stride: int) -> jax.Array:
    """Returns the maxima over windows of `width` steps, with "same" padding.

    `x` is `[batch, length, channels]` and the result is `[batch, ceil(length / stride), channels]`.
    In the polyphase decomposition each tap is a contiguous slice, so the gradient needs no scatter.
    """
    batch_size, length, channels = x.shape
    output_length = math.ceil(length / stride)
    ((left_padding, _),) = jax.lax.padtype_to_pads((length,), (width,), (stride,), "SAME")
    right_padding = stride * (output_length + (width - 1) // stride) - length - left_padding
    x = jnp.pad(x, ((0, 0), (left_padding, right_padding), (0, 0)), constant_values=-jnp.inf)
    phases = jnp.split(x.reshape(batch_size, -1, stride * channels), stride, -1)
    taps = [phases[k % stride][:, k // stride :][:, :output_length] for k in range(width)]
    return reduce(jnp.maximum, taps)
