"""EfficientNet-B0 (Tan and Le, 2019), which the radar paper trains on time-frequency images."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.depthwise import convolve_depthwise, extract_patches
from radjax.models.linear import apply_kernel
from radjax.models.normalization import BatchNorm
from radjax.registry import models

_HE_NORMAL = nn.initializers.variance_scaling(2, "fan_in", "normal")
# The dropout rate before the head. The probability of dropping a block rises linearly with depth
# towards the same value.
_DROPOUT_RATE = 0.2

# Each stage is (block count, filters, expansion ratio, kernel size, stride of its first block).
_STAGES = (
    (1, 16, 1, 3, 1),
    (2, 24, 6, 3, 2),
    (2, 40, 6, 5, 2),
    (3, 80, 6, 3, 2),
    (3, 112, 6, 5, 1),
    (4, 192, 6, 5, 2),
    (1, 320, 6, 3, 1),
)


class Pointwise(nn.Module):
    """A 1 x 1 convolution followed by batch normalisation, which makes a bias redundant."""

    filters: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        kernel = self.param("kernel", _HE_NORMAL, (x.shape[-1], self.filters))
        return BatchNorm()(apply_kernel(x, kernel.astype(x.dtype)), train=train)


class MBConv(nn.Module):
    """An inverted bottleneck with squeeze-and-excitation, on `[batch, rows, columns, channels]`.

    If the output has the shape of the input, the block is residual, and training drops its branch
    with `drop_probability` (stochastic depth).
    """

    filters: int
    expansion: int
    kernel_size: int
    stride: int
    drop_probability: float

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        y, channels = x, x.shape[-1] * self.expansion
        if self.expansion > 1:
            y = nn.silu(Pointwise(channels)(y, train=train))
        kernel = self.param("kernel", _HE_NORMAL, (self.kernel_size, self.kernel_size, 1, channels))
        y = nn.silu(
            BatchNorm()(convolve_depthwise(y, kernel.astype(y.dtype), self.stride), train=train)
        )

        squeezed = nn.silu(nn.Dense(x.shape[-1] // 4)(y.mean((1, 2))))
        y *= nn.sigmoid(nn.Dense(channels)(squeezed))[:, None, None].astype(y.dtype)

        y = Pointwise(self.filters)(y, train=train)
        if y.shape != x.shape:
            return y
        return x + nn.Dropout(
            self.drop_probability, broadcast_dims=(1, 2, 3), deterministic=not train
        )(y)


@models.register("efficientnet")
class EfficientNet(nn.Module):
    """Maps images `[batch, rows, columns]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        # The first convolution, 3 x 3 with stride 2, is a pointwise convolution of image patches.
        x = extract_patches(features[..., None].astype(self.dtype), 3, 2)
        x = nn.silu(Pointwise(32)(x, train=train))
        blocks = [
            (filters, expansion, kernel_size, 1 if i else stride)
            for block_count, filters, expansion, kernel_size, stride in _STAGES
            for i in range(block_count)
        ]
        for depth, block in enumerate(blocks):
            x = MBConv(*block, drop_probability=_DROPOUT_RATE * depth / len(blocks))(x, train=train)
        x = nn.silu(Pointwise(1280)(x, train=train)).mean((1, 2), dtype=jnp.float32)
        x = nn.Dropout(_DROPOUT_RATE, deterministic=not train)(x)
        return nn.Dense(self.outputs, name="head")(x)
