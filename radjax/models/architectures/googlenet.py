"""GoogLeNet (Szegedy and others, 2015) in 1-D, for the RadioML paper's Table 3."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.pooling import max_pool
from radjax.registry import models

_convolution = partial(Convolution, kernel_init=nn.initializers.he_normal())

# The filter counts of the `Inception` modules 3a and 3b, 4a to 4e, and 5a and 5b.
_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


class Inception(nn.Module):
    """Concatenates convolution branches of widths 1, 3 and 5 and a max-pooling branch.

    `filters_n` is the channel count of the branch of width n, and `reduction_n` is that of the
    width-1 convolution before it.
    """

    filters_1: int
    reduction_3: int
    filters_3: int
    reduction_5: int
    filters_5: int
    pool_filters: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def apply_convolution(x: jax.Array, filters: int, width: int) -> jax.Array:
            return nn.relu(_convolution(filters, width, dtype=self.dtype)(x))

        # The three width-1 convolutions of `x` are fused into one.
        split_indices = [self.filters_1, self.filters_1 + self.reduction_3]
        branch_1, branch_3, branch_5 = jnp.split(
            apply_convolution(x, split_indices[1] + self.reduction_5, 1), split_indices, -1
        )
        branch_3 = apply_convolution(branch_3, self.filters_3, 3)
        branch_5 = apply_convolution(branch_5, self.filters_5, 5)
        return jnp.dstack(
            [
                branch_1,
                branch_3,
                branch_5,
                apply_convolution(max_pool(x, 3, 1), self.pool_filters, 1),
            ]
        )


@models.register("googlenet")
class GoogLeNet(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    Unlike the original, it has a first stride of 1 instead of 2, no local response normalisation
    and no auxiliary classifiers.
    """

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        x = max_pool(nn.relu(_convolution(64, 7, dtype=self.dtype)(features)), 3, 2)
        x = nn.relu(_convolution(64, 1, dtype=self.dtype)(x))
        x = nn.relu(_convolution(192, 3, dtype=self.dtype)(x))
        for stage in _STAGES:
            x = max_pool(x, 3, 2)
            for filters in stage:
                x = Inception(*filters, self.dtype)(x)
        x = Dropout(0.4)(x.mean(1), train=train)
        # Max pooling increases the activations at each stage, so a randomly initialised head would
        # start far from a uniform prediction.
        head = nn.Dense(self.outputs, kernel_init=nn.initializers.zeros, name="head")
        return head(x.astype(jnp.float32))
