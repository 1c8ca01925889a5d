"""Dropout that draws a single random bit for each unit when the rate is 0.5."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp


class Dropout(nn.Module):
    """Returns `x` after dropout, with the same distribution as `nn.Dropout`.

    `nn.Dropout` draws 32 bits for each unit, which is slow on a CPU. It is used only when `rate` is
    not 0.5, or in inference.
    """

    rate: float = 0.5

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        if not train or self.rate != 0.5:
            return nn.Dropout(self.rate, deterministic=not train)(x)
        words = jax.random.bits(self.make_rng("dropout"), (math.ceil(len(x) / 32), *x.shape[1:]))
        # Without the barrier, XLA would regenerate a word for each of its bits.
        words = jax.lax.optimization_barrier(words)
        shifts = jnp.arange(32, dtype=jnp.uint32).reshape(32, *[1] * x.ndim)
        keep_mask = (words >> shifts & 1).reshape(-1, *x.shape[1:])[: len(x)]
        return x * (2 * keep_mask).astype(x.dtype)
