"""The radar paper's vision transformer baseline, which embeds patches without convolutions."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.encoder import Encoder
from radjax.models.linear import Linear
from radjax.registry import models

# These sizes give the same token count and token width as CNN&Transformer.
_PATCH_SIZE, _WIDTH = 256, 128


@models.register("vit")
class ViT(nn.Module):
    """Maps spectra `[batch, bins]` to float32 logits `[batch, outputs]`."""

    outputs: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        batch_size, bin_count = features.shape
        require(
            bin_count % _PATCH_SIZE == 0,
            f"vit needs a multiple of {_PATCH_SIZE} bins, got {bin_count}; correct frontend.size",
        )
        x = Linear(_WIDTH, self.dtype)(features.reshape(batch_size, -1, _PATCH_SIZE))
        class_token = self.param("class_token", nn.initializers.normal(0.02), (_WIDTH,))
        z = jnp.concatenate([jnp.broadcast_to(class_token, (batch_size, 1, _WIDTH)), x], axis=1)
        z += self.param("position", nn.initializers.normal(0.02), z.shape[1:])
        z = z.astype(self.dtype)
        for remaining in reversed(range(4)):
            z = Encoder(8, 384, self.dtype)(z, first_only=remaining == 0)
        return nn.Dense(self.outputs, name="head")(nn.LayerNorm()(z[:, 0]))
