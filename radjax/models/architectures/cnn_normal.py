"""CNN-Normal, of the radar paper's section 4.2.3: CNN&Transformer without the transformer."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.convolution import Convolution
from radjax.models.linear import Linear
from radjax.models.normalization import BatchNorm
from radjax.registry import models


@models.register("cnn_normal")
class CNNNormal(nn.Module):
    """Maps spectra `[batch, bins]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        x = features[..., None]
        for filters in (16, 32, 64, 128, 256):
            x = BatchNorm()(nn.relu(Convolution(filters, 16, 4, self.dtype)(x)), train=train)
        x = nn.relu(Linear(256, self.dtype)(x.reshape(len(x), -1)))
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
