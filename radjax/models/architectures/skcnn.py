"""The 1-D selective-kernel CNN, with the sizes of the radar paper's section 4.2.3."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.convolution import Convolution
from radjax.models.linear import Linear
from radjax.models.normalization import BatchNorm
from radjax.registry import models

_FILTERS = (16, 32, 64, 128)
_POOL_SIZE = 7


class SelectiveKernel(nn.Module):
    """Returns a weighted sum of a wide and a narrow convolution, with input-dependent weights."""

    filters: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        wide = nn.relu(Convolution(self.filters, 16, dtype=self.dtype, name="wide")(x))
        narrow = nn.relu(Convolution(self.filters, 9, dtype=self.dtype, name="narrow")(x))
        summary = (wide + narrow).mean(1, keepdims=True)
        hidden = nn.relu(nn.Dense(self.filters // 2, name="squeeze")(summary))
        branch_weights = nn.softmax(nn.Dense(2, name="select")(hidden)).astype(self.dtype)
        return branch_weights[..., :1] * wide + branch_weights[..., 1:] * narrow


@models.register("skcnn")
class SKCNN(nn.Module):
    """Maps spectra `[batch, bins]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        min_bin_count = _POOL_SIZE ** len(_FILTERS)
        require(
            features.shape[1] >= min_bin_count,
            f"skcnn needs at least {min_bin_count:,} bins, got {features.shape[1]:,}; "
            "raise frontend.size",
        )
        x = features[..., None]
        for filters in _FILTERS:
            x = SelectiveKernel(filters, self.dtype)(x)
            pooled_length = x.shape[1] // _POOL_SIZE  # Pooling uses "valid" padding.
            x = (
                x[:, : pooled_length * _POOL_SIZE]
                .reshape(len(x), pooled_length, _POOL_SIZE, filters)
                .max(2)
            )
            x = BatchNorm()(x, train=train)
        x = nn.relu(Linear(256, self.dtype)(x.reshape(len(x), -1)))
        return nn.Dense(self.outputs, name="head")(x.astype(jnp.float32))
