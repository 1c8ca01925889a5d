"""LSTM2 (Rajendran et al., 2018): two LSTM layers over a frame's amplitude and phase."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.frontends.frontend import compute_safe_sqrt
from radjax.registry import models


@models.register("lstm2")
class LSTM2(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`."""

    outputs: int
    hidden: int = 128
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        x = convert_to_polar(features)
        for _ in range(2):
            x = jnp.asarray(nn.RNN(nn.OptimizedLSTMCell(self.hidden, dtype=self.dtype))(x))
        return nn.Dense(self.outputs, name="head")(x[:, -1].astype(jnp.float32))


def convert_to_polar(iq: jax.Array) -> jax.Array:
    """Returns the amplitude, at unit L2 norm, and the phase over pi, as `[batch, samples, 2]`."""
    power = (iq**2).sum(-1)
    amplitude = compute_safe_sqrt(power / power.sum(1, keepdims=True).clip(1e-30))
    # The gradient of `arctan2` is NaN at the origin, so zero samples take I = 1.
    phase = jnp.arctan2(iq[..., 1], jnp.where(power > 0, iq[..., 0], 1))
    return jnp.stack([amplitude, phase / jnp.pi], -1)
