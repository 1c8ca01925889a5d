"""A small network: a CNN stem for each view, pooling over its tokens, and a residual MLP."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.architectures.multi_view import Stem
from radjax.models.linear import Linear
from radjax.registry import models


@models.register("pooled_views")
class PooledViews(nn.Module):
    """Maps a dict of views to float32 logits `[batch, outputs]`.

    `stems` holds the arguments of each `Stem`, by name. Each stem's tokens are pooled to their mean
    and standard deviation, because radio signals differ in how often a feature occurs rather than
    in when it occurs.
    """

    outputs: int
    stems: Mapping[str, Mapping[str, Any]]
    hidden: int = 256
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, views: Mapping[str, jax.Array], *, train: bool) -> jax.Array:
        stem_features = []
        for name, settings in sorted(self.stems.items()):
            tokens = nn.relu(Stem(**settings, dtype=self.dtype, name=name)(views))
            pooled = jnp.hstack([tokens.mean(1), jnp.sqrt(tokens.var(1) + 1e-4)])
            stem_features.append(nn.LayerNorm()(pooled))
        x = Linear(self.hidden, self.dtype)(jnp.hstack(stem_features))
        for _ in range(2):
            x += Linear(self.hidden, self.dtype)(
                nn.gelu(Linear(self.hidden, self.dtype)(nn.LayerNorm()(x)))
            )
        return Linear(self.outputs, name="head")(nn.LayerNorm()(x).astype(jnp.float32))
