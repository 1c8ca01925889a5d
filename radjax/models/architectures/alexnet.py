"""AlexNet (Krizhevsky, Sutskever and Hinton, 2012) in 1-D, for the RadioML paper's Table 3."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.linear import Linear
from radjax.models.pooling import max_pool
from radjax.registry import models


@models.register("alexnet")
class AlexNet(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    Unlike the original, it has a first stride of 2 instead of 4, and no local response
    normalisation.
    """

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        he_normal = nn.initializers.he_normal()
        convolution = partial(Convolution, dtype=self.dtype, kernel_init=he_normal)
        x = max_pool(nn.relu(convolution(96, 11, stride=2)(features)), 3, 2)
        x = max_pool(nn.relu(convolution(256, 5)(x)), 3, 2)
        for filters in (384, 384, 256):
            x = nn.relu(convolution(filters, 3)(x))
        x = max_pool(x, 3, 2).reshape(len(x), -1)
        for _ in range(2):
            x = Dropout()(nn.relu(Linear(4096, self.dtype)(x)), train=train)
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
