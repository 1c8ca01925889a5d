"""MCLDNN (Xu, Luo, Parr and Luo, 2020), the standard baseline on RadioML."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.linear import Linear
from radjax.models.lstm import LSTM
from radjax.registry import models


@models.register("mcldnn")
class MCLDNN(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    The original treats I and Q as the two rows of an image. To use 1-D convolutions, this version
    stacks the rows on the batch axis for one-row kernels, and on the channel axis for two-row
    kernels.
    """

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        he_normal = nn.initializers.he_normal()
        convolution = partial(Convolution, dtype=self.dtype, kernel_init=he_normal)
        i, q = jnp.split(features, 2, -1)

        # The 2 x 8 kernel has two vertical positions: rows (I, Q) and rows (Q, zero padding).
        rows = jnp.vstack([features, jnp.dstack([q, jnp.zeros_like(q)])])
        joint = nn.relu(convolution(50, 8, name="joint")(rows))

        # "Same" padding looks four samples ahead, so a delay of four samples makes it causal.
        i, q = (jnp.pad(row, ((0, 0), (4, 0), (0, 0))) for row in (i, q))
        rows = jnp.vstack([convolution(50, 8, name="i")(i), convolution(50, 8, name="q")(q)])
        separate = nn.relu(convolution(50, 8, name="apart")(nn.relu(rows[:, :-4])))

        x = jnp.dstack(jnp.split(jnp.dstack([joint, separate]), 2))
        # The slice converts "same" padding to "valid" padding.
        x = nn.relu(convolution(100, 5, name="merge")(x)[:, 2:-2])
        for _ in range(2):
            x = LSTM(128, self.dtype)(x)
        x = x[:, -1]
        for _ in range(2):
            x = Dropout()(nn.selu(Linear(128, self.dtype)(x)), train=train)
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
