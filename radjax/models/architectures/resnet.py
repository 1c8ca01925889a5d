"""The residual network of O'Shea, Roy and Clancy (2018), a baseline on RadioML."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.registry import models

# The negative saturation value of SELU, which alpha dropout assigns to a dropped unit.
_SELU_SATURATION = -1.7580993408473766


@models.register("resnet")
class ResNet(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    Attributes:
      stacks: the number of residual stacks, each of which halves the sequence length.
      filters: the channel count of every convolution.
      width: the kernel width of the residual units, in samples.
      dropout: the rate of the alpha dropout after each hidden dense layer.
    """

    outputs: int
    stacks: int = 6
    filters: int = 32
    width: int = 3
    dropout: float = 0.1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        require(0 <= self.dropout < 1, f"model.dropout must lie in 0..1, got {self.dropout}")
        convolution = partial(nn.Conv, self.filters, dtype=self.dtype)
        x = features
        for _ in range(self.stacks):
            x = convolution((1,))(x)
            for _ in range(2):
                hidden = nn.relu(convolution((self.width,))(x))
                x += convolution((self.width,))(hidden)
            x = nn.max_pool(x, (2,), (2,), "SAME")
        x = x.reshape(len(x), -1)
        for _ in range(2):
            x = nn.selu(nn.Dense(128, dtype=self.dtype)(x))
            if train:
                x = apply_alpha_dropout(self.make_rng("dropout"), x, self.dropout)
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))


def apply_alpha_dropout(key: jax.Array, x: jax.Array, rate: float) -> jax.Array:
    """Drops a fraction `rate` of `x`, preserving zero mean and unit variance (Klambauer 2017)."""
    x = jnp.where(jax.random.bernoulli(key, rate, x.shape), _SELU_SATURATION, x)
    variance = (1 - rate) * (1 + rate * _SELU_SATURATION**2)
    return (x - rate * _SELU_SATURATION) * variance**-0.5
