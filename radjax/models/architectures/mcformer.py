"""MCformer (Hamidi-Rad and Jain, 2021): a convolutional embedding and transformer encoders."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.registry import models

_POOLED_TOKEN_COUNT = 4  # the leading outputs of the last encoder that the classifier receives


@models.register("mcformer")
class MCformer(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    Attributes:
      hidden: the token size, which is 32 in the paper's large model and 8 in its small one.
    """

    outputs: int
    hidden: int = 32
    encoders: int = 4
    heads: int = 4
    dropout: float = 0.1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        require(
            self.heads >= 1 and self.hidden % self.heads == 0,
            f"model.heads={self.heads} must divide model.hidden={self.hidden}",
        )
        dense = partial(nn.Dense, dtype=self.dtype)
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        x = nn.selu(nn.Conv(self.hidden, (65,), dtype=self.dtype)(features))
        for _ in range(self.encoders):  # As in BERT, normalisation follows each residual sum.
            attended = nn.MultiHeadDotProductAttention(self.heads, dtype=self.dtype)(x)
            x = nn.LayerNorm(dtype=self.dtype)(x + dropout(attended))
            expanded = nn.gelu(dense(4 * self.hidden)(x))
            x = nn.LayerNorm(dtype=self.dtype)(x + dropout(dense(self.hidden)(expanded)))
        x = dropout(nn.selu(dense(128)(x[:, :_POOLED_TOKEN_COUNT].reshape(len(x), -1))))
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
