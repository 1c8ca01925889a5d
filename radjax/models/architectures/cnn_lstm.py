"""CNN-LSTM, a baseline of the RadioML paper's Table 3."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.lstm import LSTM
from radjax.registry import models


@models.register("cnn_lstm")
class CNNLSTM(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        x = features
        for _ in range(3):
            x = nn.relu(Convolution(64, 8, 1, self.dtype, nn.initializers.he_normal())(x))
        x = LSTM(128, self.dtype)(x)[:, -1]
        x = Dropout()(x, train=train)
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
