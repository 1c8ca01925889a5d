"""DNN, the fully connected baseline of the RadioML paper's Table 3."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.linear import Linear
from radjax.registry import models


@models.register("dnn")
class DNN(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        x = features.reshape(len(features), -1)
        for width in (512, 256, 128):
            x = nn.relu(Linear(width, self.dtype)(x))
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
