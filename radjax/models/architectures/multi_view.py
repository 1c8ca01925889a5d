"""A transformer over tokens that small CNN stems extract from time-frequency views."""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.convolution import Convolution
from radjax.models.encoder import Encoder
from radjax.registry import models

Pair = tuple[int, int]
_HE_NORMAL = nn.initializers.he_normal()


class StemLayer(NamedTuple):
    """A convolution followed by max pooling over `pool`. Each pair is (frames, bins)."""

    filters: int
    kernel: Pair
    stride: Pair = (1, 1)
    pool: Pair = (1, 1)


class Stem(nn.Module):
    """Maps views `[batch, ..., frames, bins, channels]` to tokens `[batch, tokens, width]`.

    Attributes:
      patches: the patch shape (frames, bins) of each input view, by name. Patches are folded into
        the channels so that all the views have the same grid.
      layers: the fields of each `StemLayer`. Each output position of the last one becomes a token.
    """

    patches: Mapping[str, Pair]
    layers: tuple[tuple, ...]
    width: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, views: Mapping[str, jax.Array]) -> jax.Array:
        names = sorted(views.keys() & self.patches.keys())
        x = jnp.concatenate([_fold_patches(views[name], self.patches[name]) for name in names], -1)
        x = x.astype(self.dtype)
        for filters, kernel, stride, pool in starmap(StemLayer, self.layers):
            require(
                filters > 0,
                f"each layer needs a filter count of 1 or more, got {filters}; correct model.stems",
            )
            x = _stack_adjacent_frames(x, kernel[0], stride[0])
            convolution = Convolution(filters, kernel[1], stride[1], self.dtype, _HE_NORMAL)
            y = convolution(x.reshape(-1, *x.shape[-2:]))
            pool_windows = _fold_patches(y.reshape(*x.shape[:-2], *y.shape[-2:]), pool)
            # With `jnp.max` here, XLA would compile the stem into one slow fusion on a CPU.
            x = nn.gelu(reduce(jnp.maximum, jnp.split(pool_windows, math.prod(pool), -1)))
        tokens = nn.Dense(self.width, dtype=self.dtype)(x.reshape(len(x), -1, x.shape[-1]))
        position = self.param("position", nn.initializers.normal(0.2), tokens.shape[1:])
        return tokens + position.astype(self.dtype)


def _stack_adjacent_frames(x: jax.Array, kernel_frames: int, stride: int) -> jax.Array:
    """Returns `x` with `kernel_frames` adjacent frames concatenated along the channels.

    A 1-D convolution of the result over the bins equals a 2-D convolution of `x`.
    """
    frame_count = x.shape[-3]
    padding = jax.lax.padtype_to_pads((frame_count,), (kernel_frames,), (stride,), "SAME")
    x = jnp.pad(x, [*[(0, 0)] * (x.ndim - 3), *padding, (0, 0), (0, 0)])
    return jnp.concatenate(
        [x[..., i : i + frame_count : stride, :, :] for i in range(kernel_frames)], -1
    )


def _fold_patches(x: jax.Array, patch_shape: Pair) -> jax.Array:
    """Returns `x` with each patch of `patch_shape` (frames, bins) moved into the channels."""
    *batch_shape, frame_count, bin_count, _ = x.shape
    require(
        frame_count % patch_shape[0] == bin_count % patch_shape[1] == 0,
        f"a patch or pool of shape {patch_shape} does not tile a view of shape "
        f"{(frame_count, bin_count)}; correct model.stems",
    )
    grid_shape = (frame_count // patch_shape[0], bin_count // patch_shape[1])
    return (
        x.reshape(*batch_shape, grid_shape[0], patch_shape[0], grid_shape[1], -1)
        .swapaxes(-3, -2)
        .reshape(*batch_shape, *grid_shape, -1)
    )


@models.register("multi_view")
class MultiView(nn.Module):
    """Maps a dict of views to float32 logits `[batch, outputs]`.

    `stems` holds the arguments of each `Stem`, by name. A stem is omitted if the front end provides
    none of its views.
    """

    outputs: int
    stems: Mapping[str, Mapping[str, Any]]
    width: int = 96
    encoders: int = 2
    heads: int = 4
    hidden: int = 192
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, views: Mapping[str, jax.Array], *, train: bool) -> jax.Array:
        require(
            self.encoders >= 0 and min(self.width, self.hidden) > 0,
            "model.width and model.hidden must be above 0 and model.encoders 0 or more, "
            f"got {self.width}, {self.hidden} and {self.encoders}",
        )
        active_names = sorted(
            name for name, stem in self.stems.items() if set(stem["patches"]) & set(views)
        )
        require(
            active_names,
            f"no stem reads any of the front end's views, got stems {list(self.stems)}; "
            "correct model.stems",
        )
        stems = [
            Stem(**self.stems[name], width=self.width, dtype=self.dtype, name=name)
            for name in active_names
        ]
        z = jnp.hstack([stem(views) for stem in stems])
        for _ in range(self.encoders):
            z = Encoder(self.heads, self.hidden, self.dtype)(z)
        z = nn.LayerNorm(dtype=self.dtype)(z)
        pooled = jnp.hstack([z.mean(1), z.max(1)])
        hidden = nn.relu(nn.Dense(self.hidden, dtype=self.dtype)(pooled))
        return nn.Dense(self.outputs, name="head")(hidden.astype(jnp.float32))
